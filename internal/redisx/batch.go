package redisx

import (
	"slices"
	"time"
)

const (
	maxCommands   = 256     // in a batch
	maxCalls      = 256     // in a command, which keeps a script short
	maxKeys       = 512     // in a command, for the same reason
	maxBatchBytes = 1 << 20 // of calls and expected replies, unless the batch has one call
)

// batch is the commands of one round trip. They do not change once it has been taken.
type batch struct {
	pipeline *pipeline
	commands []*command
	bytes    int
	began    time.Time
	single   bool // says that the server is a single Redis, so a command may have keys of several slots

	// The server's lock guards these.
	number  int64 // orders the batch among all that was sent to the server
	sentAt  ticks
	hasSlot bool
}

func (b *batch) requests(yield func(*request) bool) {
	for _, c := range b.commands {
		for _, r := range c.requests {
			if !yield(r) {
				return
			}
		}
	}
}

func (b *batch) hasRoomFor(r *request) bool {
	return len(b.commands) == 0 || len(b.commands) < maxCommands && b.bytes+r.bytes+r.replyBytes <= maxBatchBytes
}

// add puts a request in a command that it can share, or in a new one. waiting is how
// many requests may yet be added.
func (b *batch) add(r *request, waiting int) {
	b.bytes += r.bytes + r.replyBytes
	if r.batched {
		for _, c := range slices.Backward(b.commands) {
			if c.canShare(r, b.single) {
				c.add(r, waiting)
				return
			}
		}
	}
	at := len(b.commands)
	for !r.last && at > 0 && b.commands[at-1].first.last {
		at--
	}
	b.commands = slices.Insert(b.commands, at, newCommand(r))
}

// releaseSlot lets another batch be in flight, though this one may not have ended.
func (b *batch) releaseSlot() {
	if b.hasSlot {
		b.hasSlot = false
		b.pipeline.inFlight--
	}
}
