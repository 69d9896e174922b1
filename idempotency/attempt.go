package idempotency

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/lease"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/worker"
)

// The states of a record, as in record.lua.
const (
	free     = "free"
	running  = "running"
	done     = "done"
	oversize = "oversize"
	unknown  = "unknown"
)

const (
	// An outcome that Redis does not take is offered again, through a failover
	// or a restart. Past these bounds, its key is left to read as unknown.
	maxStragglers = 1024
	straggleFor   = 2 * time.Minute
	straggleEvery = 250 * time.Millisecond
)

// attempt is one call of Do.
type attempt struct {
	*Requests
	key          []string
	owner, print string
}

func (a *attempt) do(ctx context.Context, fn func(context.Context) ([]byte, error)) (Result, error) {
	op, asked := a.events.Begin("do"), time.Now()
	reply, err := a.claim(ctx)
	outcome, result := "", Result{}
	switch reply.At(0).Text() {
	case "":
		op.End(ctx, "", err)
		return Result{}, err
	case "run":
		outcome = "failed"
		defer func() { op.End(ctx, outcome, nil) }() // after a panic too
		if result.Value, err = a.run(ctx, asked, fn); err != nil {
			return Result{}, err
		}
		outcome = "ran"
		return result, nil
	case done:
		outcome, result = "replayed", Result{Value: []byte(reply.At(1).Text()), Replayed: true}
	case running:
		outcome, err = "in-progress", ErrInProgress
	case "mismatch":
		outcome, err = "mismatch", ErrMismatch
	case oversize:
		outcome, err = "not-stored", ErrNotStored
	default:
		outcome, err = "unknown", ErrOutcomeUnknown
	}
	op.End(ctx, outcome, nil)
	return result, err
}

// claim asks for the key. The question outlives the caller, so that a claim that
// nobody will use is given back, and does not read as a crash.
func (a *attempt) claim(ctx context.Context) (rediscall.Reply, error) {
	if err := ctx.Err(); err != nil {
		return rediscall.Reply{}, fmt.Errorf("idempotency: %w", err)
	}
	retry := "0"
	if a.cfg.RetryUnknown {
		retry = "1"
	}
	answer := make(chan rediscall.Result)
	err := a.redis.Go(ctx, func(background context.Context) {
		reply, err := a.redis.Do(background,
			claimScript.Call(a.key, a.owner, a.print, rediscall.Millis(a.cfg.Lease), rediscall.Millis(a.cfg.TTL), retry))
		unused := err != nil
		select {
		case answer <- rediscall.Result{Reply: reply, Err: err}:
		case <-ctx.Done():
			unused = unused || reply.At(0).Text() == "run"
		}
		if unused && a.store(background, free, "") != nil {
			a.straggle(background, a.unusedClaims, free, "")
		}
	})
	if err != nil {
		return rediscall.Reply{}, err
	}
	select {
	case result := <-answer:
		return result.Reply, result.Err
	case <-ctx.Done():
		return rediscall.Reply{}, fmt.Errorf("idempotency: %w", ctx.Err())
	}
}

// run does the work under the lease, and records how it ended.
func (a *attempt) run(ctx context.Context, asked time.Time, fn func(context.Context) ([]byte, error)) ([]byte, error) {
	work, cancel := context.WithTimeout(context.WithoutCancel(ctx), a.cfg.Timeout)
	defer cancel()
	held, stop := lease.Keep(work, a.cfg.Lease, asked, a.renew)
	defer stop()
	if a.cfg.RetryUnknown {
		work = held // only then can a lost lease let a second run begin
	}

	state, stored := unknown, ""
	defer func() { a.settle(ctx, state, stored) }()
	value, err := fn(work)
	switch {
	case err == nil && len(value) > MaxValue:
		state = oversize
	case err == nil:
		state, stored = done, string(value)
	case errors.Is(err, errNothingDone), work.Err() == nil && !leavesDoubt(err):
		state = free
	}
	return value, err
}

// leavesDoubt reports whether work that failed so may have taken effect all the same.
func leavesDoubt(err error) bool {
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() {
		return true
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, purlin.ErrUnavailable) || errors.Is(err, purlin.ErrClosed) || errors.Is(err, ErrOutcomeUnknown)
}

func (a *attempt) renew(ctx context.Context) (bool, error) {
	reply, err := a.redis.Do(ctx, renewScript.Call(a.key, a.owner, rediscall.Millis(a.cfg.Lease), rediscall.Millis(a.cfg.TTL)))
	return reply.Int() == 1, err
}

// settle holds the caller for one try. The work is over, so the caller gets its
// result whether or not Redis takes it.
func (a *attempt) settle(ctx context.Context, state, value string) {
	a.redis.Finish(ctx, func(background context.Context) {
		if a.store(background, state, value) == nil {
			return
		}
		_ = a.redis.Go(background, func(background context.Context) { // fails only after Close
			if !a.straggle(background, a.outcomes, state, value) {
				a.cfg.Logger.ErrorContext(background, "an outcome was not stored, so its key will read as unknown", "record", a.key[0])
			}
		})
	})
}

func (a *attempt) straggle(ctx context.Context, places chan struct{}, state, value string) (stored bool) {
	select {
	case places <- struct{}{}:
		defer func() { <-places }()
	default:
		return false
	}
	ctx, cancel := context.WithTimeout(ctx, straggleFor)
	defer cancel()
	for worker.Sleep(ctx, straggleEvery) {
		if a.store(ctx, state, value) == nil {
			return true
		}
	}
	return false
}

func (a *attempt) store(ctx context.Context, state, value string) error {
	op := a.events.Begin("settle")
	reply, err := a.redis.Do(ctx, settleScript.Call(a.key, a.owner, a.print, rediscall.Millis(a.cfg.TTL), state, value))
	op.End(ctx, reply.Text(), err)
	return err
}
