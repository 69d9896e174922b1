// Unpaid places two orders and pays for one. The other cancels itself.
//
//	go run ./examples/delayqueue/unpaid
//	go run ./examples/delayqueue/unpaid -amqp amqp://guest:guest@localhost/
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"sync"
	"time"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/delayqueue/rabbitqueue"
	"github.com/purlin/purlin/delayqueue/redisqueue"
	"github.com/purlin/purlin/memredis"
)

func main() {
	amqp := flag.String("amqp", "", "a RabbitMQ URL (default: an embedded Redis)")
	payWithin := flag.Duration("pay-within", 2*time.Second, "how long a buyer has to pay")
	flag.Parse()
	if err := run(*amqp, *payWithin); err != nil {
		log.Fatal(err)
	}
}

func run(amqp string, payWithin time.Duration) (err error) {
	var queue delayqueue.Queue
	if amqp != "" {
		queue, err = rabbitqueue.New(rabbitqueue.Broker{URLs: []string{amqp}}, "example-unpaid", delayqueue.Config{})
	} else {
		var server *memredis.Server
		if server, err = memredis.Start(); err != nil {
			return err
		}
		defer server.Close()
		queue, err = redisqueue.New(server.Client(), "example-unpaid", delayqueue.Config{})
	}
	if err != nil {
		return err
	}
	defer queue.Close()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	shop := &shop{queue: queue, payWithin: payWithin}
	if err := errors.Join(shop.place(ctx, "1001"), shop.place(ctx, "1002")); err != nil {
		return err
	}
	shop.pay(ctx, "1001")
	return queue.Run(ctx, func(_ context.Context, d delayqueue.Delivery) error {
		if shop.settle(d.ID, "cancelled") {
			stop() // a real service runs until it is told to stop
		}
		return nil
	})
}

type shop struct {
	queue     delayqueue.Queue
	payWithin time.Duration
	orders    sync.Map // id to status, in place of a table
}

// place schedules first: a message for an order that was never stored is
// harmless, while an order with no message would hold its stock for ever.
func (s *shop) place(ctx context.Context, id string) error {
	if _, err := s.queue.Schedule(ctx, delayqueue.Message{ID: id, Delay: s.payWithin}); err != nil {
		return err
	}
	s.orders.Store(id, "unpaid")
	fmt.Println("order", id, "placed")
	return nil
}

func (s *shop) pay(ctx context.Context, id string) {
	if s.settle(id, "paid") {
		// This only saves a delivery. Whether it fails, is unsupported or comes
		// too late, settle keeps a paid order from being cancelled.
		_ = s.queue.Cancel(ctx, id)
	}
}

// settle lets only the first of paying and cancelling win. In SQL it is
//
//	UPDATE orders SET status = ? WHERE id = ? AND status = 'unpaid'
func (s *shop) settle(id, status string) bool {
	won := s.orders.CompareAndSwap(id, "unpaid", status)
	if won {
		fmt.Println("order", id, status)
	}
	return won
}
