package main

import (
	"cmp"
	"os"
	"sync"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/delayqueue/rabbitqueue"
	"github.com/purlin/purlin/internal/test/testserver"
)

func benchRabbitQueue(b *bench) {
	const lateness, schedule, grown = "RabbitMQ: p99 lateness", "RabbitMQ: confirmed schedule", "RabbitMQ, a million pending"
	url := sync.OnceValue(func() string {
		broker := must(testserver.StartRabbit(cmp.Or(os.Getenv("PURLIN_RABBITMQ_SERVER"), testserver.DebianRabbit)))
		b.later(func() error { broker.Stop(); return nil })
		return broker.URL
	})
	open := func(name string, cfg delayqueue.Config) operated {
		return must(rabbitqueue.New(rabbitqueue.Broker{URLs: []string{url()}, Redis: b.client()}, name, cfg))
	}
	b.queueControls("RabbitMQ", 10, open)
	b.rateAlone("RabbitMQ: cancel", func() side { return b.cancelling(open("cancelled", delayqueue.Config{})) })

	if !b.wants(lateness) && !b.wants(schedule) && !b.wants(grown) {
		return
	}
	ours := b.delayerOf(must(rabbitqueue.New(rabbitqueue.Broker{URLs: []string{url()}}, "bench", delayqueue.Config{})))
	ours.schedule(payload, farOff) // declares the cascade

	if b.wants(lateness) {
		b.report(row{work: lateness, unit: milliseconds, ours: b.ourLateness(ours)})
	}
	// All names share the cascade, so the two sizes cannot take turns.
	var pending atomic.Int64
	measure := func(size int64) (drained, scheduled float64) {
		ours.fill(int(size-pending.Swap(size)), farOff)
		return b.alone(b.draining(ours, 2000)), b.alone(b.scheduling(ours, &pending))
	}
	const hundredth = "itself at 10,000"
	drain := row{work: grown + ": drain", peer: hundredth, unit: perSecond}
	more := row{work: grown + ": schedule", peer: hundredth, unit: perSecond}
	if b.wants(grown) {
		drain.theirs, more.theirs = measure(few)
	}
	b.compare(row{work: schedule, peer: "amqp091, one quorum queue", unit: perSecond},
		b.scheduling(ours, &pending), b.barePublishing(url()))
	if b.wants(grown) {
		drain.ours, more.ours = measure(million)
		b.report(drain)
		b.report(more)
	}
}

// cancelling gives the messages cancelled in a second, none of which may then be delivered.
func (b *bench) cancelling(q operated) side {
	d, ids := b.delayerOf(q), make([]string, 500)
	return func() float64 {
		spread(len(ids), func(i int) { ids[i] = must(q.Schedule(b.ctx, delayqueue.Message{Body: payload})) })
		took := seconds(func() { spread(len(ids), func(i int) { check(q.Cancel(b.ctx, ids[i])) }) })
		var handled atomic.Int64
		stop := d.consume(func([]byte) { handled.Add(1) })
		b.awaitQueue(q, 0, 0)
		stop()
		expect(handled.Load() == 0, "%d cancelled messages were delivered", handled.Load())
		return float64(len(ids)) / took
	}
}

func (b *bench) barePublishing(url string) side {
	conn := must(amqp.Dial(url))
	b.later(conn.Close)
	ch := must(conn.Channel())
	must(ch.QueueDeclare("bare", true, false, false, false, amqp.Table{"x-queue-type": "quorum"}))
	check(ch.Confirm(false))
	return b.rate(callers, func(int) {
		confirm := must(ch.PublishWithDeferredConfirmWithContext(b.ctx, "", "bare", true, false,
			amqp.Publishing{DeliveryMode: amqp.Persistent, Body: payload}))
		expect(must(confirm.WaitContext(b.ctx)), "the broker refused a message")
	})
}
