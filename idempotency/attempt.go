package idempotency

import (
	"context"
	"errors"
	"io"
	"net"
	"net/url"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/redisx"
	"github.com/purlin/purlin/internal/task"
)

// The states of a record, as in record.lua.
const (
	free     = "free"
	running  = "running"
	done     = "done"
	oversize = "oversize"
	unknown  = "unknown"
)

// An outcome that Redis does not take is retried through a failover or a restart. After
// that, its key reads as unknown. Every request that is refused meanwhile may have a claim
// to release, and those must not displace the outcomes.
var (
	retryOutcome = redisx.Retry{What: "outcomes", For: 2 * time.Minute}
	retryRelease = redisx.Retry{For: 2 * time.Minute, Optional: true}
)

// attempt is one call of Do.
type attempt struct {
	*Requests
	key                []string
	owner, fingerprint string
	deadline           time.Time // ends the work's context, and the renewal of its lease
	uncertain          bool      // says that a duplicate of the claim may yet arrive
}

func (a *attempt) do(ctx context.Context, fn func(context.Context) ([]byte, error)) (Result, error) {
	op, asked := a.base.Begin("do"), time.Now()
	state, value, err := a.claim(ctx)
	outcome, result := "", Result{}
	switch state {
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
		outcome, result = "replayed", Result{Value: []byte(value), Replayed: true}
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

// claim asks for the key. A claim that nobody will use is released, so that it does not
// read as a crash.
func (a *attempt) claim(ctx context.Context) (state, value string, err error) {
	defer func() {
		if retry := retryRelease; a.uncertain && state != "run" {
			if ctx.Err() != nil { // the caller has not been told of an outage, so Close tells
				retry.What = "unused claims"
			}
			a.base.Retry(retry, a.settleCall(free, ""))
		}
	}()
	for {
		all, err := a.base.Do(ctx, claimScript.Call(nil, a.lease, a.ttl, redisx.Flag(a.cfg.RetryUnknown)).Batch(a.key, a.owner, a.fingerprint))
		reply := all.At(all.Index)
		switch a.uncertain = a.uncertain || all.Uncertain; {
		case reply.Text() == "full":
			return "", "", a.base.Full()
		case reply.Len() == 0:
			return reply.Text(), "", err
		case reply.Len() == 2:
			return done, reply.At(1).Text(), nil
		}
		// A large result does not pass through a script. If it has gone meanwhile, the key may be free.
		record, err := a.base.Do(ctx, redisx.Read("HMGET", a.key[0], "owner", "ends", "value"))
		if err != nil {
			return "", "", err
		} else if record.At(0).Text() == reply.At(0).Text() && record.At(1).Int() > 0 {
			return done, record.At(2).Text(), nil
		}
	}
}

// run does the work under the lease, and records how it ended.
func (a *attempt) run(ctx context.Context, asked time.Time, fn func(context.Context) ([]byte, error)) ([]byte, error) {
	work := context.WithoutCancel(ctx)
	a.deadline = time.Now().Add(a.cfg.Timeout)
	held, stop := task.KeepLease(work, a.cfg.Lease, asked, a.renew)
	defer stop()
	if a.cfg.RetryUnknown {
		work = held // only then can a lost lease let a second run begin
	}
	work, cancel := context.WithDeadline(work, a.deadline)
	defer cancel()

	state, stored := unknown, ""
	defer func() { a.settle(ctx, state, stored) }()
	value, err := fn(work)
	switch {
	case err == nil && len(value) > MaxValue:
		state = oversize
	case err == nil:
		state, stored = done, string(value)
	case errors.Is(err, errNothingDone), work.Err() == nil && !isUncertain(err):
		state = free
	}
	return value, err
}

// isUncertain reports whether work that returned err may have taken effect all the same.
func isUncertain(err error) bool {
	if network, ok := errors.AsType[net.Error](err); ok && network.Timeout() || isBrokenConnection(err) {
		return true
	}
	return errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded) ||
		errors.Is(err, purlin.ErrUnavailable) || errors.Is(err, purlin.ErrClosed) || errors.Is(err, ErrOutcomeUnknown)
}

func (a *attempt) renew(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithDeadline(ctx, a.deadline)
	defer cancel()
	reply, err := a.base.Do(ctx, renewScript.Call(a.key, a.owner, a.lease, a.ttl))
	return reply.Int() == 1, err
}

// isBrokenConnection reports whether a connection ended after a request may have been sent on
// it. A failed dial sent nothing, and a bare io.EOF may come from the work's own input.
func isBrokenConnection(err error) bool {
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Op != "dial" && op.Op != "proxyconnect"
	}
	_, fromHTTPClient := errors.AsType[*url.Error](err)
	return fromHTTPClient && (errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF))
}

// settle holds the caller for one try. The work is over, so the caller gets its
// result whether or not Redis takes it.
func (a *attempt) settle(ctx context.Context, state, value string) {
	op := a.base.Begin("settle")
	reply, err := a.base.Finish(ctx, retryOutcome, a.settleCall(state, value))
	op.End(ctx, reply.At(reply.Index).Text(), err)
}

func (a *attempt) settleCall(state, value string) redisx.Call {
	return settleScript.Call(nil, a.ttl, state, redisx.Flag(a.uncertain)).Batch(a.key, a.owner, a.fingerprint, value)
}
