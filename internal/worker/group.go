package worker

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/purlin/purlin"
)

// Group lets a block's Close stop the work in progress and wait for it.
type Group struct {
	errClosed error
	closed    context.Context
	close     context.CancelFunc

	mu      sync.Mutex // orders joining running before waiting for it
	running sync.WaitGroup
}

// NewGroup returns an open Group, whose errors start with the block's name.
func NewGroup(block string) *Group {
	g := &Group{errClosed: fmt.Errorf("%s: %w", block, purlin.ErrClosed)}
	g.closed, g.close = context.WithCancel(context.Background())
	return g
}

// Do calls fn with a context that also ends on Close. It returns
// [purlin.ErrClosed] if Close came first or is what ended that context.
func (g *Group) Do(ctx context.Context, fn func(context.Context) error) error {
	g.mu.Lock()
	if g.closed.Err() != nil {
		g.mu.Unlock()
		return g.errClosed
	}
	g.running.Add(1)
	g.mu.Unlock()
	defer g.running.Done()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(g.closed, func() { cancel(g.errClosed) })()
	err := fn(ctx)
	if errors.Is(context.Cause(ctx), g.errClosed) {
		return g.errClosed
	}
	return err
}

// Close ends every Do and waits for them. It can be repeated.
func (g *Group) Close() {
	g.mu.Lock()
	g.close()
	g.mu.Unlock()
	g.running.Wait()
}
