package flashsale

import (
	"maps"
	"slices"
	"sync"

	"github.com/purlin/purlin/internal/worker"
)

// inboxes passes the instance's one subscription on to each of its Runs.
type inboxes struct {
	mu  sync.Mutex
	all []*inbox
}

// inbox is the sales that have new reservations, since a Run last looked.
type inbox struct {
	mu      *sync.Mutex
	sales   map[string]struct{}
	inDoubt bool // notices may have been missed
	wake    chan struct{}
}

func (s *inboxes) open() *inbox {
	s.mu.Lock()
	defer s.mu.Unlock()
	box := &inbox{mu: &s.mu, sales: map[string]struct{}{}, wake: make(chan struct{}, 1)}
	s.all = append(s.all, box)
	return box
}

func (s *inboxes) close(box *inbox) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.all = slices.DeleteFunc(s.all, func(other *inbox) bool { return other == box })
}

func (s *inboxes) notice(saleID string) {
	s.tell(func(box *inbox) { box.sales[saleID] = struct{}{} })
}

func (s *inboxes) doubt() {
	s.tell(func(box *inbox) { box.inDoubt = true })
}

func (s *inboxes) tell(news func(*inbox)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, box := range s.all {
		news(box)
		worker.Signal(box.wake)
	}
}

func (b *inbox) take() (sales []string, inDoubt bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	sales, inDoubt = slices.Collect(maps.Keys(b.sales)), b.inDoubt
	clear(b.sales)
	b.inDoubt = false
	return sales, inDoubt
}
