package pages_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/purlin/purlin/cache"
	"github.com/purlin/purlin/cache/pages"
	"github.com/purlin/purlin/memredis"
)

func Example() {
	server, err := memredis.Start() // in production, your own Redis client
	if err != nil {
		panic(err)
	}
	defer server.Close()
	store, err := cache.New[pages.Page](server.Client(), "pages", cache.Config{})
	if err != nil {
		panic(err)
	}
	defer store.Close()
	cached, err := pages.Middleware(store, pages.Config{})
	if err != nil {
		panic(err)
	}
	list := cached(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Println("rendering")
		fmt.Fprint(w, "tea, coffee")
	}))

	for range 2 {
		w := httptest.NewRecorder()
		list.ServeHTTP(w, httptest.NewRequestWithContext(context.Background(), http.MethodGet, "/products", nil))
		fmt.Println(w.Body)
	}
	// Output:
	// rendering
	// tea, coffee
	// tea, coffee
}
