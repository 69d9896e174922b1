package lock_test

import (
	"context"
	"fmt"

	"github.com/purlin/purlin/lock"
	"github.com/purlin/purlin/memredis"
)

func Example() {
	ctx := context.Background()
	redis, err := memredis.Start()
	if err != nil {
		panic(err)
	}
	defer redis.Close()
	locks, err := lock.New(redis.Client(), "shop", lock.Config{})
	if err != nil {
		panic(err)
	}
	defer locks.Close()

	err = lock.Do(ctx, locks, "invoice:42", func(ctx context.Context, outer lock.Lease) error {
		_, err := locks.TryLock(ctx, "invoice:42")
		fmt.Println(err)
		return lock.Do(ctx, locks, "invoice:42", func(_ context.Context, inner lock.Lease) error {
			fmt.Println("a nested Do shares the lease:", inner.Fence() == outer.Fence())
			return nil
		})
	})
	if err != nil {
		panic(err)
	}
	// Output:
	// lock: held by another
	// a nested Do shares the lease: true
}
