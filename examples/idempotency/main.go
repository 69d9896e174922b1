// Command idempotency submits one form twenty times at once, and counts the
// orders:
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
	tokens, err := idempotency.NewTokens(server.Client(), "forms", idempotency.TokenConfig{})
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
