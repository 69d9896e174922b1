package lock

import (
	"container/list"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/purlin/purlin/internal/worker"
)

// poll is how often a waiter asks unwoken. It keeps its place by that, so this is
// well within WAITER_MS of state.lua.
const poll = 500 * time.Millisecond

// wait takes a key in turn. Only the first waiter of a process asks Redis and has a
// place there, so processes alternate however many waiters each has.
func (l *locker) wait(ctx context.Context, key string) (*holding, error) {
	if !l.lines.enter(ctx, l.open, key) {
		return nil, l.ended(ctx)
	}
	defer l.lines.leave(key)
	e := l.newErrand(key)
	h, refusal, err := l.attempt(ctx, e)
	if !errors.Is(err, ErrHeld) {
		return h, err
	}

	freed := l.lines.watch(key)
	for _, s := range l.servers {
		s.freed.Start()
	}
	// A place sorts the same on every server, so a quorum's waiters cannot block each other.
	e.place = fmt.Sprintf("%017d-%s", refusal.ticket, l.newToken())
	for l.ended(ctx) == nil {
		if h, refusal, err = l.attempt(ctx, e); err == nil {
			return h, nil
		} else if !errors.Is(err, ErrHeld) {
			break
		}
		select {
		case <-freed:
		case <-time.After(min(refusal.retry+time.Millisecond, poll)):
		case <-ctx.Done():
		case <-l.open.Done():
		}
	}
	if errors.Is(err, ErrHeld) {
		err = l.ended(ctx)
	}
	l.abandon(ctx, l.newClaim(e), err)
	return nil, err
}

// lines queues the waiters of one process, by key.
type lines struct {
	mu    sync.Mutex
	byKey map[string]line
}

// line exists while a key has a first waiter. Its fields are made when they are needed.
type line struct {
	freed  chan struct{} // wakes the first
	behind *list.List    // of chan struct{}, each closed when its waiter becomes the first
}

// enter waits until the caller is the key's first waiter, which must leave. It reports
// false if either context ends before that.
func (ls *lines) enter(ctx, open context.Context, key string) bool {
	ls.mu.Lock()
	ln, busy := ls.byKey[key]
	if !busy {
		if ls.byKey == nil {
			ls.byKey = map[string]line{}
		}
		ls.byKey[key] = line{}
		ls.mu.Unlock()
		return true
	}
	if ln.behind == nil {
		ln.behind = list.New()
		ls.byKey[key] = ln
	}
	turn := make(chan struct{})
	entry := ln.behind.PushBack(turn)
	ls.mu.Unlock()

	select {
	case <-turn:
		return true
	case <-ctx.Done():
	case <-open.Done():
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	select {
	case <-turn: // it came meanwhile, and has to be passed on
		return true
	default:
		ln.behind.Remove(entry)
		return false
	}
}

func (ls *lines) leave(key string) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if behind := ls.byKey[key].behind; behind != nil && behind.Len() > 0 {
		close(behind.Remove(behind.Front()).(chan struct{}))
	} else {
		delete(ls.byKey, key)
	}
}

// watch returns the channel that tells the first waiter when the key may be free,
// by the word of any server.
func (ls *lines) watch(key string) <-chan struct{} {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ln := ls.byKey[key]
	ln.freed = make(chan struct{}, 1)
	ls.byKey[key] = ln
	return ln.freed
}

func (ls *lines) wake(key string) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	worker.Signal(ls.byKey[key].freed)
}

func (ls *lines) wakeAll() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, ln := range ls.byKey {
		worker.Signal(ln.freed)
	}
}
