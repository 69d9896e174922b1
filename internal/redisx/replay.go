package redisx

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/task"
)

const (
	maxPendingBytes = 2 * maxJournalBytes
	maxReplayed     = 1024 // changes at a time
)

var timeScript = NewScript(lua, Idempotent, "time")

// pending is the changes that Redis lacks, because they failed or were rolled back. A
// goroutine replays them while there are any.
type pending struct {
	queue      []pendingChange
	byKey      map[string]int // counts those of the queue
	bytes      int
	overflowed bool // says that changes had no room, and that the fail-safe is yet to be queued
	last       date // is that of the last change, queued or not

	wake    chan struct{} // is nil while there is no goroutine
	attempt *attempt      // is the one that runs now, or next
}

type pendingChange struct {
	Change
	date // is zero for a change that was made
}

// date gives a failed change its At. Both fields rise from one failure to the next, so that
// failed changes keep their order, among themselves and with the changes that were made.
type date struct {
	failedAt  int64 // is by the engine's clock
	notBefore int64 // is by Redis's clock
}

type attempt struct {
	done chan struct{}
	err  error
}

func (l *ChangeLog) lacks(key string) bool {
	p := &l.pending
	return p.byKey[key] > 0 || p.byKey[""] > 0 || p.overflowed && l.cfg.FailSafe != ""
}

// Pending returns the changes to a key that Redis may lack.
func (l *ChangeLog) Pending(key string) (changes []Change) {
	if l.waiting.Load() == 0 {
		return nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	for i, left := 0, l.pending.byKey[key]+l.pending.byKey[""]; left > 0 && i < len(l.pending.queue); i++ {
		if c := l.pending.queue[i]; c.Key == key || c.Key == "" {
			changes, left = append(changes, c.Change), left-1
		}
	}
	return changes
}

// IsPending reports whether Redis may lack a change to a key.
func (l *ChangeLog) IsPending(key string) bool {
	if l.waiting.Load() == 0 {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.lacks(key)
}

// Restore has changes replayed in the background, when the block has found that Redis lacks them.
func (l *ChangeLog) Restore(changes []Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enqueue(changes, 0)
}

// retry has a write replayed in the background.
func (l *ChangeLog) retry(changes []Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.enqueue(changes, l.block.engine.now())
	l.apply(changes, 0) // after they are pending, so that no new copy can miss them
}

// enqueue makes changes pending. failedAt is 0 if they were made, and then rolled back.
func (l *ChangeLog) enqueue(changes []Change, failedAt int64) {
	p := &l.pending
	last, own := p.last, date{}
	if last.notBefore = max(last.notBefore, l.latest+1); failedAt != 0 {
		last = date{max(failedAt, last.failedAt+int64(time.Microsecond)), last.notBefore + 1}
		own = last
	}
	for _, c := range changes {
		if p.bytes < maxPendingBytes {
			l.push(pendingChange{c, own})
		} else if !p.overflowed {
			p.overflowed = true
			l.logLoss(l.block.engine.now())
		}
	}
	p.last = last
}

func (l *ChangeLog) push(c pendingChange) {
	p := &l.pending
	if p.wake == nil {
		if !l.block.Tasks.Add() {
			return
		}
		*p = pending{byKey: map[string]int{}, wake: make(chan struct{}, 1), attempt: &attempt{done: make(chan struct{})}}
		wake := p.wake
		l.block.engine.spawn(func() { l.replayAll(wake) })
	}
	p.queue, p.bytes = append(p.queue, c), p.bytes+c.size()+entryOverhead
	p.byKey[c.Key]++
	l.waiting.Add(1)
}

// repair waits while lacking reports true, or until an attempt to replay has failed.
// lacking is called under the lock.
func (l *ChangeLog) repair(ctx context.Context, lacking func() bool) (err error) {
	for {
		l.mu.Lock()
		waits, attempt := lacking(), l.pending.attempt
		if waits && err == nil {
			task.Signal(l.pending.wake)
		}
		l.mu.Unlock()
		switch {
		case !waits:
			return nil
		case err != nil:
			return err
		}
		if _, err := task.Receive(ctx, attempt.done); err != nil {
			return l.block.Package.Wrap(err)
		}
		err = attempt.err
	}
}

// replayAll returns when nothing is pending, or Close has given up. After a failure it
// takes the changes one by one, so that those for a dead node hold up no others.
func (l *ChangeLog) replayAll(wake <-chan struct{}) {
	b := l.block
	defer b.Tasks.Done()
	ctx := b.Tasks.Adopt(b.engine.ctx)
	calls := l.cfg.Reads.revoking()
	var offset int64
	for failures, size := 0, maxReplayed; ; {
		l.mu.Lock()
		some := slices.Clone(l.pending.queue[:min(size, len(l.pending.queue))])
		l.mu.Unlock()
		rollbacks := l.rollbacks.Load()
		err := l.replay(ctx, calls, some, &offset)
		if err != nil && !isTransient(err) {
			b.Note(ctx, "retry", "error", err)
			b.Log().Error("writes could not be made, and were dropped", "writes", l.cfg.What, "error", err)
		}
		if !l.endAttempt(len(some), err, rollbacks) {
			return
		}
		if !isTransient(err) {
			failures, size = 0, min(4*size, maxReplayed)
			continue
		}
		task.Wait(ctx, wake, retryBackoff.Delay(failures))
		failures, size = failures+1, 1
	}
}

// replay makes some changes. offset is at most Redis's clock less the engine's, so that no
// change is dated too late. It is measured only once, so that the dates stay in order.
func (l *ChangeLog) replay(ctx context.Context, calls *Caller, some []pendingChange, offset *int64) error {
	changes := make([]Change, len(some))
	for i, c := range some {
		if changes[i] = c.Change; c.At != 0 || c.date == (date{}) {
			continue
		}
		if *offset == 0 {
			if err := l.measureOffset(ctx, calls, offset); err != nil {
				return err
			}
		}
		changes[i].At = max(time.Duration(c.failedAt+*offset).Microseconds(), c.notBefore)
	}
	made, err := l.cfg.Replay(ctx, calls, changes)
	if err != nil || len(made) == 0 {
		return err
	}
	for _, c := range made {
		l.invalidate(c.Key)
	}
	return l.publish(ctx, calls, made, Reply{})
}

// measureOffset takes the best of several readings, since a reply that is delayed, as the
// first after an outage often is, makes the offset too small.
func (l *ChangeLog) measureOffset(ctx context.Context, calls *Caller, offset *int64) error {
	best := int64(math.MinInt64)
	for range 3 {
		now, err := calls.Do(ctx, timeScript.Call(l.key))
		if err != nil {
			return err
		}
		best = max(best, now.Int()*1000-l.block.engine.now())
	}
	*offset = best
	return nil
}

// endAttempt removes the first n changes, or moves them to the back if they are to be
// tried again. It reports whether any are left.
func (l *ChangeLog) endAttempt(n int, err error, rollbacks int64) (more bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := &l.pending
	if p.wake == nil {
		return false // Close has given up
	}
	some := p.queue[:n]
	if p.queue = p.queue[n:]; isTransient(err) || rollbacks != l.rollbacks.Load() {
		p.queue = append(p.queue, some...)
	} else {
		for _, c := range some {
			if p.byKey[c.Key]--; p.byKey[c.Key] == 0 {
				delete(p.byKey, c.Key)
			}
			p.bytes -= c.size() + entryOverhead
		}
		if p.overflowed {
			p.overflowed = false
			l.failSafe(pendingChange{date: p.last})
		}
		l.waiting.Add(int64(-n))
	}
	p.attempt.err = err
	close(p.attempt.done)
	if p.attempt = (&attempt{done: make(chan struct{})}); len(p.queue) == 0 {
		*p = pending{}
	}
	return p.wake != nil
}

// stop ends the local copies of a block that has begun to close, and hurries its replays.
func (l *ChangeLog) stop() {
	if l != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.revoke()
		task.Signal(l.pending.wake)
	}
}

// drop gives up the pending changes of a block that has closed, and says how many they were.
func (l *ChangeLog) drop() error {
	if l == nil {
		return nil
	}
	l.block.engine.leases.logs.Delete(l)
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.pending
	l.journal.entries, l.journal.bytes, l.pending = nil, 0, pending{}
	if l.waiting.Store(0); p.wake == nil {
		return nil
	}
	p.attempt.err = l.block.ErrClosed()
	close(p.attempt.done)
	task.Signal(p.wake)
	return l.block.Package.Wrap(fmt.Errorf("closed with writes not made (%s: %d): %w", l.cfg.What, len(p.queue), purlin.ErrUnavailable))
}
