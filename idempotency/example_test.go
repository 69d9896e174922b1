package idempotency_test

import (
	"context"
	"fmt"

	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/memredis"
)

func ExampleTokens() {
	server, err := memredis.Start() // in production, your own Redis client
	if err != nil {
		panic(err)
	}
	defer server.Close()
	tokens, err := idempotency.NewTokens(server.Client(), "forms", idempotency.TokenConfig{})
	if err != nil {
		panic(err)
	}
	defer tokens.Close()
	ctx := context.Background()

	// When the form is shown:
	token, err := tokens.Issue(ctx, "user:42:checkout")
	if err != nil {
		panic(err)
	}
	// When it is submitted, with a double click:
	fmt.Println(tokens.Consume(ctx, "user:42:checkout", token))
	fmt.Println(tokens.Consume(ctx, "user:42:checkout", token))
	// Output:
	// <nil>
	// idempotency: the token has been used
}
