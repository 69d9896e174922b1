package resilience

import (
	"cmp"
	"errors"
	"net/http"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/gate"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/problem"
)

// ShedConfig describes how much a server takes on.
type ShedConfig struct {
	// MaxConcurrent is how many requests are handled at once. Default: 256.
	MaxConcurrent int

	// MaxQueue is how many more wait, in order. Default: MaxConcurrent.
	MaxQueue int

	// MaxWait is how long they do. Default: 500 ms.
	MaxWait time.Duration

	// OnError answers in place of the default problem details; [Status] gives the
	// status. It gets [ErrFull], or the error of a request's context. Retry-After is
	// set before it is called.
	OnError func(http.ResponseWriter, *http.Request, error)

	// Name labels the events. Default: "shed".
	Name string

	// Observer gets the op "admit" with the outcome "ok" or "shed". Its duration is
	// the time in the queue.
	Observer purlin.Observer
}

// Status returns the HTTP status that [Shed] gives an error, and a sentence that is
// fit for the client. It is for [ShedConfig.OnError].
func Status(err error) (status int, detail string) {
	if errors.Is(err, ErrFull) || errors.Is(err, ErrOpen) {
		return http.StatusServiceUnavailable, "The service is busy. Try again shortly."
	}
	return problem.FaultStatus(err)
}

// Shed refuses the requests that there is no room for, so that the rest stay
// quick. All the handlers that it wraps share that room. Keep health checks and
// long-lived connections outside it.
func Shed(cfg ShedConfig) (func(http.Handler) http.Handler, error) {
	if cfg.MaxConcurrent < 0 || cfg.MaxQueue < 0 || cfg.MaxWait < 0 {
		return nil, errs.Invalid(block, "no time or count in the ShedConfig may be negative")
	}
	if cfg.OnError == nil {
		cfg.OnError = problem.Handler(Status)
	}
	places := cmp.Or(cfg.MaxConcurrent, 256)
	door := timedGate{gate.New(places, cmp.Or(cfg.MaxQueue, places)), cmp.Or(cfg.MaxWait, 500*time.Millisecond)}
	events := &observe.Reporter{Block: block, Name: cmp.Or(cfg.Name, "shed"), Observer: cfg.Observer}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			op := events.Begin("admit")
			if err := door.enter(r.Context()); err != nil {
				op.End(r.Context(), "shed", nil)
				w.Header().Set("Retry-After", "1")
				cfg.OnError(w, r, err)
				return
			}
			defer door.Leave()
			op.End(r.Context(), "ok", nil)
			next.ServeHTTP(w, r)
		})
	}, nil
}
