package lock

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/lease"
)

var errSplit = fmt.Errorf("lock: %w: the servers that could renew the lease did not answer", purlin.ErrUnavailable)

// holding is the Lease of all three kinds.
type holding struct {
	locker *locker
	claim  *claim
	ctx    leaseContext
	end    context.CancelCauseFunc

	timer    *time.Timer // a short lease needs no more of a watchdog than this
	watchdog sync.WaitGroup
	unlocked atomic.Bool
}

// leaseContext has the life of a lease, and the values of the call that won it.
type leaseContext struct {
	context.Context
	values context.Context
}

func (c *leaseContext) Value(key any) any {
	if value := c.Context.Value(key); value != nil {
		return value
	}
	return c.values.Value(key)
}

// hold starts a lease. asked is a moment before the request that won it.
func (l *locker) hold(ctx context.Context, c *claim, asked time.Time) *holding {
	h := &holding{locker: l, claim: c}
	h.ctx.values = ctx
	h.ctx.Context, h.end = context.WithCancelCause(l.open)
	due := l.cfg.TTL / 3
	if l.cfg.NoRenew {
		due = lease.Safe(l.cfg.TTL)
	}
	h.watchdog.Add(1)
	h.timer = time.AfterFunc(due-time.Since(asked), func() {
		if l.background(&h.ctx, func(context.Context) { h.watch(asked) }) != nil {
			h.watchdog.Done()
		}
	})
	return h
}

func (h *holding) watch(asked time.Time) {
	if cfg := &h.locker.cfg; !cfg.NoRenew {
		held, stop := lease.Keep(&h.ctx, cfg.TTL, asked, h.renew)
		<-held.Done()
		h.end(ErrLost) // unless Unlock has ended it
		stop()
	}
	h.end(ErrLost)
	h.watchdog.Done()
	if errors.Is(context.Cause(&h.ctx), ErrLost) {
		h.locker.events.Note(&h.ctx, "lease", "lost", nil)
	}
}

func (h *holding) renew(ctx context.Context) (bool, error) {
	op := h.locker.events.Begin("renew")
	got := h.locker.confirm(ctx, h.claim)
	if got.split {
		got.err = errSplit
	}
	if h.ctx.Err() == nil {
		op.End(ctx, outcome(got.yes), got.err)
	}
	return got.yes, got.err
}

func (h *holding) Context() context.Context { return &h.ctx }

func (h *holding) Fence() int64 { return h.claim.fence.Load() }

func (h *holding) Unlock(ctx context.Context) error {
	if h.unlocked.Swap(true) {
		return nil
	}
	l := h.locker
	op := l.events.Begin("unlock")
	h.end(nil)
	if h.timer.Stop() {
		h.watchdog.Done()
	}
	h.watchdog.Wait()

	var got answer
	if ctx.Err() == nil {
		got = l.ask(ctx, h.claim, (*server).free)
	} else {
		got = l.finish(ctx, h.claim, (*server).free)
	}
	lost := context.Cause(&h.ctx)
	if !errors.Is(lost, ErrLost) {
		lost = nil
	}
	if got.err == nil && !got.yes && !got.split {
		lost = ErrLost
	}
	op.End(ctx, outcome(lost == nil), got.err)
	if lost != nil {
		return lost
	}
	return got.err
}

func outcome(held bool) string {
	if held {
		return "ok"
	}
	return "lost"
}
