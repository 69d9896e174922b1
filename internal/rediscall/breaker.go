package rediscall

import (
	"errors"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/worker"
)

const (
	probeEvery = 100 * time.Millisecond
	tellEvery  = time.Minute
)

func (l *line) noteAnswer() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.answered, l.silent = time.Now(), time.Time{}
}

// noteSilence adds up failed attempts. With a short read time-out and callers
// that leave early, no single batch lasts until its patience runs out.
func (l *line) noteSilence(began time.Time, unanswered *command, cause error) {
	l.mu.Lock()
	if l.silent.IsZero() {
		l.silent = later(began, l.answered)
	}
	tooLong := time.Since(l.silent) >= l.caller.patience
	l.mu.Unlock()
	if tooLong && l.caller.workers.ctx.Err() == nil {
		l.trip(unanswered, errs.Unavailable(cause))
	}
}

// noteRefusal is for a server that is full, loading, or wants another password.
// It needs no breaker, as it answers at once, but someone must hear of it.
func (l *line) noteRefusal(cause error) {
	l.mu.Lock()
	due := l.caller.onOutage != nil && time.Since(l.told) >= tellEvery
	if due {
		l.told = time.Now()
	}
	l.mu.Unlock()
	if due {
		l.caller.onOutage(l.caller.wrap(cause))
	}
}

// trip opens the line's breaker, if the block wants one, because a command got
// no answer. It comes before the command is settled, so that the caller's next
// call finds the breaker open.
func (l *line) trip(unanswered *command, cause error) {
	c := l.caller
	if c.onOutage == nil || !l.broken.CompareAndSwap(nil, &cause) {
		return
	}
	c.onOutage(c.wrap(cause))
	c.workers.spawn(func() { l.probe(unanswered.firstKey()) })
}

// probe asks for a key of this line until it gets an answer, so no user's call
// has to wait to find out.
func (l *line) probe(key string) {
	defer l.broken.Store(nil)
	call := Read("EXISTS", key)
	for worker.Sleep(l.caller.workers.ctx, probeEvery) {
		t := l.enqueue(&call)
		l.flush()
		<-t.command.done
		t.leave()
		if !errors.Is(t.command.err, purlin.ErrUnavailable) {
			return
		}
	}
}
