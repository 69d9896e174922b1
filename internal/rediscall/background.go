package rediscall

import (
	"context"
	"time"
)

// finishGrace is how long Finish holds a caller whose context has ended: enough
// for a few round trips, and too little to spoil a deadline.
const finishGrace = 20 * time.Millisecond

// Go runs a task that must outlive its caller. The task's context has the values
// of ctx, but ends only with Close, which waits for it. After Close, Go runs
// nothing and returns [purlin.ErrClosed].
func (c *Caller) Go(ctx context.Context, task func(context.Context)) error {
	started := c.workers.spawn(func() {
		background, cancel := context.WithCancel(context.WithoutCancel(ctx))
		defer cancel()
		defer c.workers.onStop(cancel)()
		task(background)
	})
	if !started {
		return c.Closed()
	}
	return nil
}

// Finish is Go for clearing up after a call. It waits for the task, but only
// briefly once ctx has ended, and reports whether the task is done.
func (c *Caller) Finish(ctx context.Context, task func(context.Context)) bool {
	done := make(chan struct{})
	err := c.Go(ctx, func(background context.Context) {
		defer close(done)
		task(background)
	})
	if err != nil {
		return false
	}
	select {
	case <-done:
		return true
	case <-ctx.Done():
	}
	select {
	case <-done:
		return true
	case <-time.After(finishGrace):
		return false
	}
}
