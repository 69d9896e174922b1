package task

import (
	"context"
	"errors"
	"sync"
	"time"
)

// ErrLeaseLost is the cause with which a lease's context ends when the lease does.
var ErrLeaseLost = errors.New("the lease was lost")

// Renew extends a lease by its TTL, and reports whether it was still held.
type Renew func(context.Context) (held bool, err error)

// SafeTTL is how much of a TTL its holder can count on. The rest is for clocks that
// run at different rates, and for the holder to stop.
func SafeTTL(ttl time.Duration) time.Duration {
	return ttl - ttl/10
}

// KeepLease renews a lease every third of its TTL until stop is called or ctx ends.
// asked is a moment before the call that won the lease.
//
// The returned context ends with the cause ErrLeaseLost when a renewal finds the
// lease gone, or when none has succeeded for nine tenths of the TTL. That is
// judged by this process's monotonic clock from before the last good call, so
// the holder knows before Redis can give the lease to another.
//
// stop ends the context, and waits until no renewal is under way.
func KeepLease(ctx context.Context, ttl time.Duration, asked time.Time, renew Renew) (held context.Context, stop func()) {
	held, end := context.WithCancelCause(ctx)
	safe := SafeTTL(ttl)
	var renewing sync.WaitGroup
	renewing.Add(1)
	// Most leases end before their first renewal, and so never need a goroutine.
	start := time.AfterFunc(time.Until(asked.Add(ttl/3)), func() {
		defer renewing.Done()
		expiry := time.AfterFunc(time.Until(asked.Add(safe)), func() { end(ErrLeaseLost) })
		defer expiry.Stop()
		for next := asked.Add(ttl / 3); Sleep(held, time.Until(next)); {
			began := time.Now()
			// A hung call must leave time for another.
			attempt, cancel := context.WithTimeout(held, ttl/3)
			ok, err := renew(attempt)
			cancel()
			switch {
			case err != nil:
				next = began.Add(ttl / 10)
			case ok:
				expiry.Reset(time.Until(began.Add(safe)))
				next = began.Add(ttl / 3)
			default:
				end(ErrLeaseLost)
			}
		}
	})
	return held, func() {
		if end(nil); start.Stop() {
			renewing.Done()
		}
		renewing.Wait()
	}
}
