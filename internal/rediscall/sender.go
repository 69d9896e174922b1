package rediscall

import (
	"crypto/rand"
	"strconv"
	"sync"
)

// maxIdleSenders bounds the senders kept for reuse. Each leaves a receipt in the
// keys that it writes, so the fewer that take turns, the smaller those keys.
const maxIdleSenders = 64

// sender is the name under which one batch at a time leaves its receipts; see
// receipt.lua.
type sender struct {
	field  string
	number int64
}

type senders struct {
	mu   sync.Mutex
	idle []*sender
}

// stamp numbers the batch's Receipted commands. It returns their sender, to be
// put back once they will not be resent, or nil if there are none.
func (s *senders) stamp(commands []*command) *sender {
	var from *sender
	var number string
	for _, c := range commands {
		if c.replay() != Receipted {
			continue
		}
		if from == nil {
			from = s.get()
			from.number++
			number = strconv.FormatInt(from.number, 10)
		}
		c.sender, c.number = from.field, number
		// Commands on one key must not share a receipt.
		earlier := 0
		for other := c.sameKey; other != nil; other = other.sameKey {
			earlier++
		}
		if earlier > 0 {
			c.sender += strconv.Itoa(earlier)
		}
	}
	return from
}

func (s *senders) get() *sender {
	s.mu.Lock()
	defer s.mu.Unlock()
	if n := len(s.idle); n > 0 {
		from := s.idle[n-1]
		s.idle = s.idle[:n-1]
		return from
	}
	return &sender{field: "~" + rand.Text()[:12]}
}

func (s *senders) put(from *sender) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from != nil && len(s.idle) < maxIdleSenders {
		s.idle = append(s.idle, from)
	}
}
