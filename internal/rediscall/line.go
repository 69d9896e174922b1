package rediscall

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purlin/purlin"
)

const (
	maxInFlight = 2       // batches on a line: one is read while the other is written
	maxCommands = 256     // in a batch
	maxMerged   = 256     // calls in a command, which keeps a script short
	maxBytes    = 1 << 20 // of arguments, after which a batch takes no more calls
	maxQueued   = 4096    // batches that wait on a line
)

// line is the way to one server: the batches in flight, and those that wait.
type line struct {
	caller *Caller
	broken atomic.Pointer[error]        // why the breaker is open, or nil
	waking atomic.Pointer[atomic.Int32] // the callers of the batch that was answered last

	mu       sync.Mutex
	queue    []*batch // calls join the last
	live     []*batch // all that have not ended, wherever they are
	watch    watch
	inFlight int
	starting int       // of inFlight, the workers that have yet to take a batch
	answered time.Time // when the server last answered a batch
	silent   time.Time // when the first attempt since then began, if it has failed
	told     time.Time // when OnOutage last heard of a refusal
}

// add queues a call. If the ticket says that it began a batch, flush sends it.
func (l *line) add(call *Call) ticket {
	if cause := l.broken.Load(); cause != nil && l.caller.workers.ctx.Err() == nil {
		return refused(call, *cause)
	}
	return l.enqueue(call)
}

func (l *line) enqueue(call *Call) ticket {
	l.mu.Lock()
	defer l.mu.Unlock()
	b, err := l.forming()
	if err != nil {
		return refused(call, err)
	}
	t := b.add(call)
	t.first = len(b.commands) == 1 && t.command.calls == 1
	return t
}

// adopt queues a command that waited on the front line of a cluster.
func (l *line) adopt(c *command) {
	l.mu.Lock()
	defer l.mu.Unlock()
	b, err := l.forming()
	if err != nil {
		c.settle(nil, err)
		return
	}
	b.append(c)
	b.bytes += c.bytes
}

// forming returns the batch that has room for another call.
func (l *line) forming() (*batch, error) {
	if n := len(l.queue); n > 0 && !l.queue[n-1].full() {
		return l.queue[n-1], nil
	}
	if l.caller.workers.ctx.Err() != nil {
		return nil, purlin.ErrClosed
	}
	if len(l.queue) >= maxQueued {
		return nil, errLineFull
	}
	b := &batch{since: time.Now(), callers: new(atomic.Int32)}
	l.queue, l.live = append(l.queue, b), append(l.live, b)
	l.startWatch()
	return b, nil
}

// flush sets a worker going for each waiting batch that may be in flight.
func (l *line) flush() {
	l.mu.Lock()
	n := min(maxInFlight-l.inFlight, len(l.queue)-l.starting)
	if n > 0 {
		l.inFlight += n
		l.starting += n
	}
	l.mu.Unlock()
	for range n {
		l.caller.workers.serve(l)
	}
}

// take gives a worker its batch, or nil if that has failed meanwhile. Until
// this moment, calls can join it.
func (l *line) take() *batch {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.starting--
	if len(l.queue) == 0 {
		l.inFlight--
		return nil
	}
	b := l.queue[0]
	l.queue = slices.Delete(l.queue, 0, 1)
	b.state = flying
	b.since = later(b.since, l.answered)
	return b
}

// release lets the next batch go. The worker may keep b, to resend part of it.
func (l *line) release(b *batch) {
	l.mu.Lock()
	l.remove(b)
	l.mu.Unlock()
	l.flush()
}

func (l *line) remove(b *batch) {
	switch b.state {
	case queued:
		l.queue = slices.DeleteFunc(l.queue, func(other *batch) bool { return other == b })
	case flying:
		l.inFlight--
	case released:
	}
	b.state = released
}

// fail ends a batch early, wherever it is.
func (l *line) fail(b *batch, err error) {
	if !l.end(b) {
		return
	}
	for _, c := range b.commands {
		switch {
		case l.caller.workers.ctx.Err() != nil:
			c.settle(nil, purlin.ErrClosed)
		case c.moving.Load():
			c.settle(nil, errSlotMoving)
		case !c.settled.Load():
			l.trip(c, err)
			c.settle(nil, err)
		}
	}
}

// end takes a batch off the line for good, and reports whether it was the first
// to do so.
func (l *line) end(b *batch) bool {
	l.mu.Lock()
	i := slices.Index(l.live, b)
	if i >= 0 {
		l.live = slices.Delete(l.live, i, i+1)
	}
	l.remove(b)
	l.mu.Unlock()
	l.flush()
	return i >= 0
}

func (l *line) idleFor(d time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.inFlight == 0 && len(l.queue) == 0 && time.Since(l.answered) > d
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
