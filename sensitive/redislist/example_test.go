package redislist_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/purlin/purlin/memredis"
	"github.com/purlin/purlin/sensitive"
	"github.com/purlin/purlin/sensitive/redislist"
)

func Example() {
	ctx := context.Background()
	server, err := memredis.Start() // or any go-redis client
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	filter, err := sensitive.New(nil, sensitive.Config{})
	if err != nil {
		log.Panic(err)
	}
	list, err := redislist.New(server.Client(), "reviews", redislist.Config{Filter: filter})
	if err != nil {
		log.Panic(err)
	}
	defer list.Close()

	if err = list.Sync(ctx); errors.Is(err, redislist.ErrNoList) {
		err = list.Replace(ctx, sensitive.Words("pear"), nil)
	}
	if err != nil {
		log.Panic(err)
	}
	go func() { _ = list.Run(ctx) }() // follows other processes' edits until Close

	if err := list.Add(ctx, sensitive.Word{Text: "plum"}); err != nil {
		log.Panic(err)
	}
	fmt.Println(filter.Mask("pear, plum and fig"))
	// Output: ****, **** and fig
}
