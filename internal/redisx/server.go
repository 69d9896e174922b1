package redisx

import (
	"slices"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
)

const (
	maxQueuedBytes = 256 << 20 // of the calls that wait for one server
	largeBytes     = 64 << 10  // is the size from which a call or its reply is large
	maxLargeKeys   = 4096      // whose replies' sizes are remembered
)

// A server has three pipelines, so that a large call does not hold up small ones.
const (
	smallCalls = iota
	bulkCalls  // are the calls that were made together, whose replies may add up
	largeCalls // are known to be large, by their arguments or by their key's last reply
	pipelines
)

// server is the way to one Redis: its pipelines, its circuit breaker, and what it has
// told about itself. Its lock guards them all, and its batches.
type server struct {
	engine *engine
	client *redis.Client // is nil for the front of a cluster

	mu          sync.Mutex
	pipelines   [pipelines]pipeline
	batches     []*batch // are those that have left a queue, and have not ended
	queuedBytes int
	largeKeys   map[replyKey]int // holds the sizes of the last replies that were large
	breaker
	facts facts
}

type replyKey struct {
	script *Script
	hash   uint64
}

func newServer(e *engine, client *redis.Client) *server {
	s := &server{engine: e, client: client}
	for i := range s.pipelines {
		s.pipelines[i].server = s
	}
	return s
}

// enqueue queues a request, or fails it. It returns the pipeline to flush, or nil if
// that is not needed.
func (s *server) enqueue(r *request) *pipeline {
	s.mu.Lock()
	err := s.openFor(r.caller)
	switch {
	case r.refused():
		err = purlin.ErrClosed
	case err == nil && s.queuedBytes >= maxQueuedBytes:
		err = errQueueFull
	}
	if err != nil {
		s.mu.Unlock()
		r.abort(err)
		return nil
	}
	defer s.mu.Unlock()
	r.queuedAt = s.now
	return s.push(r)
}

func (s *server) push(r *request) *pipeline {
	if len(s.largeKeys) > 0 {
		r.replyBytes = max(r.replyBytes, s.largeKeys[replyKey{r.script, r.keyHash}])
	}
	p := &s.pipelines[smallCalls]
	if r.bytes+r.replyBytes >= largeBytes {
		p = &s.pipelines[largeCalls]
	} else if r.bulk {
		p = &s.pipelines[bulkCalls]
	}
	r.refs.Add(1)
	p.queue, s.queuedBytes = append(p.queue, r), s.queuedBytes+r.bytes
	s.watch()
	if !p.needsWorker() {
		return nil
	}
	return p
}

// requeue has the requests of a command that did not run wait for other batches. With
// large, it takes their replies for larger than was thought.
func (s *server) requeue(c *command, large bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range c.requests {
		if large {
			r.replyBytes = min(max(4*r.replyBytes, largeBytes), maxBatchBytes)
		}
		if p := s.push(r); p != nil {
			p.startWorker()
		}
	}
}

// noteSize remembers whether the reply for a request's key is large.
func (s *server) noteSize(r *request, size int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	key := replyKey{r.script, r.keyHash}
	if size < largeBytes {
		delete(s.largeKeys, key)
		return
	}
	if s.largeKeys == nil || len(s.largeKeys) >= maxLargeKeys {
		s.largeKeys = map[replyKey]int{}
	}
	s.largeKeys[key] = size
}

// abort fails the requests for which reason gives an error, queued or in flight. It also
// clears the queues of the requests whose callers have left.
func (s *server) abort(reason func(*request) error) {
	type failure struct {
		request *request
		err     error
	}
	var failures []failure
	ends := func(r *request) bool {
		if r.isSettled() {
			return true
		}
		err := reason(r)
		if err != nil {
			r.refs.Add(1) // for its use outside the lock
			failures = append(failures, failure{r, err})
		}
		return err != nil
	}

	s.mu.Lock()
	for i := range s.pipelines {
		s.pipelines[i].queue = slices.DeleteFunc(s.pipelines[i].queue, func(r *request) bool {
			if !ends(r) {
				return false
			}
			s.queuedBytes -= r.bytes
			return true
		})
	}
	for _, b := range s.batches {
		for r := range b.requests {
			ends(r)
		}
	}
	s.mu.Unlock()
	for _, f := range failures {
		f.request.abort(f.err)
	}
}
