package delayqueue

import (
	"context"
	"log/slog"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/block"
	"github.com/purlin/purlin/internal/jobs"
)

const pkg block.Package = "delayqueue"

// Input past these limits is refused with [ErrInvalid].
const (
	MaxID      = jobs.MaxID      // 1 KiB
	MaxBody    = jobs.MaxBody    // 1 MiB
	MaxHeaders = jobs.MaxHeaders // 64 KiB, of all names and values together
	MaxDelay   = jobs.MaxDelay   // 100 years
)

// ErrInvalid means that an argument was refused, and nothing was done.
var ErrInvalid = pkg.ErrInvalid()

// Scheduler is the sending side of a queue.
type Scheduler interface {
	// Schedule stores m and returns its id. It replaces a pending message with
	// the same id, except on RabbitMQ without Redis. A handler may schedule its own id again.
	Schedule(ctx context.Context, m Message) (id string, err error)
}

// Queue is a delay queue. It is safe for concurrent use.
type Queue interface {
	Scheduler

	// Cancel withdraws a message, and returns nil also if there is none. An
	// attempt that has begun runs on, but is not retried.
	Cancel(ctx context.Context, id string) error

	// Run hands due messages to h, in as many processes as you like. When ctx
	// ends it lets the handlers finish, and returns nil.
	Run(ctx context.Context, h Handler) error

	// Close stops every Run, which then returns [purlin.ErrClosed], and waits
	// for it. So a handler must not call Close. Meanwhile, only calls with a
	// handler's context are accepted. The server gets about five seconds to
	// take the last results, and the error says how many it did not take.
	Close() error
}

// Message is what to deliver, and when. Its id and headers may be any bytes.
type Message struct {
	ID      string // generated if empty
	Body    []byte // up to 1 MiB
	Headers map[string]string
	Delay   time.Duration // set Delay or At; with neither, the message is due now
	At      time.Time
}

// Delivery is one attempt at a message.
type Delivery struct {
	ID      string
	Body    []byte
	Headers map[string]string
	Due     time.Time // when this attempt fell due
	Attempt int       // from 1; an attempt that a crash cut short keeps its number

	// Last tells a handler that no retry follows: if this attempt fails, the message
	// becomes a dead letter. It is false in a [DeadLetter] and a [Pending].
	Last bool
}

// Handler does a message's work. nil finishes the message; an error or a panic
// retries it; [Snooze] puts it off. The context ends after [Config.Timeout], and
// not when Run's does.
type Handler func(context.Context, Delivery) error

// Config tunes a queue. The zero value is ready for use.
type Config struct {
	// Workers is how many handlers each Run has going at once, up to 10,000. Default: 16.
	Workers int

	// Retries is the wait before each retry. nil means ten waits that grow
	// from 1 s to 12 h, about a day in all. An empty slice means no retry.
	Retries []time.Duration

	// Timeout is how long one attempt has before its context ends. A handler
	// that ignores this keeps its worker until it returns, and after about half
	// an hour its message is delivered again. Default: 5 minutes.
	Timeout time.Duration

	// Observer gets the ops "schedule", "cancel" and "handle"; "settle" with the outcome
	// "retry", "snooze", "dead" or "revoked"; "repair" when Redis has lost a key; and an op
	// for each of the operator's calls.
	Observer purlin.Observer

	// Logger hears of outages, panics and dead letters. Default: slog.Default().
	Logger *slog.Logger
}

// Permanent marks a handler's error as one that no retry will fix: the
// message becomes a dead letter at once. Permanent(nil) is nil.
func Permanent(err error) error { return jobs.Permanent(err) }

// RetryAfter marks a handler's error so that the next retry waits d instead of
// its entry in [Config.Retries]. It adds no retry. RetryAfter(nil, d) is nil.
func RetryAfter(err error, d time.Duration) error { return jobs.RetryAfter(err, min(d, MaxDelay)) }

// Snooze is a handler's way to say "not yet". The message is delivered again after d,
// with the same [Delivery.Attempt], however often that happens. An error that wraps
// Snooze's does the same.
func Snooze(d time.Duration) error { return jobs.Snooze(min(d, MaxDelay)) }
