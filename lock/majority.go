package lock

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/purlin/purlin"
)

const (
	// memberPatience is how long a server of a quorum may be silent before it is left out.
	memberPatience = 3 * time.Second
	// stragglerWait is how long a split majority waits for the rest to decide it.
	stragglerWait = 100 * time.Millisecond
)

// ask puts a request to every server, and returns as soon as the outcome is known. It
// is an error if no majority answers.
func (l *locker) ask(ctx context.Context, c *claim, r request) answer {
	return l.vote(ctx, c, r, false)
}

// confirm renews a claim. Only the servers that granted it can say yes, so it waits for them.
func (l *locker) confirm(ctx context.Context, c *claim) answer {
	return l.vote(ctx, c, (*server).renew, true)
}

func (l *locker) vote(ctx context.Context, c *claim, r request, patient bool) answer {
	if len(l.servers) == 1 {
		return r(l.servers[0], ctx, c, 0)
	}
	n := len(l.servers)
	answers, majority := l.scatter(ctx, c, r), n/2+1
	var sum answer
	var yes, no, failed int
	var fault error
	var stragglers <-chan time.Time
	for yes < majority && no <= n-majority && yes+no+failed < n {
		select {
		case got := <-answers:
			switch {
			case got.err != nil:
				failed, fault = failed+1, got.err
			case got.yes:
				yes, sum.fence = yes+1, max(sum.fence, got.fence)
			default:
				no, sum.ticket, sum.retry = no+1, max(sum.ticket, got.ticket), max(sum.retry, got.retry)
			}
		case <-stragglers:
			failed = n - yes - no
		case <-ctx.Done():
			return answer{err: l.ended(ctx)}
		}
		if failed > n-majority {
			return answer{err: cmp.Or(l.ended(ctx), fmt.Errorf("lock: %w: %d of %d servers failed: %w", purlin.ErrUnavailable, failed, n, fault))}
		}
		if yes+no >= majority && stragglers == nil && !patient {
			stragglers = time.After(stragglerWait)
		}
	}
	sum.yes = yes >= majority
	sum.split = !sum.yes && no <= n-majority
	return sum
}

// sequence has a slow server see an errand's requests in order. Otherwise a claim that
// was given up could block its successor, or put a waiter back in a line that it has left.
type sequence struct {
	mu   sync.Mutex
	last []chan struct{} // for each server, closed when its latest request has ended
}

// scatter sends a request to each server. They go on when ctx ends.
func (l *locker) scatter(ctx context.Context, c *claim, r request) <-chan answer {
	c.order.mu.Lock()
	defer c.order.mu.Unlock()
	answers := make(chan answer, len(l.servers))
	for i, s := range l.servers {
		before, done := c.order.last[i], make(chan struct{})
		c.order.last[i] = done
		err := s.caller.Go(ctx, func(ctx context.Context) {
			defer close(done)
			if before != nil {
				<-before
			}
			answers <- r(s, ctx, c, i)
		})
		if err != nil {
			close(done)
			answers <- answer{err: err}
		}
	}
	return answers
}
