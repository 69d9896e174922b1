package redisx

import (
	"errors"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/internal/block"
	"github.com/purlin/purlin/internal/task"
)

const (
	// maxResends is how often a command is resent after a broken connection or READONLY.
	maxResends = 3

	// resendWindow is how long a command may be resent. It is well within the life of a
	// dedup record, and so is measured by the clock and not in ticks.
	resendWindow = time.Minute
)

var resendBackoff = task.Backoff{First: 2 * time.Millisecond, Max: 100 * time.Millisecond}

// send makes round trips until each of the batch's commands is settled or unwanted.
func (b *batch) send() {
	s := b.pipeline.server
	e := s.engine
	defer e.clientIDs.release(e.clientIDs.assign(b.commands))

	pending := b.attempt(b.commands, b.number)
	for retry := 0; len(pending) > 0; retry++ {
		s.mu.Lock()
		b.releaseSlot() // what has to be resent holds up nobody else
		b.pipeline.startWorker()
		number := s.nextNumber()
		s.mu.Unlock()
		if retry > 0 && !task.Sleep(e.ctx, resendBackoff.Delay(retry-1)) {
			return
		}
		pending = b.attempt(pending, number)
	}
}

// attempt makes one round trip for the commands that are still wanted, and returns
// those to resend.
func (b *batch) attempt(commands []*command, number int64) (again []*command) {
	p := b.pipeline
	s, e := p.server, p.server.engine
	sent, wires := make([]*command, 0, len(commands)), make([]redis.Cmder, 0, len(commands))
	onPrimary := e.cluster != nil && e.cluster.Options().ReadOnly
	for _, c := range commands {
		if c.wanted() {
			sent, wires = append(sent, c), append(wires, c.encode(e.ctx, onPrimary))
		}
	}
	if len(sent) == 0 {
		return nil
	}
	var clock wire
	if i := slices.IndexFunc(sent, func(c *command) bool { return c.timed }); i >= 0 {
		clock = e.watermarks.encode(timeScript.Call([]string{sent[i].first.firstKey()}), false)
		wires = append(wires, clock)
	}
	checks := e.watermarks.checks(sent, onPrimary)
	for _, check := range checks {
		wires = append(wires, check.wire)
	}
	if began := e.now(); s.roundTrip(wires, sent[0].first.script != nil) {
		s.answered(number)
		e.leases.noteRoundTrip(e.now() - began)
	}
	var now, trip int64
	if clock.Cmd != nil {
		now = newReply(clock.Val()).Int()
	}
	if b.single {
		trip = number
	}
	unchecked := e.watermarks.compare(s, checks)

	p.waking.Add(1) // keeps another worker from starting between two callers' replies
	defer p.waking.Add(-1)
	unreachable := false
	for i, c := range sent {
		value, err := wires[i].(wire).Result()
		if unchecked != nil && isAnswer(err) && c.loggingBlock() != nil {
			err = unchecked
		}
		switch replica := s.facts.replica.Load(); {
		case replica != nil && c.first.caller != nil:
			c.fail(*replica)
		case err == nil || errors.Is(err, redis.Nil):
			c.succeed(p, value, now, trip)
		default:
			kind := classify(err)
			if unreachable = unreachable || kind >= demoted; b.recover(c, kind, err) {
				again = append(again, c)
			}
		}
	}
	if unreachable {
		s.forgetFacts() // another server may take over
	}
	return again
}

// roundTrip leaves a result in each command, and reports whether the server answered any.
func (s *server) roundTrip(wires []redis.Cmder, script bool) (answered bool) {
	e := s.engine
	var failure error
	// A lone command costs less than a pipeline of one, but has only the client's main pool.
	// A lone read stays in a pipeline, which go-redis's own client-side cache does not answer.
	if len(wires) == 1 && script && e.cluster == nil && hasRoom(s.client.PoolStats(), s.client.Options().PoolSize) {
		failure = e.rdb.Process(e.ctx, wires[0])
	} else {
		pipe := e.rdb.Pipeline()
		_ = pipe.BatchProcess(e.ctx, wires...) // only queues them
		_, failure = pipe.Exec(e.ctx)
	}
	for _, w := range wires {
		if cmd := w.(wire); failure != nil && cmd.Val() == nil && cmd.Err() == nil {
			cmd.SetErr(failure) // a hook has refused the pipeline
		}
		answered = answered || isAnswer(w.Err())
	}
	return answered
}

func hasRoom(pool *redis.PoolStats, size int) bool {
	return pool.IdleConns > 0 || int(pool.TotalConns) < size
}

// recover reports whether to resend a command that has failed. If not, it settles the
// command's requests, or queues them again.
func (b *batch) recover(c *command, kind failure, cause error) (resend bool) {
	s := b.pipeline.server
	mayHaveRun := kind == timedOut || kind == broken
	c.uncertain = c.uncertain || mayHaveRun
	switch {
	case kind == rejected, kind == noScript && c.sendSource, kind == crossSlot && (len(c.first.keys) > 0 || len(c.entries) == 1):
		c.fail(cause)
	case kind == refused:
		c.fail(s.engine.refusal(cause))
	case kind == slotMoving && s.engine.cluster == nil:
		c.fail(errors.New("this Redis is a node of a cluster: use a *redis.ClusterClient"))
	case kind == down:
		c.fail(s.trip(b, cause))
	case mayHaveRun && c.first.delivery() == AtMostOnce:
		c.fail(block.Unavailable(cause))
	case time.Since(b.began) > resendWindow:
		c.fail(errTooSlow)
	case kind == noScript:
		c.sendSource = true // EVAL cannot miss, and loads the script too
		return true
	case kind == slotMoving:
		s.expireMoving(c)
		return true
	case kind == crossSlot: // the server has become a cluster since it was inspected
		s.forgetFacts()
		s.requeue(c, false)
	case kind == timedOut && c.first.script == nil && len(c.entries) > 1 && s.overtaken(b):
		s.requeue(c, true) // the replies may be too large for one read timeout
	case kind == timedOut, kind == notSent:
		return true // the circuit breaker decides when the server is to blame
	case c.resends < maxResends:
		c.resends++
		return true
	case kind == demoted:
		c.fail(s.engine.refusal(cause))
	default:
		c.fail(s.trip(b, cause))
	}
	return false
}
