package main

import (
	"context"
	"errors"
	"time"

	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/ratelimit"
)

func benchLimiterControls(b *bench) {
	rule := ratelimit.FixedWindow(100, time.Hour)
	local := must(ratelimit.NewLocal("bench", ratelimit.Config{Rules: []ratelimit.Rule{rule}}))
	b.limiterControls("", b.newLimiter(b.client(), rule))
	b.limiterControls("`Local`: ", local)
	b.serial("`Local`: `Take`, `Refund` and `Peek`", func() func(int) {
		request := ratelimit.Request{Key: "refunded", N: 2}
		return func(int) {
			expect(must(local.Take(b.ctx, request)).Remaining == 98, "the cost was not taken")
			check(local.Refund(b.ctx, request))
			expect(must(local.Peek(b.ctx, request.Key)).Remaining == 100, "the cost was not refunded")
		}
	})
}

type bannable interface {
	ratelimit.Limiter
	Ban(ctx context.Context, key string, d time.Duration) error
	Bans(ctx context.Context, n int) ([]ratelimit.Ban, error)
	Unban(ctx context.Context, key string) error
	Reset(ctx context.Context, key string) error
}

func (b *bench) limiterControls(prefix string, l bannable) {
	b.serial(prefix+"`Ban`, `Bans`, `Unban`, `Reset` and `Allow`, beside 10,000 bans", func() func(int) {
		others := numbered("banned:", 10_000)
		spread(len(others), func(i int) { check(l.Ban(b.ctx, others[i], time.Hour)) })
		return func(int) {
			check(l.Ban(b.ctx, "key", 2*time.Hour))
			expect(must(l.Bans(b.ctx, 10))[0].Key == "key", "the longest ban is not listed first")
			check(l.Unban(b.ctx, "key"))
			check(l.Reset(b.ctx, "key"))
			res := must(l.Allow(b.ctx, "key"))
			expect(res.Allowed && res.Remaining == res.Limit-1, "a key that was unbanned and reset got %+v", res)
		}
	})
}

func benchRequestControls(b *bench) {
	b.serial("an unknown outcome, `MarkDone`, `State` and `Forget`", func() func(int) {
		requests := must(idempotency.New(b.client(), "bench", idempotency.Config{Logger: quiet}))
		b.later(requests.Close)
		return func(int) {
			_, err := requests.Do(b.ctx, idempotency.Request{Scope: "user", Key: "key"}, func(context.Context) ([]byte, error) { return nil, context.Canceled })
			expect(errors.Is(err, context.Canceled), "a forgotten key gave %v", err)
			check(requests.MarkDone(b.ctx, "user", "key"))
			expect(must(requests.State(b.ctx, "user", "key")) == idempotency.Done, "the key was not marked")
			check(requests.Forget(b.ctx, "user", "key"))
		}
	})
}
