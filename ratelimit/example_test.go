package ratelimit_test

import (
	"context"
	"fmt"
	"time"

	"github.com/purlin/purlin/memredis"
	"github.com/purlin/purlin/ratelimit"
)

// Two tries a minute, and then ten minutes locked out.
func Example() {
	server, err := memredis.Start() // in production, your own Redis client
	if err != nil {
		panic(err)
	}
	defer server.Close()

	limiter, err := ratelimit.New(server.Client(), "sign-in", ratelimit.Config{
		Rules:  []ratelimit.Rule{ratelimit.SlidingWindow(2, time.Minute)},
		BanFor: 10 * time.Minute,
	})
	if err != nil {
		panic(err)
	}
	defer limiter.Close()

	for range 3 {
		res, err := limiter.Allow(context.Background(), "user:42")
		if err != nil {
			panic(err)
		}
		fmt.Println(res.Allowed, res.Remaining, res.RetryAfter)
	}
	// Output:
	// true 1 0s
	// true 0 0s
	// false 0 10m0s
}
