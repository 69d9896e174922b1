package resilience

import (
	"context"
	"fmt"
	"time"

	"github.com/purlin/purlin/internal/gate"
)

// timedGate is a gate whose queue waits for a limited time.
type timedGate struct {
	*gate.Gate
	maxWait time.Duration
}

// enter fails with ErrFull or the context's error.
func (g timedGate) enter(ctx context.Context) error {
	if g.TryEnter() { // spares the timer
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, g.maxWait)
	defer cancel()
	switch {
	case g.Enter(waiting) == nil:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("resilience: %w", ctx.Err())
	default:
		return ErrFull
	}
}
