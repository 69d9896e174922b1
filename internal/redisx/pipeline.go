package redisx

import (
	"runtime"
	"slices"
	"sync/atomic"
	"time"
)

const (
	maxYields = 256 // take tens of microseconds, if nothing else is ready to run

	// Two batches of a pipeline can be in flight: one is read while the other is written.
	maxInFlight = 2

	// batchThreshold is how many waiting calls are sent at once, though more are about to come.
	batchThreshold = 16

	// maxInFlightUnderLoad replaces maxInFlight while that many small calls wait, so that Redis
	// has work while replies are read.
	maxInFlightUnderLoad = 4

	// workerIdle is about how long a worker waits for another batch before it ends. A new
	// goroutine has to grow its stack through go-redis, which costs a lone caller a
	// noticeable part of its round trip.
	workerIdle = time.Second
)

// pipeline is a wait queue whose requests are sent in batches. Workers do the I/O, so
// that callers can leave at any time. The server's lock guards it.
type pipeline struct {
	server   *server
	queue    []*request
	inFlight int  // counts the batches that have a slot, and the starting worker
	starting bool // says that a worker has a slot, and has yet to take its batch

	waking atomic.Int32 // counts the callers who have a reply, and have yet to run
}

// flush has the queue sent as soon as there is a slot. p may be nil.
func (p *pipeline) flush() {
	if p != nil {
		p.server.mu.Lock()
		defer p.server.mu.Unlock()
		p.startWorker()
	}
}

func (p *pipeline) needsWorker() bool {
	slots := maxInFlight
	if len(p.queue) >= batchThreshold && p == &p.server.pipelines[smallCalls] {
		slots = maxInFlightUnderLoad
	}
	return !p.starting && p.inFlight < slots && len(p.queue) > 0
}

// reserve takes a slot for a worker, if one is needed.
func (p *pipeline) reserve() bool {
	if !p.needsWorker() {
		return false
	}
	p.inFlight++
	p.starting = true
	return true
}

func (p *pipeline) startWorker() {
	if !p.reserve() {
		return
	}
	e := p.server.engine
	select {
	case e.idle <- p:
	default:
		e.spawn(func() { e.work(p) })
	}
}

// work sends the batches of p, and then those of any pipeline, until there are none.
func (e *engine) work(p *pipeline) {
	p.drain()
	check := time.NewTicker(workerIdle)
	defer check.Stop()
	for busy := false; ; {
		select {
		case p = <-e.idle:
			p.drain()
			busy = true
		case <-check.C:
			if !busy {
				return
			}
			busy = false
		case <-e.ctx.Done():
			return
		}
	}
}

// drain sends batches for as long as the pipeline needs this worker.
func (p *pipeline) drain() {
	for more := true; more; {
		p.yieldToCallers()
		b := p.take()
		if p.server.client == nil {
			p.server.engine.route(b)
		} else {
			b.send()
		}
		more = p.end(b)
		for r := range b.requests {
			r.release()
		}
	}
}

// yieldToCallers lets the callers who were just answered run, since they are likely to call
// again. Otherwise the quickest would get a round trip to itself, and the rest would wait.
// Once batchThreshold calls wait, they are sent: the server then works on them while the others run.
func (p *pipeline) yieldToCallers() {
	for range maxYields {
		if p.waking.Load() == 0 {
			return
		}
		p.server.mu.Lock()
		enough := len(p.queue) >= batchThreshold
		p.server.mu.Unlock()
		if enough {
			return
		}
		runtime.Gosched()
	}
}

// take makes a batch of the requests at the head of the queue.
func (p *pipeline) take() *batch {
	s := p.server
	s.mu.Lock()
	defer s.mu.Unlock()
	b := &batch{pipeline: p, hasSlot: true, number: s.nextNumber(), sentAt: s.now, began: time.Now()}
	b.single = s.facts.isSingle(b.began)
	s.facts.seemsSingle.Store(b.single)
	taken := 0
	for ; taken < len(p.queue) && b.hasRoomFor(p.queue[taken]); taken++ {
		r := p.queue[taken]
		if s.queuedBytes -= r.bytes; r.markSent() {
			b.add(r, len(p.queue)-taken)
		}
	}
	if s.client != nil {
		s.inspect(b)
	}
	p.queue, s.batches, p.starting = slices.Delete(p.queue, 0, taken), append(s.batches, b), false
	s.watch()
	p.startWorker()
	return b
}

// end forgets a batch, and reports whether its worker is to take another.
func (p *pipeline) end(b *batch) bool {
	s := p.server
	s.mu.Lock()
	defer s.mu.Unlock()
	s.batches = slices.DeleteFunc(s.batches, func(other *batch) bool { return other == b })
	b.releaseSlot()
	return p.reserve()
}
