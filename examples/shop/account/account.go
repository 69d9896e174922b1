// Package account signs people in with a code sent to their phone, and keeps
// their sessions. It uses captcha, authcode and jwtauth.
package account

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"

	"github.com/purlin/purlin/authcode"
	"github.com/purlin/purlin/captcha"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/jwtauth"
)

const purpose = "sign-in"

var (
	errNumber    = web.Refusal(http.StatusUnprocessableEntity, "bad_phone", "That is not a phone number that we can send to. Outside the US, start with + and the country code.")
	errWrongCode = web.Refusal(http.StatusUnprocessableEntity, "wrong_code", "That code is wrong. Check the message and try again.")
	errNoCode    = web.Refusal(http.StatusUnprocessableEntity, "no_code", "That code has expired, been used, or run out of tries. Ask for a new one.")
	errEnded     = web.Refusal(http.StatusUnauthorized, "sign_in_required", "The session has ended. Sign in again.")
)

// Config is what accounts run on. Every field but Phone is required.
type Config struct {
	DB       *database.DB
	Captchas captcha.Service
	Codes    authcode.Service
	Phone    *Phone // if that is where Codes sends to
	Sessions *jwtauth.Auth
	Cookies  jwtauth.Cookies
}

// Service is the feature's pages, API and middleware.
type Service struct {
	cfg Config

	// Recognize tells [web.User] who is signed in, and lets strangers pass. It renews
	// a browser's cookies within the request, so not even a posted form notices.
	Recognize web.Middleware
	// Require is Recognize that answers strangers with 401.
	Require web.Middleware
}

// New returns the feature.
func New(cfg Config) (*Service, error) {
	recognize, err := jwtauth.Middleware(cfg.Sessions, jwtauth.MiddlewareConfig{Cookies: cfg.Cookies, OnError: web.Fail, Optional: true})
	if err != nil {
		return nil, err
	}
	require, err := jwtauth.Middleware(cfg.Sessions, jwtauth.MiddlewareConfig{Cookies: cfg.Cookies, OnError: web.Fail})
	if err != nil {
		return nil, err
	}
	return &Service{cfg: cfg, Recognize: recognize, Require: require}, nil
}

func (s *Service) sendCode(ctx context.Context, number, address string, sum web.Sum) error {
	if err := sum.Check(ctx, s.cfg.Captchas, purpose); err != nil {
		return err
	}
	return explain(s.cfg.Codes.Send(ctx, authcode.Request{To: number, Purpose: purpose, Client: address}))
}

func (s *Service) signIn(ctx context.Context, typedNumber, code, userAgent string) (jwtauth.Pair, error) {
	number, err := s.cfg.Codes.Verify(ctx, typedNumber, purpose, code)
	if err != nil {
		return jwtauth.Pair{}, explain(err)
	}
	user, err := s.userWith(ctx, number)
	if err != nil {
		return jwtauth.Pair{}, err
	}
	return s.cfg.Sessions.Login(ctx, jwtauth.Identity{Subject: user, Device: deviceName(userAgent)})
}

// userWith returns the id of a number's user, whom the first sign-in creates.
func (s *Service) userWith(ctx context.Context, number string) (id string, err error) {
	id = rand.Text()
	if _, err := s.cfg.DB.ExecContext(ctx, `INSERT INTO users (id, phone, name) VALUES (?, ?, ?)`+s.cfg.DB.OrUpdate(`phone`)+`phone = ?`,
		id, number, "Shopper "+id[:4], number); err != nil {
		return "", err
	}
	err = s.cfg.DB.QueryRowContext(ctx, `SELECT id FROM users WHERE phone = ?`, number).Scan(&id)
	return id, err
}

// explain turns authcode's refusals into the shop's.
func explain(err error) error {
	if limit, ok := errors.AsType[*authcode.LimitError](err); ok {
		return web.TooMany("There have been too many codes or tries for now.", limit.RetryAfter)
	}
	switch {
	case errors.Is(err, authcode.ErrRecipient):
		return errNumber
	case errors.Is(err, authcode.ErrMismatch):
		return errWrongCode
	case errors.Is(err, authcode.ErrNoCode):
		return errNoCode
	default:
		return err
	}
}
