package jwtauth

import (
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/purlin/purlin/internal/problem"
)

// Errors that only [MiddlewareConfig.OnError] gets.
var (
	// ErrNoToken means that the request has no token. It is 401.
	ErrNoToken = errors.New("jwtauth: the request has no token")

	// ErrCrossOrigin means that another site has made a browser send the
	// session's cookie with a request that can change something. It is 403.
	ErrCrossOrigin = errors.New("jwtauth: the request comes from another origin")
)

// MiddlewareConfig describes how requests are authenticated.
type MiddlewareConfig struct {
	// Cookies says where the token is if there is no "Authorization: Bearer". A
	// token from a cookie brings [http.CrossOriginProtection] with it.
	Cookies Cookies

	// TrustedOrigins, such as "https://admin.example.com", are exempt from that.
	TrustedOrigins []string

	// Optional lets a request through without claims if it has no token, or a
	// cookie that no longer works. A bad Bearer token is still refused.
	Optional bool

	// OnError answers in place of the default problem details: 401 for
	// [ErrNoToken] and the four errors of Verify, 403 for [ErrCrossOrigin], and 503
	// in an outage. For a 401, WWW-Authenticate is set before it is called.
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
		return nil, errors.New("jwtauth: the verifier is nil")
	}
	if err := cfg.Cookies.check(); err != nil {
		return nil, err
	}
	if cfg.OnError == nil {
		cfg.OnError = writeProblem
	}
	m := &middleware{verifier: v, cfg: cfg, origins: http.NewCrossOriginProtection()}
	for _, origin := range cfg.TrustedOrigins {
		if err := m.origins.AddTrustedOrigin(origin); err != nil {
			return nil, fmt.Errorf("jwtauth: %w", err)
		}
	}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			claims, err := m.authenticate(r)
			if err != nil {
				challenge(w.Header(), err)
				cfg.OnError(w, r, err)
				return
			}
			next.ServeHTTP(w, r.WithContext(NewContext(r.Context(), claims)))
		})
	}, nil
}

// authenticate returns nil claims for a request that may go on without.
func (m *middleware) authenticate(r *http.Request) (*Claims, error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return m.verifier.Verify(r.Context(), strings.TrimSpace(token))
	}
	token := m.cfg.Cookies.read(r, "")
	if token == "" && m.cfg.Optional {
		return nil, nil
	} else if token == "" {
		return nil, ErrNoToken
	}
	if m.origins.Check(r) != nil {
		return nil, ErrCrossOrigin
	}
	claims, err := m.verifier.Verify(r.Context(), token)
	if m.cfg.Optional && refusal(err) != "" {
		return nil, nil
	}
	return claims, err
}

// challenge follows RFC 6750, section 3.
func challenge(header http.Header, err error) {
	if errors.Is(err, ErrNoToken) {
		header.Set("WWW-Authenticate", "Bearer")
	} else if why := refusal(err); why != "" {
		header.Set("WWW-Authenticate", `Bearer error="invalid_token", error_description="`+why+`"`)
	}
}

func writeProblem(w http.ResponseWriter, _ *http.Request, err error) {
	switch why := refusal(err); {
	case errors.Is(err, ErrNoToken):
		problem.Write(w, http.StatusUnauthorized, "Sign in first.")
	case why != "":
		problem.Write(w, http.StatusUnauthorized, "The token is "+why+".")
	case errors.Is(err, ErrCrossOrigin):
		problem.Write(w, http.StatusForbidden, "The request comes from another site.")
	default:
		problem.Fault(w, err)
	}
}
