package delayqueue_test

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/delayqueue/redisqueue"
	"github.com/purlin/purlin/memredis"
)

func Example() {
	server, err := memredis.Start() // in production, your own Redis, or rabbitqueue
	if err != nil {
		panic(err)
	}
	defer server.Close()
	queue, err := redisqueue.New(server.Client(), "unpaid-orders", delayqueue.Config{
		Retries: []time.Duration{10 * time.Millisecond},
	})
	if err != nil {
		panic(err)
	}
	defer queue.Close()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	for _, order := range []string{"1001", "1002"} {
		if _, err := queue.Schedule(ctx, delayqueue.Message{ID: order, Delay: 50 * time.Millisecond}); err != nil {
			panic(err)
		}
	}
	if err := queue.Cancel(ctx, "1001"); err != nil { // it has been paid
		panic(err)
	}

	err = queue.Run(ctx, func(_ context.Context, d delayqueue.Delivery) error {
		fmt.Printf("cancelling order %s, attempt %d\n", d.ID, d.Attempt)
		if d.Attempt == 1 {
			return errors.New("the database is busy")
		}
		stop()
		return nil
	})
	if err != nil {
		panic(err)
	}
	// Output:
	// cancelling order 1002, attempt 1
	// cancelling order 1002, attempt 2
}
