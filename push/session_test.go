package push_test

import (
	"context"
	"net/http"
	"testing"
	"time"

	"github.com/coder/websocket"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/test/testserver"
	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/push"
)

type tenantKey struct{}

// behind puts an instance behind jwtauth's middleware, with one token for every request.
func behind(t *testing.T, v jwtauth.Verifier, token string) func(*http.Server) {
	t.Helper()
	signedIn, err := jwtauth.Middleware(v, jwtauth.MiddlewareConfig{})
	require.NoError(t, err)
	return func(s *http.Server) {
		next := signedIn(s.Handler)
		s.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			r.Header.Set("Authorization", "Bearer "+token)
			next.ServeHTTP(w, r.WithContext(context.WithValue(r.Context(), tenantKey{}, "tea")))
		})
	}
}

func TestUserHearsNothingAfterSigningOut(t *testing.T) {
	r, ctx := testserver.Embedded(t), t.Context()
	key, err := jwtauth.GenerateKey()
	require.NoError(t, err)
	auth, err := jwtauth.New(r.Client(), "test", jwtauth.Config{Issuer: "https://shop.example", Audience: "shop", Keys: []jwtauth.Key{key}})
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, auth.Close()) })
	pair, err := auth.Login(ctx, jwtauth.Identity{Subject: "7"})
	require.NoError(t, err)

	in := start(t, r.Client(), push.Config{}, behind(t, auth, pair.Access))
	ws := in.open("user:7")
	in.publish("user:7", "before")
	hears(t, ws, "before")
	require.NoError(t, auth.LogoutAll(ctx, "7"))
	in.publish("user:7", "after")
	closesWith(t, ws, websocket.StatusPolicyViolation)
	assert.Equal(t, "unauthorized", in.ending())
}

// verdicts is a verifier that gives each of its errors in turn, and then accepts. It needs a
// value of the request's context.
type verdicts chan error

func (v verdicts) Verify(ctx context.Context, _ string) (*jwtauth.Claims, error) {
	if ctx.Value(tenantKey{}) == nil {
		return nil, jwtauth.ErrInvalid
	}
	select {
	case err := <-v:
		return nil, err
	default:
		return &jwtauth.Claims{}, nil
	}
}

func TestIdleConnectionEndsWithItsToken(t *testing.T) {
	v := make(verdicts, 2)
	in := start(t, testserver.Embedded(t).Client(), push.Config{Ping: time.Second}, behind(t, v, "token"))
	ws := in.open("user:7")
	v <- purlin.ErrUnavailable // is no reason to close a connection that has nothing to hear
	v <- jwtauth.ErrExpired
	closesWith(t, ws, websocket.StatusPolicyViolation)
}

func TestMessageIsNotSentToAUserWhoCannotBeVerified(t *testing.T) {
	v := make(verdicts, 1)
	in := start(t, testserver.Embedded(t).Client(), push.Config{}, behind(t, v, "token"))
	ws := in.open("user:7")
	in.publish("user:7", "verified")
	hears(t, ws, "verified")
	v <- purlin.ErrUnavailable
	in.publish("user:7", "private")
	closesWith(t, ws, websocket.StatusTryAgainLater)
}
