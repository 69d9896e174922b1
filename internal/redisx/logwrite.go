package redisx

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/task"
)

const (
	// writeGrace is how long a write holds a caller whose context had already ended.
	writeGrace = 250 * time.Millisecond

	// awaitEvery is how often a writer asks whether the readers have its change.
	awaitEvery = time.Millisecond
)

// Write makes a write that local copies must follow, even if ctx has ended. It returns
// nil once no process can answer from a copy that the write has made wrong.
//
// write calls Redis with the Caller that it is given, and returns the changes that it
// made. If it fails, it returns those that are to be retried in the background.
func (l *ChangeLog) Write(ctx context.Context, write func(context.Context, *Caller) ([]Change, error)) error {
	return l.write(ctx, new(Reply), write)
}

// WriteAll is [ChangeLog.Write] for calls whose changes are known beforehand, and are
// retried if a call fails. Each call answers with Redis's time in µs.
//
// On a single Redis, the append to the log goes in the calls' own round trip. It counts only
// if its time is after theirs, since a reader could otherwise copy an old value again.
func (l *ChangeLog) WriteAll(ctx context.Context, calls []Call, changes []Change) error {
	var appended Reply
	return l.write(ctx, &appended, func(ctx context.Context, caller *Caller) (_ []Change, err error) {
		writes := len(calls)
		if writes < maxCommands && l.block.engine.front.facts.seemsSingle.Load() {
			if pieces := encodeChanges(changes); len(pieces) == 1 {
				calls = append(calls, l.appendCall(pieces[0]))
			}
		}
		var trip, writtenAt int64 // trip is 0 unless one round trip has brought all the writes' replies
		for i, result := range caller.DoEach(ctx, calls) {
			reply := result.Reply
			if i == writes {
				if trip != 0 && reply.trip == trip && reply.At(2).Int() > writtenAt {
					appended = reply
				}
				break
			}
			if i == 0 {
				trip = reply.trip
			} else if reply.trip != trip {
				trip = 0
			}
			err, writtenAt = cmp.Or(err, result.Err), max(writtenAt, reply.Int())
		}
		return changes, err
	})
}

// write is Write for a function that may also append its changes, and then sets appended to
// the reply.
func (l *ChangeLog) write(ctx context.Context, appended *Reply, write func(context.Context, *Caller) ([]Change, error)) error {
	b := l.block
	if b.Tasks.Refuses(ctx) || !b.Tasks.Add() {
		return b.ErrClosed()
	}
	defer b.Tasks.Done()
	waiting := ctx
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(context.WithoutCancel(ctx), writeGrace)
		defer cancel()
	}

	b.engine.leases.register(l)
	rollbacks := l.rollbacks.Load()
	changes, err := write(waiting, l.cfg.Writes)
	if err != nil && !isTransient(err) || len(changes) == 0 {
		return err
	}
	if err == nil {
		l.applyOwn(changes)
		err = l.publish(waiting, l.cfg.Writes, changes, *appended)
	}
	if err != nil || l.rollbacks.Load() != rollbacks {
		l.retry(changes)
	}
	if err == nil && l.rollbacks.Load() != rollbacks {
		err = l.repair(waiting, func() bool { return l.waiting.Load() > 0 })
	}
	if waiting.Err() != nil && errors.Is(err, waiting.Err()) {
		return b.Package.Wrap(ctx.Err())
	}
	return err
}

// isTransient reports whether a write that failed so may succeed later.
func isTransient(err error) bool {
	return errors.Is(err, purlin.ErrUnavailable) || errors.Is(err, purlin.ErrClosed) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
}

// publish appends changes that Redis has made to the log, and waits for the log's readers.
// If the changes have been appended already, appended is the reply to that call.
func (l *ChangeLog) publish(ctx context.Context, calls *Caller, changes []Change, appended Reply) (err error) {
	// The write has raised the watermark on its own server. In a cluster, the log's is another.
	calls = &Caller{block: calls.block, timeout: calls.timeout, onOutage: calls.onOutage, revokes: l.block.Clustered()}
	pieces := encodeChanges(changes)
	l.mu.Lock()
	for _, piece := range pieces {
		l.remember(piece)
	}
	l.mu.Unlock()
	l.watchForRestart()

	var last position
	var term time.Duration
	for _, piece := range pieces {
		reply := appended
		if reply.IsNil() {
			if reply, err = calls.Do(ctx, l.appendCall(piece)); err != nil {
				return err
			}
		}
		last = position{epoch: reply.At(0).Int(), entry: reply.At(1).Int(), at: reply.At(2).Int()}
		term = max(term, time.Duration(reply.At(4).Int())*time.Microsecond)
		if reply.Index == 0 {
			l.appended(last, reply.At(3).Int())
		}
	}
	if term == 0 {
		return nil
	}
	return l.awaitReaders(ctx, calls, last, term)
}

func (l *ChangeLog) appendCall(piece string) Call {
	call := l.appends.Batch(nil, piece)
	call.last = true
	return call
}

// awaitReaders returns once every other reader has applied an entry, or term has passed.
// By then each lease that was granted before the entry has run out.
func (l *ChangeLog) awaitReaders(ctx context.Context, calls *Caller, entry position, term time.Duration) error {
	leased, cancel := context.WithTimeout(ctx, term+term/64) // the margin is for clocks that run at different rates
	defer cancel()
	for task.Sleep(leased, awaitEvery) {
		if applied, _ := calls.Do(leased, l.call(awaitScript, l.id, Int(entry.epoch), "0").Batch(nil)); applied.Int() >= entry.entry {
			return nil
		}
	}
	if err := ctx.Err(); err != nil {
		return l.block.Package.Wrap(err)
	}
	// This spares later writers the wait for a reader that has died.
	calls.Retry(Retry{Optional: true}, l.call(awaitScript, l.id, Int(entry.epoch), Int(entry.entry)).Batch(nil))
	return nil
}
