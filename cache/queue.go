package cache

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"
)

// lifoFor is how long the newest loads go first, after a waiting caller has left.
const lifoFor = 2 * time.Second

// loadQueue is the semaphore of [Config.MaxLoads], with load shedding. In a plain queue that
// grows, each load starts just before its caller gives up, and none finishes. So a load that
// cannot finish by its deadline is refused. Callers who leave without having a deadline
// turn the queue last-in, first-out, which serves those who are still there.
type loadQueue struct {
	size int

	mu       sync.Mutex
	running  int
	waiting  list.List     // of *waiter
	typical  time.Duration // is a moving average of the loads' durations
	lastLeft time.Time
}

type waiter struct {
	deadline time.Time // is zero for one that is never refused
	verdict  chan error
}

// acquire waits for a slot. A load that resumes goes first, and is never refused.
func (q *loadQueue) acquire(ctx context.Context, resumes bool) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	q.mu.Lock()
	deadline, _ := ctx.Deadline()
	switch ahead := q.waiting.Len(); {
	case q.running < q.size:
		q.running++
		q.mu.Unlock()
		return nil
	case !resumes && ahead > 0 && time.Until(deadline) < time.Duration(ahead)*q.typical/time.Duration(q.size)+q.typical*3/2:
		q.mu.Unlock()
		return ErrOverloaded
	}
	w := &waiter{deadline, make(chan error, 1)}
	position := q.waiting.PushBack(w)
	if resumes {
		w.deadline = time.Time{}
		q.waiting.MoveToFront(position)
	}
	q.mu.Unlock()

	select {
	case err := <-w.verdict:
		return err
	case <-ctx.Done():
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	q.noteLeaving(ctx)
	if q.waiting.Remove(position); len(w.verdict) > 0 && <-w.verdict == nil {
		q.passOn()
	}
	return ctx.Err()
}

// release gives up the slot of the load that has this context. held is how long it had the slot.
func (q *loadQueue) release(ctx context.Context, held time.Duration) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.typical == 0 {
		q.typical = held
	}
	q.typical += (min(held, 4*q.typical) - q.typical) / 8 // one slow load counts for little
	q.noteLeaving(ctx)
	q.passOn()
}

func (q *loadQueue) noteLeaving(ctx context.Context) {
	if q.waiting.Len() > 0 && errors.Is(ctx.Err(), context.Canceled) {
		q.lastLeft = time.Now()
	}
}

// passOn gives a freed slot to a waiter who still has the time to use it.
func (q *loadQueue) passOn() {
	for q.waiting.Len() > 0 {
		next := q.waiting.Front()
		if time.Since(q.lastLeft) < lifoFor && !next.Value.(*waiter).deadline.IsZero() {
			next = q.waiting.Back()
		}
		w := q.waiting.Remove(next).(*waiter)
		if q.waiting.Len() == 0 || w.deadline.IsZero() || time.Until(w.deadline) >= q.typical {
			w.verdict <- nil
			return
		}
		w.verdict <- ErrOverloaded
	}
	q.running--
}
