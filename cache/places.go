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
	lends       int // the loader's calls that are waiting for other loads
}

// lend frees the place of the loader that ctx belongs to, if any, while that waits
// for another load. Otherwise loaders that fill every place could wait for ever.
func (ps places) lend(ctx context.Context) (takeBack func()) {
	p, nested := ctx.Value(ps).(*place)
	if !nested {
		return func() {}
	}
	p.change(func() { p.lends++ })
	return func() {
		if wanted := p.change(func() { p.lends-- }); wanted {
			p.take(ctx)
		}
	}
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
	if p.held || p.ended || p.lends > 0 {
		<-p.places
	} else {
		p.held = true
	}
}

func (p *place) end() {
	p.change(func() { p.ended = true })
}

// change frees the place if the loader no longer needs it after edit, and reports
// whether it needs it and lacks it.
func (p *place) change(edit func()) (wanted bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	edit()
	needed := !p.ended && p.lends == 0
	if p.held && !needed {
		<-p.places
		p.held = false
	}
	return needed && !p.held
}
