// Command idempotency submits one form twenty times at once, then sends one
// payment twenty times at once, and counts what came of them:
//
//	go run ./examples/idempotency
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/memredis"
)

func main() {
	if err := run(context.Background()); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context) error {
	server, err := memredis.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	return errors.Join(submitForm(ctx, server.Client()), retryPayment(ctx, server.Client()))
}

func submitForm(ctx context.Context, rdb redis.UniversalClient) error {
	tokens, err := idempotency.NewTokens(rdb, "forms", idempotency.TokenConfig{})
	if err != nil {
		return err
	}
	defer tokens.Close()

	const scope = "checkout:42"
	token, err := tokens.Issue(ctx, scope)
	if err != nil {
		return err
	}
	var orders, repeats atomic.Int32
	var submits sync.WaitGroup
	for range 20 {
		submits.Go(func() {
			switch err := tokens.Consume(ctx, scope, token); {
			case err == nil:
				orders.Add(1)
			case errors.Is(err, idempotency.ErrTokenUsed):
				repeats.Add(1)
			default:
				log.Print(err)
			}
		})
	}
	submits.Wait()
	fmt.Printf("orders: %d; repeats: %d\n", orders.Load(), repeats.Load())
	return nil
}

func retryPayment(ctx context.Context, rdb redis.UniversalClient) error {
	requests, err := idempotency.New(rdb, "payments", idempotency.Config{})
	if err != nil {
		return err
	}
	defer requests.Close()

	var charges, receipts atomic.Int32
	charge := func(ctx context.Context) ([]byte, error) {
		charges.Add(1)
		return []byte("receipt"), ctx.Err()
	}
	req := idempotency.Request{Scope: "user:42", Key: "order:1001", Fingerprint: "45.00"}
	var clients sync.WaitGroup
	for range 20 {
		clients.Go(func() {
			_, err := requests.Do(ctx, req, charge)
			for errors.Is(err, idempotency.ErrInProgress) {
				time.Sleep(10 * time.Millisecond)
				_, err = requests.Do(ctx, req, charge)
			}
			if err != nil {
				log.Print(err)
				return
			}
			receipts.Add(1)
		})
	}
	clients.Wait()
	fmt.Printf("charges: %d; receipts: %d\n", charges.Load(), receipts.Load())
	return nil
}
