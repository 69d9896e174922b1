package rediscall

import (
	"context"
	"slices"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// likelyCalls is what a command makes room for, once it has more than one.
const likelyCalls = 32

// command is one Redis command, and the calls that wait for it.
type command struct {
	Call
	calls  int      // merged into it
	items  []string // theirs, in order
	groups []group  // or, after MergeOn, their keys
	bytes  int

	sameKey *command // the one before it in its batch with the same first key

	// Set by the goroutine that sends the batch.
	sender, number string // of a Receipted script
	sendSource     bool   // the server did not know the script's hash
	resends        int    // after failures other than noScript and slotMoving

	waiting atomic.Int32 // callers that have not left
	moving  atomic.Bool  // the last answer was that the slot is moving

	settled atomic.Bool
	done    chan struct{} // closed once value and err are set
	value   any
	err     error
}

func newCommand(call *Call) *command {
	return &command{Call: *call, done: make(chan struct{})}
}

// ticket is one call's place in a command.
type ticket struct {
	command      *command
	group, index int
	callers      *atomic.Int32 // its batch's, if it got into one
	first        bool          // in its batch
}

type group struct {
	keys  []string
	calls int
}

func (c *command) join(call *Call) ticket {
	c.calls++
	c.waiting.Add(1)
	if c.calls == 2 && call.item != nil {
		c.items = slices.Grow(c.items, likelyCalls*len(call.item))
	}
	if call.own == nil {
		c.items = append(c.items, call.item...)
		return ticket{command: c, index: c.calls - 1}
	}
	if c.script != nil && c.pooled() {
		c.items, c.groups = append(c.items, call.item...), append(c.groups, group{keys: call.own})
		return ticket{command: c, group: c.calls - 1, index: c.calls - 1}
	}
	i := slices.IndexFunc(c.groups, func(g group) bool { return slices.Equal(g.keys, call.own) })
	if i < 0 {
		i, c.groups = len(c.groups), append(c.groups, group{keys: call.own})
	}
	c.groups[i].calls++
	return ticket{command: c, group: i, index: c.groups[i].calls - 1}
}

func refused(call *Call, err error) ticket {
	c := newCommand(call)
	c.settle(nil, err)
	return c.join(call)
}

// pooledCall returns the call that got the ticket.
func (t ticket) pooledCall() Call {
	call := t.command.Call
	call.own, call.item = t.command.groups[t.group].keys, t.command.items[t.index*len(call.item):][:len(call.item)]
	return call
}

// leave is called once for a ticket, with or without its result.
func (t ticket) leave() {
	t.command.waiting.Add(-1)
	if t.callers != nil {
		t.callers.Add(-1)
	}
}

// wanted reports whether anyone still waits for the command.
func (c *command) wanted() bool {
	return c.waiting.Load() > 0 && !c.settled.Load()
}

// settle gives the command its result, unless it has one.
func (c *command) settle(value any, err error) {
	if c.settled.CompareAndSwap(false, true) {
		c.value, c.err = value, err
		close(c.done)
	}
}

// wire is a command that go-redis does not resend.
type wire struct{ *redis.Cmd }

func (wire) NoRetry() bool { return true }

// encode writes the command for one attempt.
func (c *command) encode(ctx context.Context) wire {
	keys := len(c.keys) + len(c.groups)*len(c.own)
	size := 1 + keys + len(c.args)
	if c.script != nil {
		size += 6 + len(c.items) + len(c.groups)
	}
	args := make([]any, 0, size)
	if c.script == nil {
		args = append(args, c.read)
	} else if source, sha := c.script.text(); c.sendSource {
		args = append(args, "eval", source, keys)
	} else {
		args = append(args, "evalsha", sha, keys)
	}
	for _, key := range c.keys {
		args = append(args, key) // a cluster's client finds the slot only in a string
	}
	for _, g := range c.groups {
		args = appendEach(args, g.keys)
	}
	args = appendEach(args, c.args)
	switch {
	case c.script == nil || !c.merges:
	case c.own == nil || c.pooled():
		args = appendEach(append(args, c.calls), c.items)
	default:
		for _, g := range c.groups {
			args = append(args, g.calls)
		}
	}
	if c.replay() == Receipted {
		args = append(args, &c.sender, &c.number, min(c.resends, 1))
	}
	return wire{redis.NewCmd(ctx, args...)}
}

// appendEach appends pointers, which go-redis accepts and which cost no allocation.
func appendEach(args []any, texts []string) []any {
	for i := range texts {
		args = append(args, &texts[i])
	}
	return args
}
