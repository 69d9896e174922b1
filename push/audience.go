package push

import (
	"fmt"
	"sync"

	"github.com/purlin/purlin"
)

var errClosed = fmt.Errorf("push: %w", purlin.ErrClosed)

type set map[*page]struct{}

// audience is the pages of one Hub.
type audience struct {
	limit   int
	present sync.WaitGroup

	mu      sync.Mutex
	closed  bool
	seated  set // also those that wait for the subscription, or are closing
	byTopic map[string]set
}

// seat counts a page against the limit, until leave.
func (a *audience) seat(p *page) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	switch {
	case a.closed:
		return errClosed
	case len(a.seated) >= a.limit:
		return ErrFull
	}
	a.seated[p] = struct{}{}
	a.present.Add(1)
	return nil
}

// tuneIn has a page hear its topics, if the subscription is sure. That is asked under
// the lock, so any later doubt finds the page.
func (a *audience) tuneIn(p *page, sure func() bool) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !sure() {
		return false
	}
	for _, topic := range p.topics {
		if a.byTopic[topic] == nil {
			a.byTopic[topic] = set{}
		}
		a.byTopic[topic][p] = struct{}{}
	}
	p.tuned = true
	return true
}

func (a *audience) leave(p *page) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for _, topic := range p.topics {
		delete(a.byTopic[topic], p)
		if len(a.byTopic[topic]) == 0 {
			delete(a.byTopic, topic)
		}
	}
	delete(a.seated, p)
	a.present.Done()
}

func (a *audience) send(topic, body string) {
	a.mu.Lock()
	defer a.mu.Unlock()
	if pages := a.byTopic[topic]; len(pages) > 0 {
		shared := []byte(body)
		for p := range pages {
			p.offer(shared)
		}
	}
}

// interrupt ends the pages that may have missed a message, and counts them.
func (a *audience) interrupt() (n int) {
	a.mu.Lock()
	defer a.mu.Unlock()
	for p := range a.seated {
		if p.tuned && p.life.Err() == nil {
			p.end(interrupted)
			n++
		}
	}
	return n
}

func (a *audience) close() {
	a.mu.Lock()
	a.closed = true
	for p := range a.seated {
		p.end(closing)
	}
	a.mu.Unlock()
	a.present.Wait()
}
