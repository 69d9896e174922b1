// Command pages asks for a slow page several times, with and without a cookie,
// and prints which requests the cache answers:
//
//	go run ./examples/pages
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"time"

	"github.com/purlin/purlin/cache"
	"github.com/purlin/purlin/cache/pages"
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
	store, err := cache.New[pages.Page](server.Client(), "pages", cache.Config{TTL: time.Minute})
	if err != nil {
		return err
	}
	defer store.Close()
	cached, err := pages.Middleware(store, pages.Config{})
	if err != nil {
		return err
	}
	list := cached(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(200 * time.Millisecond)
		fmt.Fprint(w, "tea, coffee")
	}))

	get := func(who string, header http.Header) {
		r, w := httptest.NewRequestWithContext(ctx, http.MethodGet, "/products", nil), httptest.NewRecorder()
		r.Header = header
		began := time.Now()
		list.ServeHTTP(w, r)
		fmt.Printf("%-20s %3d ms  cached: %t\n", who, time.Since(began).Milliseconds(), w.Header().Get("Age") != "")
	}
	get("first visitor", http.Header{})
	get("second visitor", http.Header{})
	get("signed-in visitor", http.Header{"Cookie": {"session=abc"}})
	if err := store.Invalidate(ctx, pages.Key("example.com", "/products", "")); err != nil {
		return err
	}
	get("after a change", http.Header{})
	return nil
}
