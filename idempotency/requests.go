package idempotency

import (
	"cmp"
	"context"
	_ "embed"
	"log/slog"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/secret"
	"github.com/purlin/purlin/internal/worker"
)

var (
	//go:embed record.lua
	recordSource string
	//go:embed claim.lua
	claimSource string
	//go:embed renew.lua
	renewSource string
	//go:embed settle.lua
	settleSource string
	//go:embed forget.lua
	forgetSource string

	claimScript  = rediscall.NewScript(rediscall.Receipted, recordSource, claimSource)
	renewScript  = rediscall.NewScript(rediscall.Repeatable, recordSource, renewSource)
	settleScript = rediscall.NewScript(rediscall.Receipted, recordSource, settleSource)
	forgetScript = rediscall.NewScript(rediscall.Receipted, recordSource, forgetSource)
)

// Config tunes keyed execution. The zero value is ready for use.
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
	cfg    Config
	keys   keyspace.Space
	redis  *rediscall.Caller
	events observe.Reporter
	calls  *worker.Group

	// A place for each write that waits out an outage. Every request that is refused
	// meanwhile may have a claim to give back, and those must not crowd out results.
	outcomes, unusedClaims chan struct{}
}

// New checks its arguments and does no I/O.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Requests, error) {
	cfg.TTL = cmp.Or(cfg.TTL, 24*time.Hour)
	cfg.Lease = cmp.Or(cfg.Lease, 30*time.Second)
	cfg.Timeout = cmp.Or(cfg.Timeout, time.Minute)
	cfg.Logger = observe.Logger(cfg.Logger, block, name)
	if min(cfg.TTL, cfg.Lease, cfg.Timeout) < time.Millisecond {
		return nil, errs.Invalid(block, "TTL, Lease and Timeout are %v, %v and %v, and must be a millisecond or more",
			cfg.TTL, cfg.Lease, cfg.Timeout)
	}
	keys, err := keyspace.New(block, name, format)
	if err != nil {
		return nil, err
	}
	caller, err := rediscall.New(rdb, rediscall.Config{Block: block})
	if err != nil {
		return nil, err
	}
	return &Requests{
		cfg: cfg, keys: keys, redis: caller, events: observe.Reporter{Block: block, Name: name, Observer: cfg.Observer},
		calls: worker.NewGroup(block), outcomes: make(chan struct{}, maxStragglers), unusedClaims: make(chan struct{}, maxStragglers),
	}, nil
}

// Do calls fn once for the request's scope and key, and gives its value to every
// later call. While fn runs, those get [ErrInProgress].
//
// fn runs on the caller's goroutine, and once it has begun, Do waits for it. Its
// context has the values of ctx, but ends only after [Config.Timeout], so that
// the work is not cut in half because a client hung up.
//
// An error from fn is returned as it is. It says that nothing was done, and frees
// the key. But after a panic, a time-out, a context's error or
// [purlin.ErrUnavailable] nobody knows, and later calls get [ErrOutcomeUnknown].
func (r *Requests) Do(ctx context.Context, req Request, fn func(context.Context) ([]byte, error)) (result Result, err error) {
	key, err := r.key(req.Scope, req.Key)
	if err != nil {
		return Result{}, err
	}
	if fn == nil {
		return Result{}, errs.Invalid(block, "the work is nil")
	}
	// Close waits for a call, but neither cuts it short nor hides its result.
	began := false
	closed := r.calls.Do(ctx, func(context.Context) error {
		began = true
		a := attempt{Requests: r, key: key, owner: secret.New(), print: secret.Hash(req.Fingerprint)}
		result, err = a.do(ctx, fn)
		return nil
	})
	if !began {
		return Result{}, closed
	}
	return result, err
}

// Forget frees a key, so that the next call runs the work again. Call it when you
// have found out that an unknown outcome came to nothing. It returns
// [ErrInProgress] while the work runs, and nil if there is no such key.
func (r *Requests) Forget(ctx context.Context, scope, key string) error {
	record, err := r.key(scope, key)
	if err != nil {
		return err
	}
	op := r.events.Begin("forget")
	reply, err := r.redis.Do(ctx, forgetScript.Call(record))
	if reply.Text() == running {
		op.End(ctx, "in-progress", nil)
		return ErrInProgress
	}
	op.End(ctx, "ok", err)
	return err
}

// Close waits for the work that is running, so that work must not call it. Later
// calls get [purlin.ErrClosed]. It leaves the client open.
func (r *Requests) Close() error {
	r.calls.Close()
	return r.redis.Close()
}

func (r *Requests) key(scope, key string) ([]string, error) {
	if err := cmp.Or(checkScope(scope), keyspace.RequireID(block, "key", key)); err != nil {
		return nil, err
	}
	return []string{r.keys.Key(secret.Hash(scope, key), "request")}, nil
}
