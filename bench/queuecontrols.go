package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/purlin/purlin/delayqueue"
)

// operated is a delay queue with an operator's controls.
type operated interface {
	delayqueue.Queue
	delayqueue.Inspector
	delayqueue.BulkInspector
	delayqueue.Pauser
}

// queueControls has the rows that both kinds of queue share.
func (b *bench) queueControls(kind string, letters int, open func(name string, cfg delayqueue.Config) operated) {
	opened := func(name string) operated {
		q := open(name, delayqueue.Config{Logger: quiet})
		b.later(q.Close)
		return q
	}
	b.serial(kind+": `Pause` or `Resume`, and `Stats`", func() func(int) {
		q := opened("paused")
		return func(n int) {
			if n%2 == 0 {
				check(q.Pause(b.ctx))
			} else {
				check(q.Resume(b.ctx))
			}
			expect(must(q.Stats(b.ctx)).Paused == (n%2 == 0), "the queue did not pause or resume")
		}
	})
	b.rateAlone(kind+": dead letters listed, and retried or deleted one by one", func() side {
		q := opened("single")
		return func() float64 {
			b.kill(q, letters)
			took := seconds(func() {
				for i, letter := range must(q.DeadLetters(b.ctx, 0, letters)) {
					if i%2 == 0 {
						check(q.RetryDeadLetter(b.ctx, letter.Ref))
					} else {
						check(q.DeleteDeadLetter(b.ctx, letter.Ref))
					}
				}
			})
			b.awaitQueue(q, letters/2, 0)
			return float64(letters) / took
		}
	})
	b.rateAlone(kind+": dead letters through `RetryDeadLetters` and `DeleteDeadLetters`", func() side {
		q := opened("bulk")
		emptying := func(all func(context.Context) (int, error), ready int) float64 {
			b.kill(q, letters)
			took := seconds(func() { expect(must(all(b.ctx)) == letters, "some dead letters were missed") })
			b.awaitQueue(q, ready, 0)
			return took
		}
		return func() float64 {
			return float64(2*letters) / (emptying(q.RetryDeadLetters, letters) + emptying(q.DeleteDeadLetters, 0))
		}
	})
}

// kill makes n dead letters, of the messages that are ready and of new ones.
func (b *bench) kill(q operated, n int) {
	spread(n-must(q.Stats(b.ctx)).Ready, func(int) { must(q.Schedule(b.ctx, delayqueue.Message{Body: payload})) })
	defer b.background(func(ctx context.Context) error {
		return q.Run(ctx, func(context.Context, delayqueue.Delivery) error { return delayqueue.Permanent(errors.New("refused")) })
	})()
	b.awaitQueue(q, 0, n)
}

func (b *bench) awaitQueue(q operated, ready, dead int) {
	b.until(fmt.Sprintf("%d messages are ready and %d are dead", ready, dead), func() bool {
		stats := must(q.Stats(b.ctx))
		return stats.Ready == ready && stats.Dead == dead
	})
}
