package idempotency

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"

	"github.com/purlin/purlin/internal/httpx"
)

var errNothingDone = errors.New("idempotency: the handler did nothing")

// MiddlewareConfig describes how the Idempotency-Key header is honoured.
type MiddlewareConfig struct {
	// Scope names the user, so that nobody is given another's answer. It is
	// required, and a request with a key for which it returns "" is refused.
	Scope func(*http.Request) string

	// Required refuses a POST or PATCH that has no key. Default: it just runs.
	Required bool

	// MaxBody limits the body of a request with a key, and of an answer that is
	// stored, in bytes. No answer over [MaxValue] is stored. Default: 1 MiB.
	MaxBody int

	// OnError answers in place of the default problem details; [purlin.Status] gives the
	// status. For [ErrInProgress], Retry-After is set before it is called.
	OnError func(http.ResponseWriter, *http.Request, error)
}

// Middleware runs a POST or PATCH once for its Idempotency-Key, as the IETF's draft
// describes. A retry gets the first answer, with "Idempotent-Replayed: true" and
// without its cookies. Put it inside the middleware that signs the user in.
//
// Every answer is stored, as even a failed request may have taken effect: all but 401, 403,
// 429, and those of a handler that has called [NothingDone]. A panic is stored as a 500,
// and then propagates.
func Middleware(r Runner, cfg MiddlewareConfig) (func(http.Handler) http.Handler, error) {
	switch {
	case r == nil:
		return nil, pkg.Invalid("the runner is nil")
	case cfg.Scope == nil:
		return nil, pkg.Invalid("Scope is required, or users could be given each other's answers")
	case cfg.MaxBody < 0:
		return nil, pkg.Invalid("MaxBody is negative")
	}
	cfg.MaxBody = cmp.Or(cfg.MaxBody, 1<<20)
	if cfg.OnError == nil {
		cfg.OnError = httpx.WriteError
	}
	return func(next http.Handler) http.Handler { return &middleware{cfg, r, next} }, nil
}

type middleware struct {
	MiddlewareConfig
	runner Runner
	next   http.Handler
}

func (m *middleware) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	keys := r.Header.Values("Idempotency-Key")
	if r.Method != http.MethodPost && r.Method != http.MethodPatch || len(keys) == 0 && !m.Required {
		m.next.ServeHTTP(w, r)
		return
	}
	req, body, err := m.read(w, r, keys)
	if err == nil {
		err = m.once(w, r, req, body)
	}
	if errors.Is(err, ErrInProgress) {
		w.Header().Set("Retry-After", "1")
	}
	if err != nil {
		m.OnError(w, r, err)
	}
}

func (m *middleware) read(w http.ResponseWriter, r *http.Request, keys []string) (req Request, body []byte, err error) {
	if len(keys) == 0 {
		return req, nil, ErrKeyMissing
	}
	if req.Key, err = parseKey(keys); err != nil {
		return req, nil, err
	}
	// The body comes first, since Scope may parse a form.
	if limit := int64(m.MaxBody); r.ContentLength > limit {
		err = &http.MaxBytesError{Limit: limit}
	} else if r.Body != nil {
		body, err = io.ReadAll(http.MaxBytesReader(w, r.Body, limit))
	}
	if err != nil {
		return req, nil, bodyError(err)
	}
	req.Scope = m.Scope(withBody(r.Context(), r, body))
	req.Fingerprint, err = fingerprint(r, body)
	return req, body, cmp.Or(err, checkScope(req.Scope))
}

func withBody(ctx context.Context, r *http.Request, body []byte) *http.Request {
	r = r.WithContext(ctx)
	r.Body = io.NopCloser(bytes.NewReader(body))
	return r
}

// once serves the request or replays its answer. The runner gets a goroutine of
// its own and the handler keeps this one, so that a panic can be stored on its way
// up, with its stack intact.
func (m *middleware) once(w http.ResponseWriter, r *http.Request, req Request, body []byte) error {
	var (
		begin   = make(chan context.Context)
		handled = make(chan struct{})
		settled = make(chan struct{})
		answer  = panicked()
		verdict error
		result  Result
		refusal error
	)
	go func() {
		defer close(settled)
		result, refusal = m.runner.Do(r.Context(), req, func(ctx context.Context) ([]byte, error) {
			begin <- ctx
			<-handled
			if verdict != nil {
				return nil, verdict
			}
			return encodeAnswer(req, answer)
		})
	}()

	select {
	case <-settled:
		if refusal != nil {
			return refusal
		}
		return replay(w, req, result.Value)
	case ctx := <-begin:
		var held bool
		copier := httpx.NewCopier(w, m.MaxBody)
		func() {
			defer func() { close(handled); <-settled }()
			answer, held, verdict = m.handle(ctx, copier, r, req.Key, body)
		}()
		// Only now, so that a client that has its answer cannot find the key in progress.
		if held {
			copier.Send()
		}
		return nil
	}
}

// handle returns the handler's answer, or none if it cannot be kept, and whether
// that has yet to be sent.
func (m *middleware) handle(ctx context.Context, copier *httpx.Capture, r *http.Request, key string, body []byte) (a httpx.Answer, held bool, _ error) {
	keyed := &keyedRequest{key: key}
	m.next.ServeHTTP(copier, withBody(context.WithValue(ctx, contextKey{}, keyed), r, body))
	_, held = copier.Finish()
	a, whole := copier.Copy()
	if keyed.nothingDone.Load() || a.Status == http.StatusUnauthorized || a.Status == http.StatusForbidden || a.Status == http.StatusTooManyRequests {
		return a, held, errNothingDone
	}
	if !whole {
		a = httpx.Answer{}
	}
	return a, held, nil
}

func replay(w http.ResponseWriter, req Request, value []byte) error {
	answer, err := decodeAnswer(req, value)
	if err != nil || answer.Status == 0 {
		return cmp.Or(err, ErrNotStored)
	}
	w.Header().Set("Idempotent-Replayed", "true")
	answer.Replay(w)
	return nil
}

// panicked is what is stored for a handler that does not return.
func panicked() httpx.Answer {
	w := httpx.NewCopier(headerOnly{header: http.Header{}}, 1<<10)
	httpx.WriteProblem(w, http.StatusInternalServerError, "The request failed, and may have taken effect.")
	answer, _ := w.Finish()
	return answer
}

// headerOnly is the writer behind a Capture that never streams.
type headerOnly struct {
	http.ResponseWriter
	header http.Header
}

func (w headerOnly) Header() http.Header { return w.header }
