package rediscall

import (
	"context"
	"sync"
	"time"
)

// linger is about how long a worker waits for another batch before it ends. A new
// goroutine has to grow its stack through go-redis, which costs a lone caller
// a noticeable part of its round trip.
const linger = time.Second

// workers are the goroutines that do a Caller's I/O, so that its callers can
// leave at any time. There are none while it is idle.
type workers struct {
	ctx    context.Context // ends when they are stopped
	cancel context.CancelFunc
	idle   chan *line

	mu      sync.Mutex
	running int
	gone    chan struct{} // closed once they are stopped and none runs
}

func newWorkers() *workers {
	ctx, cancel := context.WithCancel(context.Background())
	return &workers{ctx: ctx, cancel: cancel, idle: make(chan *line), gone: make(chan struct{})}
}

// serve has a worker send the line's next batch. After stop it does nothing:
// the batches then fail through onStop.
func (w *workers) serve(l *line) {
	select {
	case w.idle <- l:
		return
	default:
	}
	w.spawn(func() { w.work(l) })
}

// spawn runs a task that stop waits for, and reports false if it is too late.
func (w *workers) spawn(task func()) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.ctx.Err() != nil {
		return false
	}
	w.running++
	go func() {
		defer w.leave()
		task()
	}()
	return true
}

func (w *workers) work(l *line) {
	l.send()
	check := time.NewTicker(linger)
	defer check.Stop()
	for busy := false; ; {
		select {
		case l = <-w.idle:
			l.send()
			busy = true
		case <-check.C:
			if !busy {
				return
			}
			busy = false
		case <-w.ctx.Done():
			return
		}
	}
}

func (w *workers) leave() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.running--
	if w.running == 0 && w.ctx.Err() != nil {
		close(w.gone)
	}
}

func (w *workers) onStop(f func()) (unwatch func() bool) {
	return context.AfterFunc(w.ctx, f)
}

// stop ends the workers, and waits for them up to grace.
func (w *workers) stop(grace time.Duration) {
	w.mu.Lock()
	if w.ctx.Err() == nil && w.running == 0 {
		close(w.gone)
	}
	w.cancel()
	w.mu.Unlock()
	select {
	case <-w.gone:
	case <-time.After(grace):
	}
}
