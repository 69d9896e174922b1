package cache_test

import (
	"context"
	"fmt"

	"github.com/purlin/purlin/cache"
	"github.com/purlin/purlin/memredis"
)

func Example() {
	server, err := memredis.Start() // in production, your own Redis client
	if err != nil {
		panic(err)
	}
	defer server.Close()
	prices, err := cache.New[int](server.Client(), "prices", cache.Config{})
	if err != nil {
		panic(err)
	}
	defer prices.Close()

	ctx, database := context.Background(), map[string]int{"tea": 450}
	load := func(context.Context) (int, error) {
		fmt.Println("loading")
		return database["tea"], nil
	}
	fmt.Println(prices.Get(ctx, "tea", load))
	fmt.Println(prices.Get(ctx, "tea", load))

	err = prices.Update(ctx, []string{"tea"}, func(context.Context) error {
		database["tea"] = 400
		return nil
	})
	if err != nil {
		panic(err)
	}
	fmt.Println(prices.Get(ctx, "tea", load))
	// Output:
	// loading
	// 450 <nil>
	// 450 <nil>
	// loading
	// 400 <nil>
}
