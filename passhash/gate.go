package passhash

import (
	"context"
	"fmt"
	"sync/atomic"

	"golang.org/x/sync/semaphore"
)

// gate lets hashes run in the order in which they came, within a number and a memory.
type gate struct {
	slots, memory *semaphore.Weighted
	calls         atomic.Int64 // running or waiting
	maxCalls      int64
}

func newGate(cfg Config) *gate {
	return &gate{
		slots: semaphore.NewWeighted(int64(cfg.MaxConcurrent)), memory: semaphore.NewWeighted(int64(cfg.MaxMemoryKiB)),
		maxCalls: int64(cfg.MaxConcurrent) + int64(cfg.MaxWaiting),
	}
}

// run does the work on the caller's goroutine. A hash cannot be interrupted, so a
// caller that left in the middle would free a place that is still in use.
func (g *gate) run(ctx context.Context, memoryKiB int, work func()) error {
	defer g.calls.Add(-1)
	if g.calls.Add(1) > g.maxCalls {
		return ErrBusy
	}
	if err := g.slots.Acquire(ctx, 1); err != nil {
		return fmt.Errorf("passhash: %w", err)
	}
	defer g.slots.Release(1)
	if err := g.memory.Acquire(ctx, int64(memoryKiB)); err != nil {
		return fmt.Errorf("passhash: %w", err)
	}
	defer g.memory.Release(int64(memoryKiB))
	work()
	return nil
}
