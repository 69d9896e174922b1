// Package gate lets a number of callers in at once, and a bounded queue wait in order.
package gate

import (
	"context"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// ErrFull means that the queue has no room either.
var ErrFull = errors.New("the queue is full")

// Gate is safe for concurrent use.
type Gate struct {
	places   *semaphore.Weighted
	maxQueue int64
	queued   atomic.Int64
}

// New returns a gate with all its places free.
func New(places, maxQueue int) *Gate {
	return &Gate{places: semaphore.NewWeighted(int64(places)), maxQueue: int64(maxQueue)}
}

// TryEnter takes a place if one is free and nobody waits for it.
func (g *Gate) TryEnter() bool {
	return g.places.TryAcquire(1)
}

// Enter waits for a place. It fails with [ErrFull] or the context's error.
func (g *Gate) Enter(ctx context.Context) error {
	if g.TryEnter() {
		return nil
	}
	defer g.queued.Add(-1)
	if g.queued.Add(1) > g.maxQueue {
		return ErrFull
	}
	return g.places.Acquire(ctx, 1)
}

// Leave gives a place back.
func (g *Gate) Leave() {
	g.places.Release(1)
}
