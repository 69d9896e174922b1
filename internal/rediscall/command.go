package rediscall

import (
	"context"
	"sync/atomic"

	"github.com/redis/go-redis/v9"
)

// command is one Redis command, and the calls that wait for it.
type command struct {
	Call
	calls int      // merged into it
	items []string // theirs, in order
	bytes int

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
	command *command
	index   int
}

func (c *command) join(call *Call) ticket {
	c.items = append(c.items, call.item...)
	c.calls++
	c.waiting.Add(1)
	return ticket{command: c, index: c.calls - 1}
}

func refused(call *Call, err error) ticket {
	c := newCommand(call)
	c.settle(nil, err)
	return c.join(call)
}

func (t ticket) abandon() {
	t.command.waiting.Add(-1)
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

// encode writes the command for one attempt. Arguments go as pointers, which
// go-redis accepts and which cost no allocation.
func (c *command) encode(ctx context.Context) wire {
	args := make([]any, 0, 7+len(c.keys)+len(c.args)+len(c.items))
	if c.script == nil {
		args = append(args, c.read)
	} else if source, sha := c.script.text(); c.sendSource {
		args = append(args, "eval", source, len(c.keys))
	} else {
		args = append(args, "evalsha", sha, len(c.keys))
	}
	for _, key := range c.keys {
		args = append(args, key)
	}
	for i := range c.args {
		args = append(args, &c.args[i])
	}
	if c.script != nil && c.merges {
		args = append(args, c.calls)
		for i := range c.items {
			args = append(args, &c.items[i])
		}
	}
	if c.replay() == Receipted {
		args = append(args, &c.sender, &c.number, min(c.resends, 1))
	}
	return wire{redis.NewCmd(ctx, args...)}
}
