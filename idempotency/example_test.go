package idempotency_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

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

func ExampleRequests() {
	server, err := memredis.Start()
	if err != nil {
		panic(err)
	}
	defer server.Close()
	requests, err := idempotency.New(server.Client(), "payments", idempotency.Config{})
	if err != nil {
		panic(err)
	}
	defer requests.Close()

	req := idempotency.Request{Scope: "user:42", Key: "order:1001", Fingerprint: "45.00 CNY"}
	for range 2 { // a message that is delivered twice
		result, err := requests.Do(context.Background(), req, func(context.Context) ([]byte, error) {
			fmt.Println("charging the card")
			return []byte("receipt 7"), nil
		})
		fmt.Println(string(result.Value), result.Replayed, err)
	}
	// Output:
	// charging the card
	// receipt 7 false <nil>
	// receipt 7 true <nil>
}

func ExampleMiddleware() {
	server, err := memredis.Start()
	if err != nil {
		panic(err)
	}
	defer server.Close()
	requests, err := idempotency.New(server.Client(), "api", idempotency.Config{})
	if err != nil {
		panic(err)
	}
	defer requests.Close()

	once, err := idempotency.Middleware(requests, idempotency.MiddlewareConfig{
		Scope: func(*http.Request) string { return "user:42" }, // from the session
	})
	if err != nil {
		panic(err)
	}
	orders := 0
	api := once(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		orders++
		w.WriteHeader(http.StatusCreated)
		fmt.Fprint(w, "order ", orders)
	}))

	for range 2 {
		w, r := httptest.NewRecorder(), httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/orders", nil)
		r.Header.Set("Idempotency-Key", "8e03978e")
		api.ServeHTTP(w, r)
		fmt.Printf("%d %s %q\n", w.Code, w.Body, w.Header().Get("Idempotent-Replayed"))
	}
	// Output:
	// 201 order 1 ""
	// 201 order 1 "true"
}
