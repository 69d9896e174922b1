package web

import (
	"context"
	"net/http"
	"net/url"

	"github.com/purlin/purlin/cache"
	"github.com/purlin/purlin/cache/pages"
)

// SharedCopy answers with a page that is cached for everyone, for five seconds.
//
// The handler sees nothing of the request but its path. So it cannot make a page that
// is anyone's own, and no client can get past the cache by varying a query or a Host.
func SharedCopy(store cache.Store[pages.Page], h Handler) (http.Handler, error) {
	cached, err := pages.Middleware(store, pages.Config{})
	if err != nil {
		return nil, err
	}
	page := cached(Handler(func(w http.ResponseWriter, r *http.Request) error {
		w.Header().Set("Cache-Control", "max-age=0, s-maxage=5")
		w.Header().Add("Vary", "Cookie")
		err := h(w, r)
		if err != nil {
			w.Header().Set("Cache-Control", "no-store")
		}
		return err
	}))
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ctx, cancel := context.WithTimeout(context.Background(), RequestTimeout) // r's may hold a session
		defer cancel()
		stranger := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: r.URL.Path}, Header: http.Header{}, Pattern: r.Pattern}
		page.ServeHTTP(w, stranger.WithContext(ctx))
	}), nil
}
