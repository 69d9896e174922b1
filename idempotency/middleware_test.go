package idempotency_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/internal/test/testserver"
)

// site is a handler behind the middleware, which counts its runs.
type site struct {
	http.Handler
	runs atomic.Int32
}

func newSite(t *testing.T, cfg idempotency.MiddlewareConfig, handler http.HandlerFunc) *site {
	t.Helper()
	return newSiteOn(t, newRequests(t, testserver.Embedded(t).Client(), idempotency.Config{}), cfg, handler)
}

func newSiteOn(t *testing.T, runner idempotency.Runner, cfg idempotency.MiddlewareConfig, handler http.HandlerFunc) *site {
	t.Helper()
	if cfg.Scope == nil {
		cfg.Scope = func(r *http.Request) string { return r.Header.Get("User") }
	}
	wrap, err := idempotency.Middleware(runner, cfg)
	require.NoError(t, err)
	s := &site{}
	s.Handler = wrap(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.runs.Add(1)
		handler(w, r)
	}))
	return s
}

type change func(*http.Request)

func header(name string, values ...string) change {
	return func(r *http.Request) { r.Header[name] = values }
}

func body(text string) change {
	return func(r *http.Request) { r.Body, r.ContentLength = io.NopCloser(strings.NewReader(text)), -1 }
}

func (s *site) post(changes ...change) *httptest.ResponseRecorder {
	r := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/orders?a=1", strings.NewReader("tea"))
	r.Header = http.Header{"User": {"7"}, "Idempotency-Key": {"k"}}
	for _, c := range changes {
		c(r)
	}
	w := httptest.NewRecorder()
	s.ServeHTTP(w, r)
	return w
}

func echo(w http.ResponseWriter, r *http.Request) {
	http.SetCookie(w, &http.Cookie{Name: "session", Value: "secret"})
	w.Header().Set("Location", "/orders/\xe9")
	w.WriteHeader(http.StatusCreated)
	_, _ = io.WriteString(w, r.Header.Get("User")+" ordered ")
	_, _ = io.Copy(w, r.Body)
}

func assertProblem(t *testing.T, status int, w *httptest.ResponseRecorder) {
	t.Helper()
	assert.Equal(t, status, w.Code, w.Body)
	assert.Equal(t, "application/problem+json", w.Header().Get("Content-Type"))
}

func TestRetryGetsTheFirstAnswerWithoutItsCookies(t *testing.T) {
	s := newSite(t, idempotency.MiddlewareConfig{}, echo)
	first, again := s.post(), s.post(header("Idempotency-Key", `"k"`))
	assert.Equal(t, http.Header{"Location": {"/orders/\xe9"}, "Set-Cookie": {"session=secret"}}, first.Header())
	assert.Equal(t, http.Header{"Location": {"/orders/\xe9"}, "Idempotent-Replayed": {"true"}}, again.Header())
	for _, w := range []*httptest.ResponseRecorder{first, again} {
		assert.Equal(t, http.StatusCreated, w.Code)
		assert.Equal(t, "7 ordered tea", w.Body.String())
	}
	assert.EqualValues(t, 1, s.runs.Load())
}

func TestRedisHoldsNoAnswerInTheClear(t *testing.T) {
	rdb := testserver.Embedded(t).Client()
	s := newSiteOn(t, newRequests(t, rdb, idempotency.Config{}), idempotency.MiddlewareConfig{}, echo)
	s.post()
	keys := rdb.Keys(t.Context(), "*:request").Val()
	require.Len(t, keys, 1)
	stored := rdb.HGet(t.Context(), keys[0], "value").Val()
	require.NotEmpty(t, stored)
	assert.NotContains(t, stored, "ordered tea")
	assert.NotContains(t, stored, "/orders/")

	require.NoError(t, rdb.HSet(t.Context(), keys[0], "value", stored[:len(stored)-1]).Err())
	assertProblem(t, http.StatusGone, s.post())
	assert.EqualValues(t, 1, s.runs.Load())
}

func TestUserNeverGetsAnothersAnswer(t *testing.T) {
	s := newSite(t, idempotency.MiddlewareConfig{}, echo)
	s.post()
	assert.Equal(t, "8 ordered tea", s.post(header("User", "8")).Body.String())
	assertProblem(t, http.StatusBadRequest, s.post(header("User")))
	_, err := idempotency.Middleware(newRequests(t, testserver.Embedded(t).Client(), idempotency.Config{}), idempotency.MiddlewareConfig{})
	assert.ErrorContains(t, err, "Scope is required")
}

func TestScopeMayReadTheForm(t *testing.T) {
	s := newSite(t, idempotency.MiddlewareConfig{Scope: func(r *http.Request) string { return r.PostFormValue("user") }}, echo)
	form := header("Content-Type", "application/x-www-form-urlencoded")
	assert.Equal(t, "7 ordered user=7&n=1", s.post(form, body("user=7&n=1")).Body.String())
	assertProblem(t, http.StatusUnprocessableEntity, s.post(form, body("user=7&n=2")))
}

func TestFormThatWasParsedEarlierStillCounts(t *testing.T) {
	s, form := newSite(t, idempotency.MiddlewareConfig{}, echo), header("Content-Type", "application/x-www-form-urlencoded")
	parse := func(r *http.Request) { require.NoError(t, r.ParseForm()) }
	assert.Equal(t, http.StatusCreated, s.post(form, body("n=1"), parse).Code)
	assertProblem(t, http.StatusUnprocessableEntity, s.post(form, body("n=2"), parse))
}

func TestHandlerCanReadItsKey(t *testing.T) {
	s := newSite(t, idempotency.MiddlewareConfig{}, func(w http.ResponseWriter, r *http.Request) {
		key, ok := idempotency.KeyFromContext(r.Context())
		_, _ = fmt.Fprint(w, key, ok)
	})
	assert.Equal(t, "atrue", s.post(header("Idempotency-Key", `"a"`)).Body.String())
	assert.Equal(t, "false", s.post(header("Idempotency-Key")).Body.String())
}

func TestRetryMayGoToAnotherInstanceButNotToAnotherSite(t *testing.T) {
	host := func(name string) change { return func(r *http.Request) { r.Host = name } }
	for hosts, want := range map[[2]string]int{
		{"10.0.0.1:80", "[::1]:81"}: http.StatusCreated, {"a.example", "A.example:8443"}: http.StatusCreated,
		{"a.example", "b.example"}: http.StatusUnprocessableEntity,
	} {
		s := newSite(t, idempotency.MiddlewareConfig{}, echo)
		s.post(host(hosts[0]))
		assert.Equal(t, want, s.post(host(hosts[1])).Code, hosts)
		assert.EqualValues(t, 1, s.runs.Load())
	}
}

func TestKeyCannotBeUsedForAnotherRequest(t *testing.T) {
	s := newSite(t, idempotency.MiddlewareConfig{}, echo)
	s.post()
	for _, c := range []change{
		body("coffee"),
		func(r *http.Request) { r.Method = http.MethodPatch },
		func(r *http.Request) { r.RequestURI, r.URL.RawQuery = "/orders?a=2", "a=2" },
	} {
		assertProblem(t, http.StatusUnprocessableEntity, s.post(c))
	}
	assert.EqualValues(t, 1, s.runs.Load())
}

func TestOnlyPostAndPatchNeedAKey(t *testing.T) {
	optional, required := newSite(t, idempotency.MiddlewareConfig{}, echo), newSite(t, idempotency.MiddlewareConfig{Required: true}, echo)
	for range 2 {
		optional.post(header("Idempotency-Key"))
		required.post(func(r *http.Request) { r.Method = http.MethodPut })
	}
	assertProblem(t, http.StatusBadRequest, required.post(header("Idempotency-Key")))
	assertProblem(t, http.StatusBadRequest, optional.post(header("Idempotency-Key", "")))
	assertProblem(t, http.StatusBadRequest, optional.post(header("Idempotency-Key", "a", "b")))
	assert.EqualValues(t, 2, optional.runs.Load())
	assert.EqualValues(t, 2, required.runs.Load())
}

func TestRequestInProgressIsToldToWait(t *testing.T) {
	var s *site
	s = newSite(t, idempotency.MiddlewareConfig{}, func(http.ResponseWriter, *http.Request) {
		w := s.post()
		assertProblem(t, http.StatusConflict, w)
		assert.Equal(t, "1", w.Header().Get("Retry-After"))
	})
	assert.Equal(t, http.StatusOK, s.post().Code)
	assert.EqualValues(t, 1, s.runs.Load())
}

func TestEveryAnswerIsStoredUnlessNothingWasDone(t *testing.T) {
	for status, runs := range map[int]int32{204: 1, 303: 1, 400: 1, 404: 1, 500: 1, 503: 1, 401: 2, 403: 2, 429: 2, 409: 2} {
		s := newSite(t, idempotency.MiddlewareConfig{}, func(w http.ResponseWriter, r *http.Request) {
			if status == http.StatusConflict {
				idempotency.NothingDone(r.Context())
			}
			w.WriteHeader(status)
		})
		assert.Equal(t, status, s.post().Code)
		assert.Equal(t, status, s.post().Code)
		assert.Equal(t, runs, s.runs.Load(), status)
	}
}

func TestPanicGoesOnAndIsStored(t *testing.T) {
	s := newSite(t, idempotency.MiddlewareConfig{}, func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, "half")
		panic("boom")
	})
	assert.PanicsWithValue(t, "boom", func() { s.post() })
	w := s.post()
	assertProblem(t, http.StatusInternalServerError, w)
	assert.Equal(t, "true", w.Header().Get("Idempotent-Replayed"))
}

func TestLargeRequestIsRefusedAndLargeAnswerRunsOnce(t *testing.T) {
	const limit = 1 << 20
	s := newSite(t, idempotency.MiddlewareConfig{}, echo)
	assertProblem(t, http.StatusRequestEntityTooLarge, s.post(body(strings.Repeat("x", limit+1))))
	assertProblem(t, http.StatusRequestEntityTooLarge, s.post(func(r *http.Request) { r.ContentLength = limit + 1 }))
	assert.Zero(t, s.runs.Load())

	for size, again := range map[int]int{limit: http.StatusCreated, limit + 1: http.StatusGone} {
		key, order := header("Idempotency-Key", strconv.Itoa(size)), body(strings.Repeat("x", size-len("7 ordered ")))
		assert.Equal(t, size, s.post(key, order).Body.Len())
		assert.Equal(t, again, s.post(key, order).Code)
	}
	assert.EqualValues(t, 2, s.runs.Load())
}

func TestFlushedAnswerIsStoredThoughTheClientHangsUp(t *testing.T) {
	left := make(chan context.Context, 1)
	s := newSite(t, idempotency.MiddlewareConfig{}, func(w http.ResponseWriter, r *http.Request) {
		control := http.NewResponseController(w)
		assert.NoError(t, control.SetWriteDeadline(time.Now().Add(time.Minute)))
		assert.NoError(t, control.Flush())
		<-(<-left).Done()
		for i := range 100 {
			_, err := fmt.Fprint(w, i%10)
			assert.NoError(t, err)
			assert.NoError(t, control.Flush())
		}
		assert.NoError(t, r.Context().Err())
	})
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		left <- r.Context()
		s.ServeHTTP(w, r)
	}))
	req, err := http.NewRequestWithContext(t.Context(), http.MethodPost, server.URL+"/orders?a=1", strings.NewReader("tea"))
	require.NoError(t, err)
	req.Host, req.Header = "example.com", http.Header{"User": {"7"}, "Idempotency-Key": {"k"}}
	resp, err := server.Client().Do(req)
	require.NoError(t, err)
	require.NoError(t, resp.Body.Close())
	server.Close()
	assert.Eventually(t, func() bool { return s.post().Body.String() == strings.Repeat("0123456789", 10) }, soon, tick)
}

func TestOutageIs503AndRunsNothing(t *testing.T) {
	testserver.Slow(t)
	rdb, proxy := testserver.Embedded(t).Proxied()
	proxy.Down()
	requests := newRequests(t, rdb, idempotency.Config{})
	s := newSiteOn(t, requests, idempotency.MiddlewareConfig{}, echo)
	assertProblem(t, http.StatusServiceUnavailable, s.post())
	own := newSiteOn(t, requests, idempotency.MiddlewareConfig{OnError: func(w http.ResponseWriter, _ *http.Request, err error) {
		status, _ := idempotency.Status(err)
		http.Error(w, "own", status)
	}}, echo)
	assert.Equal(t, "own\n", own.post().Body.String())
	assert.Zero(t, s.runs.Load()+own.runs.Load())
}

func TestAnswerAfterAFailedHijackKeepsItsStatusAndIsStored(t *testing.T) {
	s := newSite(t, idempotency.MiddlewareConfig{}, func(w http.ResponseWriter, _ *http.Request) {
		_, _, err := http.NewResponseController(w).Hijack()
		assert.ErrorIs(t, err, http.ErrNotSupported) // as under HTTP/2
		http.Error(w, "use HTTP/1.1", http.StatusHTTPVersionNotSupported)
	})
	for range 2 {
		assert.Equal(t, http.StatusHTTPVersionNotSupported, s.post().Code)
	}
	assert.EqualValues(t, 1, s.runs.Load())
}
