package resilience

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/semaphore"
)

// gate lets a number of callers in at once, and a bounded queue wait in order.
type gate struct {
	places   *semaphore.Weighted
	maxQueue int64
	maxWait  time.Duration
	queued   atomic.Int64
}

func newGate(places, maxQueue int, maxWait time.Duration) *gate {
	return &gate{places: semaphore.NewWeighted(int64(places)), maxQueue: int64(maxQueue), maxWait: maxWait}
}

// enter fails with ErrFull or the context's error.
func (g *gate) enter(ctx context.Context) error {
	if g.places.TryAcquire(1) {
		return nil
	}
	defer g.queued.Add(-1)
	if g.queued.Add(1) > g.maxQueue {
		return ErrFull
	}
	waiting, cancel := context.WithTimeout(ctx, g.maxWait)
	defer cancel()
	switch {
	case g.places.Acquire(waiting, 1) == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("resilience: %w", ctx.Err())
	default:
		return ErrFull
	}
}

func (g *gate) leave() {
	g.places.Release(1)
}
