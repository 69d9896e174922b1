package redisx

import (
	"context"
	"hash/maphash"
	"sync"
	"sync/atomic"
)

// The states of a request.
const (
	unsent int32 = iota
	sent
	settled
)

// request is one call on its way to Redis and back.
type request struct {
	Call
	caller *Caller         // is nil for the engine's own requests
	ctx    context.Context // tells whether Close lets the request go on
	alone  bool            // says that the caller waits for no later request
	bulk   bool            // says that the request is one of many that were made together
	needed bool            // says that Close waits for the request

	revokes bool // says that the request's batch raises the server's watermark

	bytes            int    // is the size of the call
	keyHash, ownHash uint64 // stand for the first key and the first own key, in searches

	// The server's lock guards these.
	replyBytes  int   // is the expected size of the reply, if that is large
	queuedAt    ticks // is when the request was first queued
	index, rank int   // are the request's position in its command

	// refs is a reference count: the caller has one, and so has each wait queue or batch that
	// the request has joined. A reference that is never released only leaves it to the collector.
	refs atomic.Int32

	state  atomic.Int32
	done   chan struct{}      // is signalled once reply and err are set
	then   func(Reply, error) // is called instead, if no goroutine waits; it must not block
	waking *atomic.Int32      // counts the caller until it has woken
	reply  Reply
	err    error
}

// unusedRequests is a pool, since a request is most of what a call would allocate.
var unusedRequests = sync.Pool{New: func() any { return &request{done: make(chan struct{}, 1)} }}

func (c *Caller) newRequest(ctx context.Context, call *Call) *request {
	seed, r := c.block.engine.seed, unusedRequests.Get().(*request)
	r.Call, r.caller, r.ctx, r.revokes, r.bytes = *call, c, ctx, c.revokes, call.size()
	r.refs.Store(1)
	r.keyHash = maphash.String(seed, call.firstKey())
	if r.ownHash = r.keyHash; len(call.keys) > 0 && len(call.ownKeys) > 0 {
		r.ownHash = maphash.String(seed, call.ownKeys[0])
	}
	return r
}

// release drops a reference. The last one returns the request to the pool, unless it is
// one of the engine's own, which do not come from there.
func (r *request) release() {
	if r.caller != nil && r.refs.Add(-1) == 0 {
		*r = request{done: r.done}
		unusedRequests.Put(r)
	}
}

func (r *request) block() *Block {
	if r.caller == nil {
		return nil
	}
	return r.caller.block
}

// refused reports whether the request's block is too far into Close to make it.
func (r *request) refused() bool {
	tasks := &r.block().Tasks
	return tasks.Closed() || !r.needed && tasks.Refuses(r.ctx)
}

func (r *request) isSettled() bool { return r.state.Load() == settled }

// markSent reports false if the request has been settled, and must not be sent.
func (r *request) markSent() bool {
	return r.state.CompareAndSwap(unsent, sent) || !r.isSettled()
}

// settle gives the request its result, unless it has one. If waking is not nil, it
// counts a caller who is woken and may soon call again.
func (r *request) settle(reply Reply, err error, waking *atomic.Int32) {
	if r.state.Swap(settled) == settled {
		return
	}
	if r.alone && waking != nil {
		r.waking = waking
		waking.Add(1)
	}
	r.deliver(reply, err)
}

// abort fails the request wherever it is. One that was sent may still run.
func (r *request) abort(err error) {
	if was := r.state.Swap(settled); was != settled {
		r.deliver(Reply{Uncertain: was == sent}, err)
	}
}

func (r *request) deliver(reply Reply, err error) {
	if r.then != nil {
		r.then(reply, err)
		return
	}
	r.reply, r.err = reply, err
	r.done <- struct{}{}
}
