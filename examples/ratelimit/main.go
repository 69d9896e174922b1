// Command ratelimit sends a burst of requests at a limited handler, and prints what
// a client would see:
//
//	go run ./examples/ratelimit
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/purlin/purlin/memredis"
	"github.com/purlin/purlin/ratelimit"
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
	limiter, err := ratelimit.New(server.Client(), "api", ratelimit.Config{
		Rules:  []ratelimit.Rule{ratelimit.SlidingWindow(5, time.Second).Named("burst")},
		BanFor: 5 * time.Second,
	})
	if err != nil {
		return err
	}
	defer limiter.Close()
	limit, err := ratelimit.Middleware(limiter, ratelimit.MiddlewareConfig{})
	if err != nil {
		return err
	}
	api := limit(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "hello") }))

	get := func() {
		w := httptest.NewRecorder()
		api.ServeHTTP(w, httptest.NewRequestWithContext(ctx, http.MethodGet, "/", nil))
		fmt.Printf("%d  RateLimit: %s  %s", w.Code, w.Header().Get("RateLimit"), w.Body)
	}
	for range 7 {
		get()
	}
	fmt.Println("five seconds later")
	server.Advance(5 * time.Second)
	get()
	return nil
}
