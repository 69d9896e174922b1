package redisx

import (
	"context"
	"slices"

	"github.com/redis/go-redis/v9"
)

// command is one Redis command, and the requests that wait for it.
type command struct {
	first    *request // has the script or the read, and the shared keys and arguments
	requests []*request
	entries  []entry
	timed    bool // says that a request wants the server's time

	// The worker that sends the batch owns these.
	clientID, sequence string // are those of a Deduplicated script
	sendSource         bool   // says that the server did not know the script's hash
	uncertain          bool   // says that an earlier copy may have run, or may yet
	resends            int    // counts those after broken connections and READONLY
}

// entry is the equal calls that [Call.Batch] describes.
type entry struct {
	*request
	hash  uint64 // is the request's ownHash, kept here to make a search quick
	calls int
}

func newCommand(r *request) *command {
	// One allocation serves the many commands that are never shared.
	c := &struct {
		command
		request [1]*request
		entry   [1]entry
	}{request: [1]*request{r}, entry: [1]entry{{r, r.ownHash, 1}}}
	c.first, c.requests, c.entries, c.timed = r, c.request[:], c.entry[:], r.timed
	r.index, r.rank = 0, 0
	return &c.command
}

func (c *command) canShare(r *request, crossSlot bool) bool {
	first := c.first
	crossSlot = crossSlot && len(r.keys) == 0
	return (crossSlot || first.keyHash == r.keyHash && first.firstKey() == r.firstKey()) &&
		first.batched && first.script == r.script && first.name == r.name &&
		len(c.requests) < maxCalls && len(c.entries)*len(r.ownKeys) < maxKeys &&
		len(first.ownKeys) == len(r.ownKeys) && slices.Equal(first.args, r.args) && slices.Equal(first.keys, r.keys)
}

func (c *command) add(r *request, waiting int) {
	room := min(waiting, maxCalls)
	if len(c.requests) == 1 {
		c.requests = slices.Grow(c.requests, room)
	}
	c.requests, c.timed = append(c.requests, r), c.timed || r.timed
	if len(r.items) == 0 {
		for i := range c.entries {
			if e := &c.entries[i]; e.hash == r.ownHash && slices.Equal(e.ownKeys, r.ownKeys) {
				r.index, r.rank = i, e.calls
				e.calls++
				return
			}
		}
	}
	if len(c.entries) == 1 {
		c.entries = slices.Grow(c.entries, room)
	}
	r.index, r.rank = len(c.entries), 0
	c.entries = append(c.entries, entry{r, r.ownHash, 1})
}

// wanted reports whether anyone still waits for the command.
func (c *command) wanted() bool {
	return slices.ContainsFunc(c.requests, func(r *request) bool { return !r.isSettled() })
}

// succeed gives each request its part of the reply.
func (c *command) succeed(p *pipeline, value any, now, trip int64) {
	whole := newReply(value)
	joined, each := c.first.name == "MGET", 0
	if !joined {
		each = whole.size() / len(c.entries)
	}
	for _, r := range c.requests {
		reply, size := whole, each
		if n := len(r.ownKeys); joined {
			reply = whole.slice(r.index*n, n)
			size = reply.size()
		}
		if size >= largeBytes || r.replyBytes > 0 {
			p.server.noteSize(r, size)
		}
		p.server.warnOfEviction(r.block())
		reply.Index, reply.Rank, reply.Uncertain, reply.Now, reply.trip = r.index, r.rank, c.uncertain, now, trip
		r.settle(reply, nil, &p.waking)
	}
}

func (c *command) fail(err error) {
	for _, r := range c.requests {
		r.settle(Reply{Uncertain: c.uncertain}, err, nil)
	}
}

// wire is a command that go-redis does not resend.
type wire struct{ *redis.Cmd }

func (wire) NoRetry() bool { return true }

// encode writes the command for one attempt. With onPrimary a read is sent as a script,
// which a cluster client that reads from replicas still sends to the primary.
func (c *command) encode(ctx context.Context, onPrimary bool) wire {
	call := &c.first.Call
	keys := len(call.keys) + len(c.entries)*len(call.ownKeys)
	args := make([]any, 0, 7+keys+len(call.args)+len(c.entries)*max(len(call.items), 1))
	switch {
	case call.script != nil:
		if source, sha := call.script.text(); c.sendSource {
			args = append(args, "eval", source, keys)
		} else {
			args = append(args, "evalsha", sha, keys)
		}
	case onPrimary && call.name == "MGET":
		args = append(args, "eval", "return redis.call('MGET', unpack(KEYS))", keys)
	case onPrimary && call.batched:
		args = append(args, "eval", "return redis.call('"+call.name+"', KEYS[1], unpack(ARGV))", keys)
	default:
		args = append(args, call.name)
	}
	firstKey := len(args)
	args = appendEach(args, call.keys)
	for _, e := range c.entries {
		args = appendEach(args, e.ownKeys)
	}
	if keys > 0 {
		args[firstKey] = call.firstKey() // a cluster's client finds the slot only in a string
	}
	args = appendEach(args, call.args)
	if call.script != nil && call.batched {
		args = append(args, len(c.entries))
		for _, e := range c.entries {
			if args = appendEach(args, e.items); len(e.items) == 0 {
				args = append(args, e.calls)
			}
		}
	}
	if call.delivery() == Deduplicated {
		args = append(args, &c.clientID, &c.sequence, Flag(c.uncertain))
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
