package rediscall

import (
	"errors"
	"runtime"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/worker"
)

const (
	maxResends = 3   // after lost replies; a moving slot is tried until patience runs out
	maxYields  = 256 // tens of microseconds, if nothing else is ready to run
	maxBackOff = 100 * time.Millisecond
)

// send takes the line's next batch and sees it through.
func (l *line) send() {
	l.gather()
	b := l.take()
	if b == nil {
		return
	}
	c := l.caller
	if c.cluster != nil && l == c.front {
		l.route(b)
		return
	}
	defer l.end(b)
	defer c.senders.put(c.senders.stamp(b.commands))

	pending := l.attempt(b.commands, b.callers)
	// What has to be resent holds up nobody else.
	l.release(b)
	for wait := time.Duration(0); len(pending) > 0; wait = min(4*wait+time.Millisecond, maxBackOff) {
		if !worker.Sleep(c.workers.ctx, wait) {
			l.fail(b, purlin.ErrClosed)
			return
		}
		pending = l.attempt(pending, nil)
	}
}

// gather lets the callers of the batch that was just answered run first, as they
// are likely to call again. Otherwise the quickest of them would get a round trip
// to itself, and the rest would wait for it. A lone caller is not held up.
func (l *line) gather() {
	callers := l.waking.Load()
	for range maxYields {
		if callers == nil || callers.Load() == 0 {
			return
		}
		runtime.Gosched()
	}
	l.waking.CompareAndSwap(callers, nil)
}

// attempt makes one round trip for the commands that are still wanted. It
// returns those to resend.
func (l *line) attempt(commands []*command, callers *atomic.Int32) (again []*command) {
	c, began := l.caller, time.Now()
	ctx := c.workers.ctx
	sent := make([]*command, 0, len(commands))
	wires := make([]redis.Cmder, 0, len(commands))
	for _, cmd := range commands {
		if cmd.wanted() {
			sent, wires = append(sent, cmd), append(wires, cmd.encode(ctx))
		}
	}
	var whole error
	if len(sent) == 1 && sent[0].script != nil && c.cluster == nil { // cheaper than a pipeline of one
		whole = c.rdb.Process(ctx, wires[0])
	} else {
		pipe := c.rdb.Pipeline()
		_ = pipe.BatchProcess(ctx, wires...) // only queues them
		_, whole = pipe.Exec(ctx)
	}

	if _, refused := errors.AsType[redis.Error](whole); whole != nil && !refused {
		l.noteSilence(began, sent[0], whole)
	} else if len(sent) > 0 {
		l.noteAnswer()
	}

	l.waking.Store(callers)
	troubled := false
	for i, cmd := range sent {
		value, err := wires[i].(wire).Result()
		if value == nil && err == nil {
			err = whole // a hook has refused the pipeline
		}
		if err == nil || errors.Is(err, redis.Nil) {
			cmd.settle(value, nil)
			continue
		}
		kind := classify(err)
		troubled = troubled || kind == lost || kind == down || kind == demoted
		if l.resend(cmd, kind, err) {
			again = append(again, cmd)
		}
	}
	if troubled && c.cluster != nil {
		c.cluster.ReloadState(ctx) // a replica may have taken over
	}
	return again
}

// resend prepares a failed command to be sent again, or settles it.
func (l *line) resend(cmd *command, kind failure, err error) bool {
	cmd.moving.Store(kind == slotMoving)
	switch {
	case kind == noScript && !cmd.sendSource:
		cmd.sendSource = true // EVAL cannot miss, and loads the script too
		return true
	case kind == slotMoving && l.caller.cluster != nil:
		return true
	case kind == slotMoving:
		cmd.settle(nil, errors.New("this Redis is a node of a cluster: use a *redis.ClusterClient"))
	case kind == rejected:
		cmd.settle(nil, err)
	case cmd.resends < maxResends && (kind == demoted || kind == lost && cmd.replay() != NeverResent):
		cmd.resends++
		return true
	default:
		l.giveUp(cmd, err)
	}
	return false
}

func (l *line) giveUp(cmd *command, cause error) {
	if l.caller.workers.ctx.Err() != nil {
		cmd.settle(nil, purlin.ErrClosed)
		return
	}
	err := errs.Unavailable(cause)
	if _, refused := errors.AsType[redis.Error](cause); refused {
		l.noteRefusal(err)
	} else if !cmd.settled.Load() {
		l.trip(cmd, err)
	}
	cmd.settle(nil, err)
}
