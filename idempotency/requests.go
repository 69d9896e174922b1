package idempotency

import (
	"cmp"
	"context"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/redisx"
	"github.com/purlin/purlin/internal/secret"
)

// Config tunes [Requests]. The zero value is ready for use.
type Config struct {
	// TTL is how long a key is remembered after its work has ended. Default: 24 hours.
	TTL time.Duration

	// Lease is how long after a crash retries still get [ErrInProgress]. It is
	// renewed while the work runs. Default: 30 s.
	Lease time.Duration

	// Timeout ends the work's context, and the renewing. Default: 1 minute.
	Timeout time.Duration

	// RetryUnknown lets a retry run the work again where it would get
	// [ErrOutcomeUnknown]. It is for work that is safe to repeat.
	RetryUnknown bool

	// Observer gets the op "do", with the outcome "ran", "failed", "replayed",
	// "in-progress", "mismatch", "unknown" or "not-stored"; and "settle" and "forget".
	Observer purlin.Observer

	// Logger hears of results that could not be stored. Default: slog.Default().
	Logger *slog.Logger
}

// Requests is a [Runner] on Redis.
type Requests struct {
	cfg  Config
	base *redisx.Block

	lease, ttl string // are the Config's, as arguments of the scripts
}

// New checks its arguments and does no I/O.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Requests, error) {
	cfg.TTL = cmp.Or(cfg.TTL, 24*time.Hour)
	cfg.Lease = cmp.Or(cfg.Lease, 30*time.Second)
	cfg.Timeout = cmp.Or(cfg.Timeout, time.Minute)
	if min(cfg.TTL, cfg.Lease, cfg.Timeout) < time.Millisecond {
		return nil, pkg.Invalid("TTL, Lease and Timeout are %v, %v and %v, and must be a millisecond or more",
			cfg.TTL, cfg.Lease, cfg.Timeout)
	}
	base, err := redisx.NewBlock(rdb, redisx.Config{Package: pkg, Name: name, Format: format, Observer: cfg.Observer, Logger: cfg.Logger})
	if err != nil {
		return nil, err
	}
	return &Requests{cfg: cfg, base: base, lease: redisx.Millis(cfg.Lease), ttl: redisx.Millis(cfg.TTL)}, nil
}

// Do calls fn once for the request's scope and key, and gives its value to every
// later call. While fn runs, those get [ErrInProgress].
//
// fn runs on the caller's goroutine, and once it has begun, Do waits for it. Its
// context has the values of ctx, but ends only after [Config.Timeout], so that
// the work is not cut in half because a client hung up.
//
// An error from fn is returned as it is. It says that nothing was done, and releases the
// key. But after a panic, a timeout, a broken connection, a context's error or
// [purlin.ErrUnavailable] nobody knows, and later calls get [ErrOutcomeUnknown].
func (r *Requests) Do(ctx context.Context, req Request, fn func(context.Context) ([]byte, error)) (result Result, err error) {
	key, err := r.key(req.Scope, req.Key)
	if err != nil {
		return Result{}, err
	}
	if fn == nil {
		return Result{}, pkg.Invalid("the work is nil")
	}
	// Close waits for a call, but neither cuts it short nor hides its result.
	accepted := r.base.Tasks.Call(ctx, func(ctx context.Context) {
		a := attempt{Requests: r, key: key, owner: secret.New(), fingerprint: secret.Hash(req.Fingerprint)}
		result, err = a.do(ctx, fn)
	})
	if !accepted {
		return Result{}, r.base.ErrClosed()
	}
	return result, err
}

// Close refuses new calls with [purlin.ErrClosed], and waits for the work that is
// running, so that work must not call it. It then has 5 s to store the outcomes that
// Redis has not taken yet, and its error counts those that are left. It leaves the
// client open.
func (r *Requests) Close() error { return r.base.Close() }

func (r *Requests) key(scope, key string) ([]string, error) {
	if err := cmp.Or(checkScope(scope), pkg.RequireID("key", key)); err != nil {
		return nil, err
	}
	return []string{r.base.Key(secret.Hash(scope, key), "request")}, nil
}
