package ratelimit_test

import (
	"context"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/test/testserver"
	"github.com/purlin/purlin/ratelimit"
)

func TestMain(m *testing.M) { testserver.Main(m) }

// limiter is all that both limiters offer.
type limiter interface {
	ratelimit.Limiter
	Peek(ctx context.Context, key string, rules ...ratelimit.Rule) (ratelimit.Result, error)
	Refund(ctx context.Context, req ratelimit.Request) error
	Ban(ctx context.Context, key string, d time.Duration) error
	Unban(ctx context.Context, key string) error
	Reset(ctx context.Context, key string) error
	Bans(ctx context.Context, n int) ([]ratelimit.Ban, error)
}

// world is a back end for the suite.
type world struct {
	// open returns a limiter. On Redis, each is another process's.
	open    func(ratelimit.Config) limiter
	advance func(time.Duration)
}

func eachLimiter(t *testing.T, test func(*testing.T, world)) {
	t.Helper()
	t.Run("local", func(t *testing.T) { locally(t, test) })
	testserver.EachRedis(t, func(t *testing.T, r *testserver.Redis) { test(t, onRedis(t, r)) })
}

func locally(t *testing.T, test func(*testing.T, world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		var shared *ratelimit.Local
		test(t, world{advance: time.Sleep, open: func(cfg ratelimit.Config) limiter {
			if shared == nil {
				var err error
				shared, err = ratelimit.NewLocal("test", cfg)
				require.NoError(t, err)
			}
			return shared
		}})
	})
}

func onRedis(t *testing.T, r *testserver.Redis) world {
	t.Helper()
	return world{advance: r.Advance, open: func(cfg ratelimit.Config) limiter {
		cfg.OnOutage = ratelimit.FailClosed
		return newRedis(t, r.Client(), cfg)
	}}
}

func rules(rules ...ratelimit.Rule) []ratelimit.Rule { return rules }

func eachKind(t *testing.T, limit int, period time.Duration, test func(*testing.T, world, ratelimit.Rule)) {
	t.Helper()
	for name, rule := range map[string]ratelimit.Rule{
		"bucket":  ratelimit.TokenBucket(1, period, limit),
		"sliding": ratelimit.SlidingWindow(limit, period),
		"fixed":   ratelimit.FixedWindow(limit, period),
	} {
		t.Run(name, func(t *testing.T) {
			eachLimiter(t, func(t *testing.T, w world) { test(t, w, rule) })
		})
	}
}

func take(t *testing.T, l ratelimit.Limiter, req ratelimit.Request) ratelimit.Result {
	t.Helper()
	res, err := l.Take(t.Context(), req)
	require.NoError(t, err)
	return res
}

func allow(t *testing.T, l ratelimit.Limiter, key string) ratelimit.Result {
	t.Helper()
	res, err := l.Allow(t.Context(), key)
	require.NoError(t, err)
	return res
}

func peek(t *testing.T, l limiter, key string, rules ...ratelimit.Rule) ratelimit.Result {
	t.Helper()
	res, err := l.Peek(t.Context(), key, rules...)
	require.NoError(t, err)
	return res
}

func TestExactlyTheLimitPassesEachWithItsOwnRemaining(t *testing.T) {
	const limit, processes, callers, each = 10_000, 3, 100, 40
	eachKind(t, limit, time.Hour, func(t *testing.T, w world, rule ratelimit.Rule) {
		var mu sync.Mutex
		var wg sync.WaitGroup
		passed, remainings := 0, map[int]bool{}
		for range processes {
			l := w.open(ratelimit.Config{Rules: rules(rule)})
			for range callers {
				wg.Go(func() {
					for range each {
						res, err := l.Allow(t.Context(), "hot")
						if assert.NoError(t, err) && res.Allowed {
							mu.Lock()
							passed++
							remainings[res.Remaining] = true
							mu.Unlock()
						}
					}
				})
			}
		}
		wg.Wait()
		assert.Equal(t, limit, passed)
		assert.Len(t, remainings, limit)
		assert.True(t, remainings[0] && remainings[limit-1])
	})
}

func TestKeysThatShareAScriptKeepTheirOwnCounts(t *testing.T) {
	eachLimiter(t, func(t *testing.T, w world) {
		l := w.open(ratelimit.Config{Rules: everyKind(20), BanFor: time.Hour})
		var passed [16]atomic.Int32
		testserver.Concurrently(4*len(passed), func(i int) {
			key := i % len(passed)
			for range 1 + key {
				if res, err := l.Allow(t.Context(), strconv.Itoa(key)); assert.NoError(t, err) && res.Allowed {
					passed[key].Add(1)
				}
			}
		})
		for key := range passed {
			assert.EqualValues(t, min(4*(1+key), 20), passed[key].Load())
			assert.Equal(t, key > 4, peek(t, l, strconv.Itoa(key)).Banned)
		}
	})
}

func TestShortRuleDoesNotShortenTheLifeOfOtherUsage(t *testing.T) {
	w := onRedis(t, testserver.Embedded(t))
	l := w.open(ratelimit.Config{Rules: rules(ratelimit.FixedWindow(1, time.Hour))})
	allow(t, l, "k")
	take(t, l, ratelimit.Request{Key: "k", Rules: rules(ratelimit.FixedWindow(1, time.Second))})
	require.NoError(t, l.Unban(t.Context(), "k"))
	w.advance(50 * time.Minute)
	assert.False(t, allow(t, l, "k").Allowed)
}

func TestFreshBucketOfTenReportsNine(t *testing.T) {
	eachLimiter(t, func(t *testing.T, w world) {
		l := w.open(ratelimit.Config{Rules: rules(ratelimit.TokenBucket(5, time.Minute, 10))})
		assert.Equal(t, ratelimit.Result{
			Allowed: true, Policy: "5-per-1m", Limit: 10, Remaining: 9, Window: 2 * time.Minute, ResetAfter: 12 * time.Second,
		}, allow(t, l, "k"))
	})
}

func TestWaitingRetryAfterIsEnough(t *testing.T) {
	eachKind(t, 3, 70*time.Millisecond, func(t *testing.T, w world, rule ratelimit.Rule) {
		l := w.open(ratelimit.Config{Rules: rules(rule)})
		req := ratelimit.Request{Key: "k", N: 2}
		for refusals := 0; refusals < 3; {
			if res := take(t, l, req); !res.Allowed {
				refusals++
				require.Positive(t, res.RetryAfter)
				w.advance(res.RetryAfter)
				require.True(t, take(t, l, req).Allowed)
			}
		}
	})
}

func TestRefusedCallTakesFromNoRule(t *testing.T) {
	eachLimiter(t, func(t *testing.T, w world) {
		wide, narrow := ratelimit.SlidingWindow(10, time.Hour), ratelimit.FixedWindow(2, time.Minute).Named("narrow")
		l := w.open(ratelimit.Config{Rules: rules(wide, narrow, ratelimit.TokenBucket(1, time.Hour, 5))})
		for i := range 6 {
			res := allow(t, l, "k")
			assert.Equal(t, i < 2, res.Allowed)
			assert.Equal(t, "narrow", res.Policy)
		}
		assert.Equal(t, 8, peek(t, l, "k", wide).Remaining)
		assert.Equal(t, 3, peek(t, l, "k", ratelimit.TokenBucket(1, time.Hour, 5)).Remaining)
	})
}

func TestUsageCarriesOverWhenALimitChanges(t *testing.T) {
	for name, plan := range map[string]func(int) ratelimit.Rule{
		"bucket":  func(n int) ratelimit.Rule { return ratelimit.TokenBucket(n, 24*time.Hour, n) },
		"sliding": func(n int) ratelimit.Rule { return ratelimit.SlidingWindow(n, time.Hour) },
		"fixed":   func(n int) ratelimit.Rule { return ratelimit.FixedWindow(n, time.Hour) },
	} {
		t.Run(name, func(t *testing.T) {
			eachLimiter(t, func(t *testing.T, w world) {
				l := w.open(ratelimit.Config{})
				on := func(limit, n int) ratelimit.Result {
					return take(t, l, ratelimit.Request{Key: "k", N: n, Rules: rules(plan(limit))})
				}
				assert.Equal(t, 2, on(10, 8).Remaining)
				assert.Equal(t, 91, on(100, 1).Remaining)
				lowered := on(5, 1)
				assert.False(t, lowered.Allowed)
				assert.Zero(t, lowered.Remaining)

				require.NoError(t, l.Ban(t.Context(), "k", time.Hour))
				assert.True(t, on(1000, 1).Banned)
			})
		})
	}
}

func TestRefusalBeginsABanThatCallsDoNotLengthen(t *testing.T) {
	eachLimiter(t, func(t *testing.T, w world) {
		const ban = time.Second
		l := w.open(ratelimit.Config{Rules: rules(ratelimit.SlidingWindow(5, 200*time.Millisecond)), BanFor: ban})
		first := allow(t, l, "k")
		for first.Allowed {
			first = allow(t, l, "k")
		}
		assert.True(t, first.Banned)
		assert.Equal(t, ban, first.RetryAfter)

		w.advance(250 * time.Millisecond)
		during := allow(t, l, "k")
		assert.True(t, during.Banned)
		assert.LessOrEqual(t, during.RetryAfter, 750*time.Millisecond)
		assert.True(t, allow(t, l, "other").Allowed)

		w.advance(during.RetryAfter)
		assert.True(t, allow(t, l, "k").Allowed)
	})
}

func TestRetryAfterOutlastsAShortBan(t *testing.T) {
	eachLimiter(t, func(t *testing.T, w world) {
		l := w.open(ratelimit.Config{Rules: rules(ratelimit.FixedWindow(1, time.Hour)), BanFor: time.Minute})
		allow(t, l, "k")
		for range 2 {
			assert.Greater(t, allow(t, l, "k").RetryAfter, 59*time.Minute)
		}
	})
}

func TestOperatorCanBanListUnbanAndReset(t *testing.T) {
	eachKind(t, 2, time.Hour, func(t *testing.T, w world, rule ratelimit.Rule) {
		l, ctx := w.open(ratelimit.Config{Rules: rules(rule), BanFor: time.Minute}), t.Context()
		banned := func(n int) (keys []string) {
			bans, err := l.Bans(ctx, n)
			require.NoError(t, err)
			for _, ban := range bans {
				assert.Positive(t, ban.Left)
				keys = append(keys, ban.Key)
			}
			return keys
		}
		for range 3 {
			allow(t, l, "greedy")
		}
		require.NoError(t, l.Ban(ctx, "rude", time.Hour))
		assert.Equal(t, []string{"rude", "greedy"}, banned(10))
		assert.Equal(t, []string{"rude"}, banned(1))
		assert.True(t, peek(t, l, "rude").Banned)

		require.NoError(t, l.Unban(ctx, "rude"))
		assert.Equal(t, []string{"greedy"}, banned(1), "a lifted ban takes no place in the list")
		require.NoError(t, l.Unban(ctx, "greedy"))
		assert.Empty(t, banned(10))
		assert.True(t, allow(t, l, "rude").Allowed)
		assert.False(t, peek(t, l, "greedy").Allowed, "its usage stands")
		assert.Empty(t, banned(10), "Peek bans nobody")

		require.NoError(t, l.Reset(ctx, "greedy"))
		assert.Equal(t, 2, peek(t, l, "greedy").Remaining)
		assert.Equal(t, 1, allow(t, l, "greedy").Remaining)
		assert.Equal(t, 0, allow(t, l, "greedy").Remaining)
	})
}

func TestAnyTextIsAKeyOfItsOwn(t *testing.T) {
	eachKind(t, 1, time.Hour, func(t *testing.T, w world, rule ratelimit.Rule) {
		l := w.open(ratelimit.Config{Rules: rules(rule)})
		keys := []string{"", "%", "{", "}", "{}", "a", "a}:s3600000000", "*", "\x00", "\xff", "\xfe", strings.Repeat("k", 1024)}
		for _, want := range []bool{true, false} {
			for _, key := range keys {
				assert.Equal(t, want, allow(t, l, key).Allowed, "%q", key)
			}
		}
	})
}

func TestRequestThatCanNeverPassIsAnError(t *testing.T) {
	eachKind(t, 5, time.Hour, func(t *testing.T, w world, rule ratelimit.Rule) {
		l := w.open(ratelimit.Config{Rules: rules(rule)})
		for _, req := range []ratelimit.Request{{N: 6}, {Key: strings.Repeat("k", 1025)}} {
			_, err := l.Take(t.Context(), req)
			assert.ErrorIs(t, err, ratelimit.ErrTooLarge)
		}
		_, err := l.Take(t.Context(), ratelimit.Request{N: -1})
		assert.ErrorContains(t, err, "negative")
		assert.Equal(t, 5, peek(t, l, "").Remaining)
	})
}

func TestEventsNameTheOutcome(t *testing.T) {
	eachLimiter(t, func(t *testing.T, w world) {
		var seen []string
		l := w.open(ratelimit.Config{Rules: rules(ratelimit.FixedWindow(1, time.Hour)), Observer: func(_ context.Context, e purlin.Event) {
			seen = append(seen, strings.Join([]string{e.Block, e.Name, e.Op, e.Outcome}, " "))
		}})
		allow(t, l, "k")
		allow(t, l, "k")
		assert.Equal(t, []string{"ratelimit test take allowed", "ratelimit test take refused"}, seen)
	})
}
