package main

import (
	"context"

	"github.com/purlin/purlin/authcode"
	"github.com/purlin/purlin/cache"
	"github.com/purlin/purlin/captcha"
	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/lock"
)

// benchMemory gives the sizes that the blocks' own suites do not.
func benchMemory(b *bench) {
	rdb, ids := b.client(), numbered("user", 5000)
	each := func(work string, block interface{ Close() error }, store func(id string)) {
		b.later(block.Close)
		if b.wants(work) {
			used := b.redisBytes(func() { spread(len(ids), func(i int) { store(ids[i]) }) })
			b.report(row{work: work, unit: bytesEach, ours: used / float64(len(ids))})
		}
	}

	auth := must(jwtauth.New(rdb, "bench", jwtauth.Config{Issuer: issuer, Audience: audience, Keys: []jwtauth.Key{must(jwtauth.GenerateKey())}}))
	each("a user with one session", auth, func(id string) { must(auth.Login(b.ctx, jwtauth.Identity{Subject: id, Device: "Firefox on Linux"})) })

	nowhere := authcode.SenderFunc(func(context.Context, authcode.Message) error { return nil })
	codes := must(authcode.New(rdb, "bench", authcode.Config{Secret: make([]byte, 32), Sender: nowhere}))
	each("a recipient with one code, and its client", codes, func(id string) {
		check(codes.Send(b.ctx, authcode.Request{To: id + "@example.com", Purpose: "sign-in", Client: id}))
	})

	captchas := must(captcha.New(rdb, "bench", captcha.Config{}))
	each("a captcha", captchas, func(id string) { must(captchas.Issue(b.ctx, id)) })

	tokens := must(idempotency.NewTokens(rdb, "bench", idempotency.TokenConfig{}))
	each("a one-time token", tokens, func(id string) { must(tokens.Issue(b.ctx, id)) })

	requests := must(idempotency.New(rdb, "bench", idempotency.Config{}))
	each("an idempotency key with a 67-byte result", requests, func(id string) {
		must(requests.Do(b.ctx, idempotency.Request{Scope: id, Key: id}, func(context.Context) ([]byte, error) { return payload, nil }))
	})

	locks := must(lock.New(rdb, "bench", lock.Config{}))
	each("a lock that is held", locks, func(id string) { must(locks.TryLock(b.ctx, id)) })

	products := must(cache.New[product](rdb, "bench", cache.Config{}))
	each("a cache entry of 85 bytes", products, func(id string) {
		must(products.Get(b.ctx, id, func(context.Context) (product, error) { return newProduct(1000), nil }))
	})
}
