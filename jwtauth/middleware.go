package jwtauth

import (
	"context"
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/block"
	"github.com/purlin/purlin/internal/httpx"
)

// MiddlewareConfig describes how requests are authenticated.
type MiddlewareConfig struct {
	// Cookies says where the token is if there is no "Authorization: Bearer". A
	// token from a cookie brings [http.CrossOriginProtection] with it.
	Cookies Cookies

	// TrustedOrigins, such as "https://admin.example.com", are exempt from that protection.
	TrustedOrigins []string

	// Refresher renews a browser's cookies, within the request that finds its access
	// token expired. Default: the verifier, if it can refresh, as an [Auth] can.
	Refresher Refresher

	// Optional lets a request through without claims if it has no token, or a
	// cookie that no longer works. A bad Bearer token is still refused.
	Optional bool

	// OnError answers in place of the default problem details; [purlin.Status] gives the
	// status. For a 401, WWW-Authenticate is set before it is called.
	OnError func(http.ResponseWriter, *http.Request, error)
}

type middleware struct {
	verifier Verifier
	cfg      MiddlewareConfig
	origins  *http.CrossOriginProtection
}

// Middleware verifies each request's token, and passes its claims on for
// [FromContext]. It never reads a token from the URL, which ends up in logs.
func Middleware(v Verifier, cfg MiddlewareConfig) (func(http.Handler) http.Handler, error) {
	if v == nil {
		return nil, pkg.Invalid("the verifier is nil")
	}
	if err := cfg.Cookies.check(); err != nil {
		return nil, err
	}
	ownOnError := cfg.OnError != nil
	if !ownOnError {
		cfg.OnError = httpx.WriteError
	}
	if a, ours := v.(*Auth); cfg.Refresher == nil && (!ours || a.cfg.canSign()) {
		cfg.Refresher, _ = v.(Refresher)
	}
	m := &middleware{verifier: v, cfg: cfg, origins: http.NewCrossOriginProtection()}
	for _, origin := range cfg.TrustedOrigins {
		if err := m.origins.AddTrustedOrigin(origin); err != nil {
			return nil, pkg.Invalid("%w", err)
		}
	}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			user, renewed, err := m.authenticate(w, r)
			if renewed {
				private := noStoreWriter{w}
				defer private.forbidCaching() // for a handler that writes nothing
				w = private
			}
			if err != nil {
				if !errors.Is(err, ErrRefused) && !errors.Is(err, ErrCrossOrigin) {
					err = block.ServerFault(err) // whatever a hook has returned
				}
				challenge(w.Header(), err)
				cfg.OnError(w, r, err)
				return
			}
			ctx := NewContext(r.Context(), user.claims)
			if user.claims != nil && len(r.Header["Upgrade"]) > 0 {
				ctx = httpx.WithRecheck(ctx, m.recheck(user.token))
			}
			if ownOnError {
				ctx = context.WithValue(ctx, onErrorKey{}, cfg.OnError)
			}
			next.ServeHTTP(w, r.WithContext(ctx))
		})
	}, nil
}

// credential is an access token, and what it says. It is zero for an anonymous request.
type credential struct {
	token  string
	claims *Claims
}

func (m *middleware) verify(ctx context.Context, token string) (credential, error) {
	claims, err := m.verifier.Verify(ctx, token)
	if err != nil {
		return credential{}, err
	}
	return credential{token, claims}, nil
}

func (m *middleware) recheck(token string) httpx.Recheck {
	return func(ctx context.Context) error {
		_, err := m.verify(ctx, token)
		return err
	}
}

func (m *middleware) authenticate(w http.ResponseWriter, r *http.Request) (user credential, renewed bool, err error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		user, err = m.verify(r.Context(), strings.TrimSpace(token))
		return user, false, err
	}
	user, renewed, err = m.fromCookies(w, r)
	if m.cfg.Optional && errors.Is(err, ErrRefused) {
		return credential{}, renewed, nil
	}
	return user, renewed, err
}

// fromCookies never clears cookies that no longer work: its answer could arrive
// after that of a sign-in in another tab, and would sign the user out again.
func (m *middleware) fromCookies(w http.ResponseWriter, r *http.Request) (user credential, renewed bool, err error) {
	access := m.cfg.Cookies.read(r, "")
	var refresh []string
	if m.cfg.Refresher != nil {
		refresh = m.cfg.Cookies.RefreshTokens(r)
	}
	if len(access)+len(refresh) == 0 {
		return credential{}, false, ErrNoToken
	}
	if m.origins.Check(r) != nil {
		return credential{}, false, ErrCrossOrigin
	}
	renewable := len(refresh) > len(access)
	user, err = firstGood(r.Context(), access, func(ctx context.Context, token string) (credential, error) {
		user, err := m.verify(ctx, token)
		// A token is also invalid once its key has been retired.
		renewable = renewable || errors.Is(err, ErrExpired) || errors.Is(err, ErrInvalid)
		return user, err
	})
	if !errors.Is(err, ErrRefused) || !renewable || len(refresh) == 0 {
		return user, false, err
	}
	pair, err := firstGood(r.Context(), refresh, m.cfg.Refresher.Refresh)
	if err != nil {
		return credential{}, false, err
	}
	// The old refresh token is spent, so the browser gets the new one whatever follows.
	if err := m.cfg.Cookies.Set(w, pair); err != nil {
		return credential{}, false, err
	}
	user, err = m.verify(r.Context(), pair.Access)
	return user, true, err
}

// firstGood tries the cookies of one name, of which some may be a parent domain's. If none
// works, it returns the error that says most.
func firstGood[T any](ctx context.Context, tokens []string, try func(context.Context, string) (T, error)) (none T, worst error) {
	weight := func(err error) int {
		if !errors.Is(err, ErrRefused) {
			return math.MaxInt // a fault must not pass for a user who is signed out
		}
		return slices.IndexFunc([]error{ErrInvalid, ErrRevoked, ErrExpired, ErrReplaced}, func(e error) bool { return errors.Is(err, e) })
	}
	worst = ErrNoToken
	for _, token := range tokens {
		result, err := try(ctx, token)
		if err == nil {
			return result, nil
		}
		if weight(err) >= weight(worst) {
			worst = err
		}
	}
	return none, worst
}

// challenge follows RFC 6750, section 3.
func challenge(header http.Header, err error) {
	if errors.Is(err, ErrNoToken) {
		header.Set("WWW-Authenticate", "Bearer")
	} else if errors.Is(err, ErrNoRole) {
		header.Set("WWW-Authenticate", `Bearer error="insufficient_scope"`)
	} else if why := refusal(err); why != "" {
		header.Set("WWW-Authenticate", `Bearer error="invalid_token", error_description="`+why+`"`)
	}
}

// Status is [purlin.Status].
func Status(err error) (status int, detail string) { return purlin.Status(err) }
