// Command bloom builds a filter of a million ids, and counts how many requests for
// other ids would still reach the database:
//
//	go run ./examples/bloom
package main

import (
	"context"
	"fmt"
	"log"
	"strconv"

	"github.com/purlin/purlin/bloom"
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
	const products, requests = 1_000_000, 20_000
	filter, err := bloom.New(server.Client(), "products", bloom.Config{Capacity: products})
	if err != nil {
		return err
	}
	defer filter.Close()
	err = filter.Build(ctx, func(yield func(string, error) bool) {
		for id := range products {
			if !yield(strconv.Itoa(id), nil) {
				return
			}
		}
	})
	if err != nil {
		return err
	}

	unknown := make([]string, requests)
	for i := range unknown {
		unknown[i] = strconv.Itoa(products + i)
	}
	answers, err := filter.MayContainMany(ctx, unknown)
	if err != nil {
		return err
	}
	through := 0
	for _, maybe := range answers {
		if maybe {
			through++
		}
	}
	stats, err := filter.Stats(ctx)
	if err != nil {
		return err
	}
	fmt.Printf("about %d ids in %d KiB, for a rate of %.2f%%\n", stats.Keys, stats.Bits/8/1024, 100*stats.FalsePositiveRate)
	fmt.Printf("%d of %d requests for unknown ids get through\n", through, requests)
	return nil
}
