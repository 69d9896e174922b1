package main

import (
	"net/http"
	"strconv"
	"sync"
	"time"

	"github.com/go-chi/httprate"
	"github.com/go-redis/redis_rate/v10"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/ulule/limiter/v3"
	"github.com/ulule/limiter/v3/drivers/middleware/stdlib"
	ululeredis "github.com/ulule/limiter/v3/drivers/store/redis"
	"golang.org/x/time/rate"

	"github.com/purlin/purlin/memredis"
	"github.com/purlin/purlin/ratelimit"
)

const (
	redisRate = "go-redis/redis_rate"
	// plenty is a limit that no run reaches, so that every call writes.
	plenty = 100_000_000

	// bareWindow is the fixed window of the blog posts: no lost replies, no bans, one rule.
	bareWindow = `local n = redis.call('INCRBY', KEYS[1], ARGV[1])
		if n == tonumber(ARGV[1]) then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
		return n`
)

func benchRatelimit(b *bench) {
	hot, many := []string{"hot"}, numbered("user:", 10_000)
	rdb := b.client()
	b.limiterMemory(rdb, many) // comes first, since a limiter replays its bans after a flush
	b.compareLimiters(rdb, "one hot key", callers, hot)
	b.compareLimiters(rdb, "10,000 keys", callers, many)
	b.compareLimiters(rdb, "one goroutine", 1, many)

	ours := b.newLimiter(rdb, ratelimit.TokenBucket(plenty, 24*time.Hour, plenty))
	window := b.newLimiter(rdb, ratelimit.FixedWindow(plenty, 24*time.Hour))
	ulule := limiter.New(must(ululeredis.NewStore(rdb)), limiter.Rate{Period: 24 * time.Hour, Limit: plenty})
	b.compare(row{work: "fixed window, 10,000 keys", peer: "ulule/limiter", unit: perSecond},
		b.allowing(window, callers, numbered("window:", 10_000)),
		b.rate(callers, func(n int) {
			state := must(ulule.Get(b.ctx, many[n%len(many)]))
			expect(!state.Reached && state.Remaining < plenty, "ulule/limiter did not count a call")
		}))
	b.rates("fixed window, 10,000 keys", "an INCRBY script on rueidis", func() (side, side) {
		peer, script := must(rueidis.NewClient(rueidis.ClientOption{InitAddress: []string{b.server.Addr}})), rueidis.NewLuaScript(bareWindow)
		b.later(func() error { peer.Close(); return nil })
		return b.allowing(window, callers, numbered("window:", 10_000)), b.rate(callers, func(n int) {
			used := must(script.Exec(b.ctx, peer, []string{many[n%len(many)]}, []string{"1", "86400000"}).AsInt64())
			expect(used > 0, "the script did not count a call")
		})
	})
	b.rates("sliding window, 10,000 keys", "ulule/limiter's fixed window", func() (side, side) {
		return b.allowing(b.newLimiter(rdb, ratelimit.SlidingWindow(10_000, time.Second)), callers, numbered("sliding:", 10_000)),
			b.rate(callers, func(n int) {
				expect(!must(ulule.Get(b.ctx, many[n%len(many)])).Reached, "ulule/limiter refused a call")
			})
	})
	b.rates("middleware, 10,000 addresses", "ulule/limiter", func() (side, side) {
		return b.limiting(callers, must(ratelimit.Middleware(window, ratelimit.MiddlewareConfig{}))), b.limiting(callers, stdlib.NewMiddleware(ulule).Handler)
	})
	b.rates("`Peek`, 10,000 keys", "ulule/limiter", func() (side, side) {
		return b.rate(callers, func(n int) { expect(must(window.Peek(b.ctx, many[n%len(many)])).Allowed, "Purlin would refuse a call") }),
			b.rate(callers, func(n int) {
				expect(!must(ulule.Peek(b.ctx, many[n%len(many)])).Reached, "ulule/limiter would refuse a call")
			})
	})
	b.rates("`Ban`, 10,000 keys", "a `SET`", func() (side, side) {
		keys := numbered("banned:", 10_000)
		return b.rate(callers, func(n int) { check(window.Ban(b.ctx, keys[n%len(keys)], time.Hour)) }),
			b.rate(callers, func(n int) { check(rdb.Set(b.ctx, keys[n%len(keys)], 1, time.Hour).Err()) })
	})
	b.compareQuotaAndRefund(rdb)
	b.rateAlone("on `memredis`, one goroutine", func() side {
		server := must(memredis.Start())
		b.later(server.Close)
		return b.allowing(b.newLimiter(server.Client(), ratelimit.FixedWindow(plenty, time.Hour)), 1, many)
	})
	b.compare(row{work: "100,000 keys", peer: itself, unit: perSecond},
		b.allowing(ours, callers, numbered("user:", 100_000)), b.allowing(ours, callers, many))

	b.rates("a flood of refused calls on 100 keys", redisRate, func() (side, side) {
		strict, peer, keys := b.newLimiter(rdb, ratelimit.TokenBucket(1, time.Hour, 1)), redis_rate.NewLimiter(rdb), numbered("flood:", 100)
		for _, key := range keys {
			b.allow(strict, key)
			must(peer.Allow(b.ctx, key, redis_rate.PerHour(1)))
		}
		ours := b.rate(callers, func(n int) {
			res := must(strict.Allow(b.ctx, keys[n%len(keys)]))
			expect(!res.Allowed && !res.Degraded, "Purlin admitted a call")
		})
		return ours, b.rate(callers, func(n int) {
			expect(must(peer.Allow(b.ctx, keys[n%len(keys)], redis_rate.PerHour(1))).Allowed == 0, "redis_rate admitted a call")
		})
	})

	far := b.clientOf(b.slowLink(time.Millisecond))
	b.compareLimiters(far, "1 ms further away: one hot key", callers, hot)
	b.compareLimiters(far, "1 ms further away: 10,000 keys", callers, many)
	b.compareLimiters(far, "1 ms further away: one goroutine", 1, many)
	b.compareLocalLimiters(many)
	b.compareRules()
}

func (b *bench) compareQuotaAndRefund(rdb *redis.Client) {
	limit := redis_rate.Limit{Rate: 1, Period: time.Second, Burst: plenty}
	peerTakes := func(keys []string, cost func(n int) int) side {
		peer := redis_rate.NewLimiter(rdb)
		return b.rate(callers, func(n int) {
			expect(must(peer.AllowN(b.ctx, keys[n/2%len(keys)], limit, cost(n))).RetryAfter < 0, "redis_rate refused a call")
		})
	}
	b.rates("`Quota`, 10,000 keys", redisRate, func() (side, side) {
		keys, quota := numbered("quota:", 10_000), ratelimit.Quota(plenty, ratelimit.Month, must(time.LoadLocation("America/New_York")))
		return b.allowing(b.newLimiter(rdb, quota), callers, keys), peerTakes(keys, func(int) int { return 1 })
	})
	b.rates("`Take` and `Refund` in turn, 10,000 keys", redisRate+", with a negative cost", func() (side, side) {
		keys, l := numbered("refund:", 10_000), b.newLimiter(rdb, ratelimit.FixedWindow(plenty, time.Hour))
		return b.rate(callers, func(n int) {
			if key := keys[n/2%len(keys)]; n%2 == 0 {
				b.allow(l, key)
			} else {
				check(l.Refund(b.ctx, ratelimit.Request{Key: key}))
			}
		}), peerTakes(keys, func(n int) int { return 1 - n%2*2 })
	})
}

func (b *bench) compareLocalLimiters(keys []string) {
	const goroutines = 8
	local := func(rule ratelimit.Rule) *ratelimit.Local {
		return must(ratelimit.NewLocal("bench", ratelimit.Config{Rules: []ratelimit.Rule{rule}}))
	}
	bucket := ratelimit.TokenBucket(1, time.Second, plenty)
	bare := func(keys []string) side {
		var limiters sync.Map
		return b.rate(goroutines, func(n int) {
			l, ok := limiters.Load(keys[n%len(keys)])
			if !ok {
				l, _ = limiters.LoadOrStore(keys[n%len(keys)], rate.NewLimiter(1, plenty))
			}
			expect(l.(*rate.Limiter).Allow(), "x/time/rate refused a call")
		})
	}
	compare := func(work string, keys []string) {
		b.rates(work, "a sync.Map of x/time/rate limiters", func() (side, side) { return b.allowing(local(bucket), goroutines, keys), bare(keys) })
	}
	compare("`Local`, 10,000 keys, 8 goroutines", keys)
	compare("`Local`, 100,000 keys, 8 goroutines", numbered("user:", 100_000))

	b.rates("middleware on `Local`, 10,000 addresses, 8 goroutines", "go-chi/httprate", func() (side, side) {
		return b.limiting(goroutines, must(ratelimit.Middleware(local(ratelimit.FixedWindow(plenty, time.Hour)), ratelimit.MiddlewareConfig{}))),
			b.limiting(goroutines, httprate.LimitByIP(plenty, time.Hour)) //nolint:staticcheck // both sides key on the peer's address
	})

	b.rates("`Wait` at 1,000 calls a second, 300 goroutines", "x/time/rate", func() (side, side) {
		ours, theirs := local(ratelimit.TokenBucket(1000, time.Second, 10)), rate.NewLimiter(1000, 10)
		return b.rate(300, func(int) { check(ratelimit.Wait(b.ctx, ours, "hot")) }), b.rate(300, func(int) { check(theirs.Wait(b.ctx)) })
	})
}

// limiting sends requests from 10,000 addresses through a middleware.
func (b *bench) limiting(goroutines int, limit func(http.Handler) http.Handler) side {
	requests := make([]*http.Request, 10_000)
	for i := range requests {
		requests[i] = must(http.NewRequestWithContext(b.ctx, http.MethodGet, "/", nil))
		requests[i].RemoteAddr = "198.18." + strconv.Itoa(i/256) + "." + strconv.Itoa(i%256) + ":40000"
	}
	h := limit(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) }))
	return b.rate(goroutines, func(n int) {
		w := &headersOnly{header: http.Header{}}
		h.ServeHTTP(w, requests[n%len(requests)])
		expect(w.status == http.StatusNoContent && len(w.header) > 0, "a request was not limited and served")
	})
}

// headersOnly is a ResponseWriter that costs next to nothing.
type headersOnly struct {
	header http.Header
	status int
}

func (w *headersOnly) Header() http.Header            { return w.header }
func (w *headersOnly) Write(body []byte) (int, error) { return len(body), nil }
func (w *headersOnly) WriteHeader(status int)         { w.status = status }

func (b *bench) compareRules() {
	rule := ratelimit.TokenBucket(100, time.Minute, 20).Named("free")
	alone := func(work string, op func(int)) {
		b.rateAlone(work+", one goroutine", func() side { return b.rate(1, op) })
	}
	alone("`Rule.Validate`", func(int) { check(rule.Validate()) })
	alone("a rule to text and back", func(int) {
		var read ratelimit.Rule
		check(read.UnmarshalText(must(rule.MarshalText())))
		expect(read == rule, "the rule has changed")
	})
}

func (b *bench) newLimiter(rdb redis.UniversalClient, rule ratelimit.Rule) *ratelimit.Redis {
	l := must(ratelimit.New(rdb, "bench", ratelimit.Config{Rules: []ratelimit.Rule{rule}}))
	b.later(l.Close)
	return l
}

func (b *bench) allow(l ratelimit.Limiter, key string) {
	res := must(l.Allow(b.ctx, key))
	expect(res.Allowed && !res.Degraded && res.Remaining < res.Limit, "Purlin did not count a call in Redis")
}

func (b *bench) allowing(l ratelimit.Limiter, goroutines int, keys []string) side {
	return b.rate(goroutines, func(n int) { b.allow(l, keys[n%len(keys)]) })
}

func (b *bench) compareLimiters(rdb *redis.Client, work string, goroutines int, keys []string) {
	// A slow refill keeps both sides' keys alive between calls.
	peer, limit := redis_rate.NewLimiter(rdb), redis_rate.Limit{Rate: 1, Period: time.Second, Burst: plenty}
	b.compare(row{work: work, peer: redisRate, unit: perSecond},
		b.allowing(b.newLimiter(rdb, ratelimit.TokenBucket(1, time.Second, plenty)), goroutines, keys),
		b.rate(goroutines, func(n int) {
			expect(must(peer.Allow(b.ctx, keys[n%len(keys)], limit)).Allowed == 1, "redis_rate refused a call")
		}))
}

func (b *bench) limiterMemory(rdb *redis.Client, keys []string) {
	used := func() float64 {
		return must(strconv.ParseFloat(must(b.server.Admin.InfoMap(b.ctx, "memory").Result())["Memory"]["used_memory"], 64))
	}
	// The peer's 64 connections have buffers that change by as much as its keys take, so
	// this measures what a flush frees.
	each := func(calls int, call func(key string)) float64 {
		b.flush()
		for range calls {
			spread(len(keys), func(i int) { call(keys[i]) })
		}
		filled := used()
		b.flush()
		return (filled - used()) / float64(len(keys))
	}
	ours := func(calls int, rule ratelimit.Rule) float64 {
		l := b.newLimiter(rdb, rule)
		return each(calls, func(key string) { b.allow(l, key) })
	}
	if !b.wants("Redis memory for a key") {
		return
	}
	peer := redis_rate.NewLimiter(rdb)
	b.report(row{
		work: "Redis memory for a key: token bucket", peer: redisRate, unit: bytesEach, ours: ours(10, ratelimit.TokenBucket(100, time.Hour, 100)),
		theirs: each(10, func(key string) { must(peer.Allow(b.ctx, key, redis_rate.PerHour(100))) }),
	})
	b.report(row{work: "Redis memory for a key: fixed window", unit: bytesEach, ours: ours(10, ratelimit.FixedWindow(100, time.Hour))})
	b.report(row{work: "Redis memory for a key: sliding window of 10 calls", unit: bytesEach, ours: ours(10, ratelimit.SlidingWindow(100, time.Hour))})
	b.report(row{work: "Redis memory for a key: sliding window of 100 calls", unit: bytesEach, ours: ours(100, ratelimit.SlidingWindow(100, time.Hour))})
}
