package redisx

import (
	"context"
	"errors"
	"iter"
	"time"

	"github.com/purlin/purlin/internal/block"
)

// defaultTimeout leaves room for a resend after go-redis's default read timeout.
const defaultTimeout = 10 * time.Second

// Caller makes a block's calls. A call fails with [purlin.ErrUnavailable] once the
// server has made no progress for the Caller's timeout.
type Caller struct {
	block    *Block
	timeout  ticks
	revokes  bool        // is set for the writes that a change log follows
	onOutage func(error) // is set if the Caller fails fast
}

// FailFast returns a Caller for calls that have something better to do than wait.
// Once a server has refused a connection, or made no progress for timeout, its circuit
// breaker is open for this Caller: calls fail at once until the server answers a probe.
//
// onOutage is told once of each outage that fails a call, and once a minute while a
// server refuses calls, as a full one does.
func (b *Block) FailFast(timeout time.Duration, onOutage func(error)) *Caller {
	return &Caller{block: b, timeout: ticksIn(timeout), onOutage: onOutage}
}

// revoking returns a Caller whose batches raise the server's watermark.
func (c *Caller) revoking() *Caller {
	return &Caller{block: c.block, timeout: c.timeout, onOutage: c.onOutage, revokes: true}
}

// Do makes the call. It fails with the context's error, [purlin.ErrClosed],
// [purlin.ErrUnavailable], or the error that a script raised.
func (c *Caller) Do(ctx context.Context, call Call) (Reply, error) {
	return c.do(c.newRequest(ctx, &call))
}

func (c *Caller) do(r *request) (Reply, error) {
	r.alone = true
	c.block.engine.submit(r).flush()
	return c.await(r)
}

// Result is how one of several calls ended.
type Result struct {
	Reply Reply
	Err   error
}

// DoEach makes the calls together, in no promised order, and yields their results
// in order, with their indexes. Those that are not ranged over may not be made.
func (c *Caller) DoEach(ctx context.Context, calls []Call) iter.Seq2[int, Result] {
	const window = 4 * maxCommands // keeps one caller from filling the queue
	return func(yield func(int, Result) bool) {
		if len(calls) == 1 {
			reply, err := c.do(c.newRequest(ctx, &calls[0]))
			yield(0, Result{reply, err})
			return
		}
		var started []*request
		defer func() {
			for _, r := range started {
				r.abort(context.Canceled)
				_, _ = c.await(r)
			}
		}()
		for i := range calls {
			if len(started) == 0 {
				started = c.start(ctx, calls[i:min(i+window, len(calls))], len(calls) > 2)
			}
			reply, err := c.await(started[0])
			if started = started[1:]; !yield(i, Result{reply, err}) {
				return
			}
		}
	}
}

// DoAll is DoEach up to the first error, after which any of the calls may have run.
func (c *Caller) DoAll(ctx context.Context, calls []Call) ([]Reply, error) {
	replies := make([]Reply, len(calls))
	for i, result := range c.DoEach(ctx, calls) {
		if result.Err != nil {
			return nil, result.Err
		}
		replies[i] = result.Reply
	}
	return replies, nil
}

func (c *Caller) start(ctx context.Context, calls []Call, many bool) []*request {
	requests := make([]*request, len(calls))
	for i := range calls {
		requests[i] = c.newRequest(ctx, &calls[i])
		requests[i].bulk, requests[i].alone = many, !many && i == len(calls)-1
	}
	c.block.engine.submitAll(requests)
	return requests
}

func (c *Caller) await(r *request) (Reply, error) {
	select {
	case <-r.done:
	case <-r.ctx.Done():
		r.abort(r.ctx.Err())
		<-r.done
	}
	defer r.release()
	if r.waking != nil {
		r.waking.Add(-1)
	}
	return r.reply, c.report(r.err)
}

// Full returns the error for a call that a batched script could not serve, because
// the server is at maxmemory.
func (c *Caller) Full() error {
	return c.report(c.block.engine.refusal(errors.New("OOM Redis is at maxmemory")))
}

// report words an error for the block's user, and tells onOutage of a new outage.
func (c *Caller) report(cause error) error {
	if cause == nil {
		return nil
	}
	pkg := c.block.Package
	if errors.Is(cause, errReplicaOnly) {
		return block.ServerFault(pkg.Invalid("%w", cause))
	}
	err := pkg.Wrap(cause)
	if outage, ok := errors.AsType[*outageError](cause); ok && c.onOutage != nil {
		if last := c.block.reported.Load(); last < outage.id && c.block.reported.CompareAndSwap(last, outage.id) {
			c.onOutage(err)
		}
	}
	return err
}
