package cache

import (
	"context"
	"sync"
)

// places has an item for each running loader. It is also the key under which a
// loader's context carries its place.
type places chan struct{}

// place is one loader's.
type place struct {
	places places

	mu          sync.Mutex
	held, ended bool
}

// lend frees the place of the loader that ctx belongs to, if any, while that waits
// for another load. Otherwise loaders that fill every place could wait for ever.
func (ps places) lend(ctx context.Context) (takeBack func()) {
	p, nested := ctx.Value(ps).(*place)
	if !nested {
		return func() {}
	}
	p.free(false)
	return func() { p.take(ctx) }
}

// take waits for the place, or until ctx ends.
func (p *place) take(ctx context.Context) {
	select {
	case p.places <- struct{}{}:
	case <-ctx.Done():
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held || p.ended {
		<-p.places
	} else {
		p.held = true
	}
}

func (p *place) end() {
	p.free(true)
}

func (p *place) free(forGood bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.held {
		<-p.places
	}
	p.held, p.ended = false, p.ended || forGood
}
