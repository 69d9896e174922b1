package main

import (
	"errors"
	"net/http"
	"time"

	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/ratelimit"
)

// guards are the middleware that belongs to no feature.
type guards struct {
	requests, writes, passwords web.Middleware // rate limits
	tries                       web.Middleware // at buying in a sale
	once                        web.Middleware // Idempotency-Key
}

func (s *shop) wireGuards() (g guards, err error) {
	// A limit counts by user if one has been recognized before it, and else by address.
	limit := func(name string, rule ratelimit.Rule, refuse func(http.ResponseWriter, *http.Request, error)) web.Middleware {
		limiter, newErr := ratelimit.New(s.rdb, name, ratelimit.Config{Rules: []ratelimit.Rule{rule.Named(name)}})
		if err = errors.Join(err, newErr); err != nil {
			return nil
		}
		s.own(limiter)
		var middleware web.Middleware
		middleware, err = ratelimit.Middleware(limiter, ratelimit.MiddlewareConfig{Request: byUser, OnError: refuse})
		return middleware
	}
	// The first two are far above what a person does, double clicks included.
	g.requests = limit("shop-requests", ratelimit.TokenBucket(20, time.Second, 200), web.Fail)
	g.writes = limit("shop-writes", ratelimit.TokenBucket(1, time.Second, 60), web.Fail)
	g.passwords = limit("shop-passwords", ratelimit.TokenBucket(1, time.Minute, 5), web.Fail)
	g.tries = limit("shop-tries", ratelimit.FixedWindow(1, 5*time.Second), s.sales.RefuseTry)
	if err != nil {
		return g, err
	}

	// Every write is safe to repeat, so one that a crash cut short may run again.
	requests, err := idempotency.New(s.rdb, "shop", idempotency.Config{Timeout: web.RequestTimeout, RetryUnknown: true})
	if err != nil {
		return g, err
	}
	s.own(requests)
	g.once, err = web.Once(requests)
	return g, err
}

func byUser(r *http.Request) (req ratelimit.Request) {
	if user := web.User(r); user != "" {
		req.Key = "user:" + user
	}
	return req
}
