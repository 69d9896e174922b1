package bloom_test

import (
	"context"
	"fmt"

	"github.com/purlin/purlin/bloom"
	"github.com/purlin/purlin/memredis"
)

func Example() {
	server, err := memredis.Start() // in production, your own Redis client
	if err != nil {
		panic(err)
	}
	defer server.Close()
	filter, err := bloom.New(server.Client(), "products", bloom.Config{Capacity: 100_000})
	if err != nil {
		panic(err)
	}
	defer filter.Close()
	ctx := context.Background()
	fmt.Println(filter.MayContain(ctx, "p-9"))

	// In a service, this ranges over the rows of a query.
	ids := func(yield func(string, error) bool) {
		_ = yield("p-1", nil) && yield("p-2", nil)
	}
	if err := filter.Build(ctx, ids); err != nil {
		panic(err)
	}
	fmt.Println(filter.MayContain(ctx, "p-2"))
	fmt.Println(filter.MayContain(ctx, "p-9"))
	// Output:
	// true bloom: the filter is not built
	// true <nil>
	// false <nil>
}
