package rediscall

import (
	"slices"
	"sync/atomic"
	"time"
)

type batchState int

const (
	queued batchState = iota
	flying
	released
)

// batch is the commands of one round trip. Its line's lock guards it, and its
// commands do not change once it has left the queue.
type batch struct {
	commands []*command
	byKey    map[string]*command // the last command on each key; nil while the batch is small
	bytes    int
	callers  *atomic.Int32 // that have yet to leave; apart, so that the line can keep just this

	state batchState
	since time.Time // patience counts from here
}

// smallBatch is the size up to which searching a batch beats keeping a map.
const smallBatch = 8

func (b *batch) full() bool {
	return len(b.commands) >= maxCommands || b.bytes >= maxBytes
}

// add merges the call into a command of the batch, or makes it a new one.
func (b *batch) add(call *Call) ticket {
	c := b.lastOn(call.shared())
	for c != nil && (c.calls >= maxMerged || !c.mergesWith(call) || !c.wanted()) {
		c = c.sameKey
	}
	if c == nil {
		c = newCommand(call)
		b.append(c)
	}
	size := call.bytes()
	b.bytes += size
	c.bytes += size
	t := c.join(call)
	t.callers = b.callers
	t.callers.Add(1)
	return t
}

func (b *batch) append(c *command) {
	c.sameKey = b.lastOn(c.shared())
	b.commands = append(b.commands, c)
	if b.byKey != nil {
		b.byKey[c.shared()] = c
	} else if len(b.commands) > smallBatch {
		b.byKey = make(map[string]*command, 6*smallBatch)
		for _, each := range b.commands {
			b.byKey[each.shared()] = each
		}
	}
}

func (b *batch) lastOn(key string) *command {
	if b.byKey != nil {
		return b.byKey[key]
	}
	for _, c := range slices.Backward(b.commands) {
		if c.shared() == key {
			return c
		}
	}
	return nil
}
