package lock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/lease"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/secret"
	"github.com/purlin/purlin/internal/subscription"
)

const (
	block  = "lock"
	format = 1 // of the keys, which state.lua and tick.lua describe
	minTTL = 10 * time.Millisecond
)

var (
	errClosed  = fmt.Errorf("lock: %w", purlin.ErrClosed)
	errTooSlow = fmt.Errorf("lock: %w: the lease ran out before Redis had granted it", purlin.ErrUnavailable)
)

// locker is all three kinds of lock: some permits for each key, on a majority of some servers.
type locker struct {
	cfg     Config
	space   keyspace.Space
	servers []*server
	lines   lines
	events  observe.Reporter

	id     string
	tokens atomic.Int64

	open  context.Context // the parent of every lease's context
	close context.CancelCauseFunc
}

func (l *locker) setUp(kind string, clients []redis.UniversalClient, name string, permits int, cfg Config) error {
	if err := keyspace.CheckName(block, name); err != nil {
		return err
	}
	space, err := keyspace.New(kind, name, format)
	if err != nil {
		return err
	}
	cfg.TTL = cmp.Or(cfg.TTL, 30*time.Second)
	if cfg.TTL < minTTL {
		return errs.Invalid(block, "the TTL must be at least %v, not %v", minTTL, cfg.TTL)
	}
	cfg.TTL, cfg.Logger = cfg.TTL.Truncate(time.Millisecond), observe.Logger(cfg.Logger, block, name)
	l.cfg, l.space, l.id = cfg, space, secret.New()[:16]
	l.events = observe.Reporter{Block: block, Name: name, Observer: cfg.Observer}
	channel := space.Shared("freed")
	for i, rdb := range clients {
		calls := rediscall.Config{Block: block}
		if len(clients) > 1 {
			// The others carry on, so calls must not pile up for a server that is out.
			calls.Patience = memberPatience
			calls.OnOutage = func(cause error) {
				cfg.Logger.Warn("a server of the quorum is out", "server", i, "error", cause)
			}
		}
		caller, err := rediscall.New(rdb, calls)
		if err != nil {
			return err
		}
		l.servers = append(l.servers, &server{
			caller: caller, ttl: cfg.TTL, args: []string{channel, rediscall.Int(permits), rediscall.Millis(cfg.TTL)},
			freed: subscription.New(rdb, channel, subscription.Listener{Notice: l.lines.wake, Doubt: l.lines.wakeAll}),
		})
	}
	l.open, l.close = context.WithCancelCause(context.Background())
	return nil
}

// Lock waits for the key, behind those that asked before. ctx bounds the wait, not
// the lease, and a wait that fails leaves no lock behind.
func (l *locker) Lock(ctx context.Context, key string) (Lease, error) {
	return l.acquire(ctx, "lock", key, l.wait)
}

// TryLock takes the key, or returns [ErrHeld]. It does not pass those that wait.
func (l *locker) TryLock(ctx context.Context, key string) (Lease, error) {
	return l.acquire(ctx, "try-lock", key, func(ctx context.Context, key string) (*holding, error) {
		h, _, err := l.attempt(ctx, l.newErrand(key))
		return h, err
	})
}

func (l *locker) acquire(ctx context.Context, name, key string, get func(context.Context, string) (*holding, error)) (Lease, error) {
	if err := keyspace.CheckID(block, "key", key); err != nil {
		return nil, err
	}
	op := l.events.Begin(name)
	h, err := get(ctx, l.space.Key(key))
	if errors.Is(err, ErrHeld) {
		op.End(ctx, "held", nil)
		return nil, err
	}
	op.End(ctx, "ok", err)
	if err != nil {
		return nil, err
	}
	return h, nil
}

// attempt asks for the key once. Unless it wins, it gives back whatever it may have got.
func (l *locker) attempt(ctx context.Context, e errand) (*holding, answer, error) {
	if err := l.ended(ctx); err != nil {
		return nil, answer{}, err
	}
	c, asked := l.newClaim(e), time.Now()
	got := l.ask(ctx, c, (*server).take)
	if got.yes && len(l.servers) > 1 {
		// Every later majority meets this one, and so learns of the fence.
		c.fence.Store(got.fence)
		written := l.confirm(ctx, c)
		got.yes, got.err = written.yes, written.err
	}
	if got.yes && time.Since(asked) >= lease.Safe(l.cfg.TTL) {
		got.yes, got.err = false, errTooSlow
	}
	switch {
	case got.yes:
		c.fence.Store(got.fence)
		return l.hold(ctx, c, asked), got, nil
	case got.err != nil:
		l.abandon(ctx, c, got.err)
		return nil, got, got.err
	case len(l.servers) > 1 || c.doubted(0):
		l.finish(ctx, c, (*server).retreat)
	}
	return nil, got, ErrHeld
}

// abandon gives up a claim after an error, without waiting again for a Redis that is out.
func (l *locker) abandon(ctx context.Context, c *claim, cause error) {
	if errors.Is(cause, purlin.ErrUnavailable) {
		_ = l.background(ctx, func(ctx context.Context) { l.ask(ctx, c, (*server).free) }) // after Close, it runs out
	} else {
		l.finish(ctx, c, (*server).free)
	}
}

// finish is ask for clearing up: the request is made even if ctx has ended.
func (l *locker) finish(ctx context.Context, c *claim, r request) answer {
	var got answer
	if l.servers[0].caller.Finish(ctx, func(ctx context.Context) { got = l.ask(ctx, c, r) }) {
		return got
	}
	return answer{err: cmp.Or(l.ended(ctx), errClosed)}
}

// background runs a task that Close waits for.
func (l *locker) background(ctx context.Context, task func(context.Context)) error {
	return l.servers[0].caller.Go(ctx, task)
}

// ended returns the error for a call that cannot go on, or nil.
func (l *locker) ended(ctx context.Context) error {
	if l.open.Err() != nil {
		return errClosed
	}
	if err := ctx.Err(); err != nil {
		return fmt.Errorf("lock: %w", err)
	}
	return nil
}

func (l *locker) newToken() string {
	return l.id + strconv.FormatInt(l.tokens.Add(1), 36)
}

// Close fails every wait, and ends the context of every lease with [ErrLost]. Their
// holders may still be at work, so the locks are left to run out: unlock them first.
// It can be repeated.
func (l *locker) Close() error {
	l.close(fmt.Errorf("%w: %w", ErrLost, purlin.ErrClosed))
	var closing sync.WaitGroup
	for _, s := range l.servers {
		closing.Go(s.freed.Close)
		closing.Go(func() { _ = s.caller.Close() }) // it has no errors
	}
	closing.Wait()
	return nil
}
