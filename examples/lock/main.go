// Command lock has four instances add to one balance, each reading it and then writing it:
//
//	go run ./examples/lock
package main

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/purlin/purlin/lock"
	"github.com/purlin/purlin/memredis"
)

func main() {
	redis, err := memredis.Start()
	if err != nil {
		panic(err)
	}
	defer redis.Close()

	var balance atomic.Int64
	instances, ctx := errgroup.WithContext(context.Background())
	for instance := range 4 {
		locks, err := lock.New(redis.Client(), "bank", lock.Config{})
		if err != nil {
			panic(err)
		}
		defer locks.Close()
		deposit := func(ctx context.Context, lease lock.Lease) error {
			read := balance.Load()
			time.Sleep(10 * time.Millisecond) // without the lock, another would write meanwhile
			if err := context.Cause(ctx); err != nil {
				return err // the lock may be another's by now
			}
			balance.Store(read + 1)
			fmt.Printf("instance %d wrote %2d with fence %d\n", instance, read+1, lease.Fence())
			return nil
		}
		for range 3 {
			instances.Go(func() error { return lock.Do(ctx, locks, "account:7", deposit) })
		}
	}
	if err := instances.Wait(); err != nil {
		panic(err)
	}
	fmt.Println("balance after 12 deposits:", balance.Load())
}
