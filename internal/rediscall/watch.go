package rediscall

import (
	"fmt"
	"slices"
	"time"

	"github.com/purlin/purlin"
)

// watch fails a line's batches when their patience runs out, or on Close. One
// serves them all, since a timer for each would wake the scheduler each time.
type watch struct {
	timer   *time.Timer // nil if there was nothing to watch when it last fired
	unwatch func() bool // stops watching for Close
}

// startWatch is called with the lock held, for a new batch. A timer that is
// running fires before that batch's patience can run out.
func (l *line) startWatch() {
	if l.watch.timer == nil {
		l.watch = watch{time.AfterFunc(l.caller.patience, l.expire), l.caller.workers.onStop(l.shut)}
	}
}

// expire fails the batches whose patience has run out. That frees their places
// too, so a connection that hangs for ever does not block the line.
func (l *line) expire() {
	patience := l.caller.patience
	var overdue []*batch
	l.mu.Lock()
	next := patience
	for _, b := range l.live {
		if b.state == queued {
			b.since = later(b.since, l.answered)
		}
		if left := patience - time.Since(b.since); left > 0 {
			next = min(next, left)
		} else {
			overdue = append(overdue, b)
		}
	}
	if len(overdue) < len(l.live) {
		l.watch.timer.Reset(next)
	} else {
		l.watch.unwatch()
		l.watch = watch{}
	}
	l.mu.Unlock()
	for _, b := range overdue {
		l.fail(b, fmt.Errorf("%w: Redis did not answer in %v", purlin.ErrUnavailable, patience))
	}
}

func (l *line) shut() {
	l.mu.Lock()
	live := slices.Clone(l.live)
	if l.watch.timer != nil {
		l.watch.timer.Stop()
	}
	l.mu.Unlock()
	for _, b := range live {
		l.fail(b, purlin.ErrClosed)
	}
}
