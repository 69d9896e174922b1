package rediscall

import (
	"errors"
	"time"

	"github.com/purlin/purlin"
)

const probeEvery = 100 * time.Millisecond

// trip opens the line's breaker, if the block wants one, because a command got
// no answer. It comes before the command is settled, so that the caller's next
// call finds the breaker open.
func (l *line) trip(unanswered *command, cause error) {
	c := l.caller
	if c.onOutage == nil || !l.broken.CompareAndSwap(nil, &cause) {
		return
	}
	c.onOutage(c.wrap(cause))
	c.workers.spawn(func() { l.probe(unanswered.keys[0]) })
}

// probe asks for a key of this line until it gets an answer, so no user's call
// has to wait to find out.
func (l *line) probe(key string) {
	defer l.broken.Store(nil)
	call := Read("EXISTS", key)
	for l.caller.workers.sleep(probeEvery) {
		t := l.enqueue(&call)
		l.flush()
		<-t.command.done
		if !errors.Is(t.command.err, purlin.ErrUnavailable) {
			return
		}
	}
}
