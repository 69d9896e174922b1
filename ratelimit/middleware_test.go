package ratelimit_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin/internal/test/testserver"
	"github.com/purlin/purlin/ratelimit"
)

var proxies = []netip.Prefix{netip.MustParsePrefix("10.0.0.0/8"), netip.MustParsePrefix("fd00::/8")}

func request(t *testing.T, peer string, forwarded ...string) *http.Request {
	t.Helper()
	r := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/", nil)
	r.RemoteAddr, r.Header["X-Forwarded-For"] = peer, forwarded
	return r
}

// guard returns a function that sends a request through the middleware.
func guard(t *testing.T, l ratelimit.Limiter, cfg ratelimit.MiddlewareConfig) func(*http.Request) *httptest.ResponseRecorder {
	t.Helper()
	middleware, err := ratelimit.Middleware(l, cfg)
	require.NoError(t, err)
	handler := middleware(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	return func(r *http.Request) *httptest.ResponseRecorder {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, r)
		return w
	}
}

func onePerHour(t *testing.T) ratelimit.Limiter {
	t.Helper()
	return newLocal(t, ratelimit.Config{Rules: rules(ratelimit.FixedWindow(1, time.Hour))})
}

func TestEachOfManyPlansGetsItsOwnPolicyField(t *testing.T) {
	var rule ratelimit.Rule
	send := guard(t, onePerHour(t), ratelimit.MiddlewareConfig{Request: func(*http.Request) ratelimit.Request {
		return ratelimit.Request{Rules: []ratelimit.Rule{rule}}
	}})
	for n := range 1000 {
		limit, seconds, name := 10_000+n/4%100, 60+n/2%2, "plan-"+strconv.Itoa(n%2)
		rule = ratelimit.FixedWindow(limit, time.Duration(seconds)*time.Second).Named(name)
		require.Equal(t, fmt.Sprintf("%q;q=%d;w=%d", name, limit, seconds), send(request(t, "192.0.2.1:1")).Header().Get("RateLimit-Policy"))
	}
}

func TestClientThatObeysRetryAfterPasses(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		l := newLocal(t, ratelimit.Config{Rules: rules(ratelimit.FixedWindow(2, time.Minute).Named(`the "api"`))})
		send, r := guard(t, l, ratelimit.MiddlewareConfig{}), request(t, "192.0.2.1:1000")
		w := send(r)
		assert.Equal(t, http.StatusNoContent, w.Code)
		assert.Equal(t, `"the \"api\"";q=2;w=60`, w.Header().Get("RateLimit-Policy"))
		assert.Equal(t, `"the \"api\"";r=1;t=60`, w.Header().Get("RateLimit"))
		send(r)

		time.Sleep(30*time.Second + 900*time.Millisecond)
		w = send(r)
		assert.Equal(t, http.StatusTooManyRequests, w.Code)
		assert.Equal(t, "application/problem+json", w.Header().Get("Content-Type"))
		assert.Equal(t, `"the \"api\"";r=0;t=30`, w.Header().Get("RateLimit"))
		seconds, err := strconv.Atoi(w.Header().Get("Retry-After"))
		require.NoError(t, err)
		time.Sleep(time.Duration(seconds) * time.Second)
		assert.Equal(t, http.StatusNoContent, send(r).Code)
	})
}

func TestClientIP(t *testing.T) {
	for _, tc := range []struct {
		want, peer string
		forwarded  []string
	}{
		{"192.0.2.1", "192.0.2.1:1000", []string{"198.51.100.7"}},
		{"192.0.2.1", "[::ffff:192.0.2.1]:1000", nil},
		{"fe80::1", "[fe80::1%eth0]:1000", nil},
		{"10.0.0.1", "10.0.0.1:1000", nil},
		{"198.51.100.7", "10.0.0.1:1000", []string{"192.0.2.66, 198.51.100.7"}},
		{"198.51.100.7", "10.0.0.1:1000", []string{"192.0.2.66", "198.51.100.7:443 ,, 10.1.1.1", "", "10.2.2.2"}},
		{"198.51.100.7", "[::ffff:10.0.0.1]:1000", []string{"::ffff:198.51.100.7"}},
		{"2001:db8::1", "[fd00::1]:1000", []string{"[2001:db8::1]:443"}},
		{"2001:db8::1", "[fd00::1]:1000", []string{"[2001:db8::1]"}},
		{"10.1.1.1", "10.0.0.1:1000", []string{"192.0.2.66, unknown, 10.1.1.1"}},
		{"10.3.3.3", "10.0.0.1:1000", []string{"10.3.3.3"}},
		{"invalid IP", "@", []string{"192.0.2.66"}},
	} {
		assert.Equal(t, tc.want, ratelimit.ClientIP(request(t, tc.peer, tc.forwarded...), proxies).String(), "%+v", tc)
	}
}

func TestForgedAddressesNeitherEvadeNorLockOut(t *testing.T) {
	send := guard(t, onePerHour(t), ratelimit.MiddlewareConfig{TrustedProxies: proxies})
	for i := range 20 {
		want, forged := http.StatusTooManyRequests, fmt.Sprintf("198.51.100.%d", i)
		if i == 0 {
			want = http.StatusNoContent
		}
		assert.Equal(t, want, send(request(t, "192.0.2.1:1000", forged)).Code)
		assert.Equal(t, want, send(request(t, "10.0.0.1:1000", forged+", 192.0.2.2")).Code)
		assert.Equal(t, want, send(request(t, fmt.Sprintf("[2001:db8:0:1:%x::1]:1000", i))).Code)
		assert.Equal(t, http.StatusNoContent, send(request(t, forged+":1000")).Code)
	}
	assert.Equal(t, http.StatusNoContent, send(request(t, "[2001:db8:0:2::1]:1000")).Code)
}

func TestProxyOnAUnixSocketCountsAsLoopback(t *testing.T) {
	for _, loopback := range []string{"127.0.0.1/32", "127.0.0.0/8", "::1/128"} {
		trusted := []netip.Prefix{netip.MustParsePrefix(loopback)}
		for peer, want := range map[string]string{"@": "192.0.2.1", "": "192.0.2.1", "/run/nginx.sock": "192.0.2.1", "pipe": "invalid IP"} {
			assert.Equal(t, want, ratelimit.ClientIP(request(t, peer, "192.0.2.66, 192.0.2.1"), trusted).String(), peer)
		}
	}

	dir, err := os.MkdirTemp("", "socket") //nolint:usetesting // t.TempDir can be too long for a socket's name
	require.NoError(t, err)
	defer os.RemoveAll(dir)
	socket := filepath.Join(dir, "s")
	listener, err := new(net.ListenConfig).Listen(t.Context(), "unix", socket)
	require.NoError(t, err)
	limit, err := ratelimit.Middleware(onePerHour(t), ratelimit.MiddlewareConfig{TrustedProxies: []netip.Prefix{netip.MustParsePrefix("127.0.0.1/32")}})
	require.NoError(t, err)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: limit(http.NotFoundHandler()), ReadHeaderTimeout: time.Minute}}
	server.Start()
	defer server.Close()
	proxy := &http.Transport{DisableKeepAlives: true, DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}}
	for _, want := range []int{http.StatusNotFound, http.StatusTooManyRequests} {
		for _, client := range []string{"192.0.2.1", "192.0.2.2"} {
			r, err := http.NewRequestWithContext(t.Context(), http.MethodGet, "http://localhost/", nil)
			require.NoError(t, err)
			r.Header.Set("X-Forwarded-For", client)
			response, err := proxy.RoundTrip(r)
			require.NoError(t, err)
			require.NoError(t, response.Body.Close())
			assert.Equal(t, want, response.StatusCode)
		}
	}
}

func TestStackedLimitersEachAddTheirHeaders(t *testing.T) {
	outer, err := ratelimit.Middleware(onePerHour(t), ratelimit.MiddlewareConfig{})
	require.NoError(t, err)
	inner, err := ratelimit.Middleware(newLocal(t, ratelimit.Config{Rules: rules(ratelimit.FixedWindow(5, time.Minute))}), ratelimit.MiddlewareConfig{})
	require.NoError(t, err)
	w := httptest.NewRecorder()
	outer(inner(http.NotFoundHandler())).ServeHTTP(w, request(t, "192.0.2.1:1000"))
	assert.Equal(t, []string{`"1-per-1h";q=1;w=3600`, `"5-per-1m";q=5;w=60`}, w.Header().Values("RateLimit-Policy"))
	assert.Equal(t, []string{`"1-per-1h";r=0;t=3600`, `"5-per-1m";r=4;t=60`}, w.Header().Values("RateLimit"))
}

func TestUnlistedProxyIsLoggedOnce(t *testing.T) {
	var log bytes.Buffer
	send := guard(t, onePerHour(t), ratelimit.MiddlewareConfig{TrustedProxies: proxies, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	send(request(t, "10.0.0.1:1000", "192.0.2.1"))
	send(request(t, "192.0.2.9:1000", "192.0.2.1"))
	assert.Empty(t, log.String())
	for range 3 {
		send(request(t, "192.168.0.5:1000", "192.0.2.1"))
	}
	assert.Equal(t, 1, strings.Count(log.String(), "proxy=192.168.0.5"))
}

func TestRequestPicksKeyCostAndRules(t *testing.T) {
	var req ratelimit.Request
	send := guard(t, onePerHour(t), ratelimit.MiddlewareConfig{Request: func(*http.Request) ratelimit.Request { return req }})
	r := request(t, "192.0.2.1:1000")
	assert.Equal(t, http.StatusNoContent, send(r).Code)
	assert.Equal(t, http.StatusTooManyRequests, send(r).Code)

	req = ratelimit.Request{Key: "user:7", N: 4, Rules: rules(ratelimit.FixedWindow(10, time.Hour))}
	assert.Equal(t, `"10-per-1h";r=6;t=3600`, send(r).Header().Get("RateLimit"))
	req.N = 11
	assert.Equal(t, http.StatusBadRequest, send(r).Code)
}

func TestOnErrorReplacesTheAnswer(t *testing.T) {
	send := guard(t, onePerHour(t), ratelimit.MiddlewareConfig{OnError: func(w http.ResponseWriter, _ *http.Request, err error) {
		refusal, ok := errors.AsType[*ratelimit.LimitError](err)
		assert.True(t, ok && refusal.RetryAfter > 0)
		w.WriteHeader(http.StatusTeapot)
	}})
	send(request(t, "192.0.2.1:1000"))
	w := send(request(t, "192.0.2.1:1000"))
	assert.Equal(t, http.StatusTeapot, w.Code)
	assert.NotEmpty(t, w.Header().Get("Retry-After"))
}

func TestOutageIs503(t *testing.T) {
	rdb, proxy := testserver.Embedded(t).Proxied()
	proxy.Down()
	l := newRedis(t, rdb, ratelimit.Config{Rules: everyKind(1), OnOutage: ratelimit.FailClosed})
	assert.Equal(t, http.StatusServiceUnavailable, guard(t, l, ratelimit.MiddlewareConfig{})(request(t, "192.0.2.1:1000")).Code)
}
