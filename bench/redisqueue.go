package main

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/hibiken/asynq"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/delayqueue/redisqueue"
)

func benchRedisQueue(b *bench) {
	const peer, backlog = "hibiken/asynq", 4000
	open := func(name string) (*redisqueue.Queue, delayer) {
		q := must(redisqueue.New(b.client(), name, delayqueue.Config{}))
		return q, b.delayerOf(q)
	}
	queue, ours := open("bench")
	theirs := b.asynq()

	b.compare(row{work: "Redis: drain, 16 workers", peer: peer, unit: perSecond}, b.draining(ours, backlog), b.draining(theirs, backlog))
	if work := "Redis: p99 lateness"; b.wants(work) {
		p99, _ := b.lateness(theirs)
		b.report(row{work: work, peer: peer, unit: milliseconds, ours: b.ourLateness(ours), theirs: p99})
	}
	if work := "Redis: schedule"; b.wants(work) {
		var ourCount, theirCount atomic.Int64
		b.compare(row{work: work, peer: peer, unit: perSecond}, b.scheduling(ours, &ourCount), b.scheduling(theirs, &theirCount))
		expect(int64(must(queue.Stats(b.ctx)).Waiting) == ourCount.Load(), "Purlin did not store what it accepted")
		expect(must(b.server.Admin.ZCard(b.ctx, "asynq:{default}:scheduled").Result()) == theirCount.Load(), "asynq did not store what it accepted")
	}
	b.rates("Redis: schedule, look up and cancel", peer, func() (side, side) {
		q, _ := open("cancelled")
		rdb := b.client()
		client, inspector := asynq.NewClientFromRedisClient(rdb), asynq.NewInspectorFromRedisClient(rdb)
		return b.rate(callers, func(int) {
				id := must(q.Schedule(b.ctx, delayqueue.Message{Body: payload, Delay: farOff}))
				must(q.Lookup(b.ctx, id))
				check(q.Cancel(b.ctx, id))
			}), b.rate(callers, func(int) {
				task := must(client.EnqueueContext(b.ctx, asynq.NewTask("cancel", payload), asynq.ProcessIn(farOff)))
				must(inspector.GetTaskInfo(task.Queue, task.ID))
				check(inspector.DeleteTask(task.Queue, task.ID))
			})
	})
	b.queueControls("Redis", delayqueue.MaxPage, func(name string, cfg delayqueue.Config) operated { return must(redisqueue.New(b.client(), name, cfg)) })

	if !b.wants("Redis, a million pending") {
		return
	}
	const hundredth = "itself at 10,000"
	smallQueue, small := open("small")
	largeQueue, large := open("large")
	memory := row{work: "Redis, a million pending: memory for a message", peer: hundredth, unit: bytesEach}
	memory.theirs = b.redisBytes(func() { small.fill(few, farOff) }) / few
	memory.ours = b.redisBytes(func() { large.fill(million, farOff) }) / million
	b.report(memory)
	small.fill(few, farOff)
	b.compare(row{work: "Redis, a million pending: drain", peer: hundredth, unit: perSecond}, b.draining(large, backlog), b.draining(small, backlog))
	b.compare(row{work: "Redis, a million pending: schedule", peer: hundredth, unit: perSecond}, b.churning(largeQueue), b.churning(smallQueue))
}

// churning is scheduling that takes its messages back, so that the queue keeps its size.
func (b *bench) churning(q delayqueue.Queue) side {
	ids := numbered("order:", 2000)
	return func() float64 {
		defer spread(len(ids), func(i int) { check(q.Cancel(b.ctx, ids[i])) })
		return float64(len(ids)) / seconds(func() {
			spread(len(ids), func(i int) { must(q.Schedule(b.ctx, delayqueue.Message{ID: ids[i], Body: payload, Delay: farOff})) })
		})
	}
}

// asynq looks for delayed tasks every 5 s, its default: looking more often makes
// them early, since it keeps due times in whole seconds.
func (b *bench) asynq() delayer {
	rdb := b.client()
	client := asynq.NewClientFromRedisClient(rdb)
	return delayer{
		schedule: func(body []byte, delay time.Duration) {
			must(client.EnqueueContext(b.ctx, asynq.NewTask("cancel", body), asynq.ProcessIn(delay)))
		},
		consume: func(handle func([]byte)) func() {
			server := asynq.NewServerFromRedisClient(rdb,
				asynq.Config{Concurrency: queueWorkers, TaskCheckInterval: 10 * time.Millisecond, LogLevel: asynq.FatalLevel})
			check(server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
				handle(task.Payload())
				return nil
			})))
			return server.Shutdown
		},
	}
}
