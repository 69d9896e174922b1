package account

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"net/url"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/jwtauth"
)

// KnownUsers is for [jwtauth.Config.OnRefresh]. It ends a session whose user the
// database does not have, as when Redis has outlived the data folder.
func KnownUsers(db *database.DB) func(context.Context, jwtauth.Identity) (jwtauth.Identity, error) {
	return func(ctx context.Context, who jwtauth.Identity) (jwtauth.Identity, error) {
		err := db.QueryRowContext(ctx, `SELECT 1 FROM users WHERE id = ?`, who.Subject).Scan(new(int))
		if errors.Is(err, sql.ErrNoRows) {
			return who, jwtauth.ErrRevoked
		}
		return who, err
	}
}

// Renew follows Recognize. When a browser's access token has run out it trades the
// refresh token within the same request, so not even a posted form notices.
func (s *Service) Renew(next http.Handler) http.Handler { return s.renew(next, web.Fail) }

// Browse is Recognize and Renew for pages that anyone may see. While sessions
// cannot be checked, it shows them as to a stranger, and keeps the cookies.
func (s *Service) Browse(next http.Handler) http.Handler {
	fail := func(w http.ResponseWriter, r *http.Request, err error) {
		if errors.Is(err, purlin.ErrUnavailable) {
			next.ServeHTTP(w, r)
		} else {
			web.Fail(w, r, err)
		}
	}
	recognize, err := jwtauth.Middleware(s.cfg.Sessions, jwtauth.MiddlewareConfig{Cookies: s.cfg.Cookies, OnError: fail, Optional: true})
	if err != nil {
		panic(err) // New has made one with the same settings
	}
	return recognize(s.renew(next, fail))
}

func (s *Service) renew(next http.Handler, fail func(http.ResponseWriter, *http.Request, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		token := s.cfg.Cookies.RefreshToken(r)
		if web.User(r) != "" || token == "" {
			next.ServeHTTP(w, r)
			return
		}
		claims, err := s.renewCookies(r.Context(), w, token)
		switch {
		case err == nil:
			next.ServeHTTP(w, r.WithContext(jwtauth.NewContext(r.Context(), claims)))
		case errors.Is(err, errEnded):
			s.cfg.Cookies.Clear(w)
			next.ServeHTTP(w, r)
		default:
			fail(w, r, err) // an outage signs nobody out
		}
	})
}

// AskToSignIn follows Renew. It sends strangers to sign in, and then back.
func (s *Service) AskToSignIn(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if web.User(r) == "" {
			http.Redirect(w, r, "/sign-in?next="+url.QueryEscape(r.URL.RequestURI()), http.StatusSeeOther)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func (s *Service) renewCookies(ctx context.Context, w http.ResponseWriter, token string) (*jwtauth.Claims, error) {
	pair, err := s.refresh(ctx, token)
	if err != nil {
		return nil, err
	}
	if err := s.cfg.Cookies.Set(w, pair); err != nil {
		return nil, err
	}
	return s.cfg.Sessions.Verify(ctx, pair.Access)
}

func (s *Service) refresh(ctx context.Context, token string) (jwtauth.Pair, error) {
	pair, err := s.cfg.Sessions.Refresh(ctx, token)
	if errors.Is(err, jwtauth.ErrInvalid) || errors.Is(err, jwtauth.ErrExpired) ||
		errors.Is(err, jwtauth.ErrRevoked) || errors.Is(err, jwtauth.ErrReplaced) {
		return pair, errEnded
	}
	return pair, err
}

func (s *Service) signOut(ctx context.Context) error {
	claims, ok := jwtauth.FromContext(ctx)
	if !ok {
		return nil
	}
	return s.cfg.Sessions.Logout(ctx, claims.Subject, claims.Session)
}
