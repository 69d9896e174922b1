package admin

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"net/http"
	"strings"

	"github.com/purlin/purlin/examples/shop/internal/audit"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/passhash"
)

const merchant = "merchant" // the id of the one row, and the sessions' subject

var (
	signInPage = web.NewPage[struct{}](templates, "sign-in.html")

	errPassword = web.Refusal(http.StatusUnprocessableEntity, "wrong_password", "That is not the merchant's password.")
)

// FirstPassword generates the password and returns it, or "" if there is one already.
// Of instances that start together, one gets it.
func (s *Service) FirstPassword(ctx context.Context) (string, error) {
	if _, err := s.storedHash(ctx); !errors.Is(err, sql.ErrNoRows) {
		return "", err
	}
	password := rand.Text()
	hash, err := s.cfg.Passwords.Hash(ctx, password)
	if err != nil {
		return "", err
	}
	if _, err := s.cfg.DB.ExecContext(ctx, `INSERT INTO merchants (id, password_hash) VALUES (?, ?)`+s.cfg.DB.OrUpdate(`id`)+`id = ?`,
		merchant, hash, merchant); err != nil {
		return "", err
	}
	if stored, err := s.storedHash(ctx); err != nil || stored != hash {
		return "", err
	}
	return password, nil
}

// NewPassword replaces the password, and signs the merchant out everywhere.
func (s *Service) NewPassword(ctx context.Context) (string, error) {
	if err := database.InTx(ctx, s.cfg.DB, func(tx database.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM merchants`); err != nil {
			return err
		}
		return audit.Record(ctx, tx, "Replaced the password", "at a start with -new-password")
	}); err != nil {
		return "", err
	}
	if err := s.cfg.Sessions.LogoutAll(ctx, merchant); err != nil {
		return "", err
	}
	return s.FirstPassword(ctx)
}

func (s *Service) storedHash(ctx context.Context) (hash string, err error) {
	err = s.cfg.DB.QueryRowContext(ctx, `SELECT password_hash FROM merchants WHERE id = ?`, merchant).Scan(&hash)
	return hash, err
}

// SignInPage asks for the password.
func (s *Service) SignInPage(w http.ResponseWriter, r *http.Request) error {
	return signInPage.Show(w, r, struct{}{})
}

// SignInForm checks the password. Put a rate limit before it.
func (s *Service) SignInForm(w http.ResponseWriter, r *http.Request) error {
	form, err := web.ReadForm(r)
	if err != nil {
		return err
	}
	hash, err := s.storedHash(r.Context())
	if err != nil && !errors.Is(err, sql.ErrNoRows) { // no hash matches no password
		return err
	}
	// The password is long and random, so a costlier hash would add nothing: no rehash.
	if _, err := s.cfg.Passwords.Verify(r.Context(), strings.TrimSpace(form.Get("password")), hash); errors.Is(err, passhash.ErrMismatch) {
		return signInPage.Refuse(w, r, errPassword, struct{}{})
	} else if err != nil {
		return err
	}
	var pair jwtauth.Pair
	if err := audit.Around(as(r, ""), s.cfg.DB, "Signed in", "", func() (err error) {
		pair, err = s.cfg.Sessions.Login(r.Context(), jwtauth.Identity{Subject: merchant, Roles: []string{web.MerchantRole}})
		return err
	}); err != nil {
		return err
	}
	if err := s.cfg.Cookies.Set(w, pair); err != nil {
		return err
	}
	return web.SeeOther(w, r, "/admin")
}

// SignOutForm ends the browser's session as the merchant.
func (s *Service) SignOutForm(w http.ResponseWriter, r *http.Request) error {
	claims, _ := jwtauth.FromContext(r.Context())
	if err := s.cfg.Sessions.Logout(r.Context(), claims.Subject, claims.Session); err != nil {
		return err
	}
	s.cfg.Cookies.Clear(w)
	return web.SeeOther(w, r, "/admin/sign-in")
}
