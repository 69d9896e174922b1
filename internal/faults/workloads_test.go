//go:build faults

package faults

import (
	"context"
	"errors"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/bloom"
	"github.com/purlin/purlin/cache"
	"github.com/purlin/purlin/hotsearch"
	"github.com/purlin/purlin/ratelimit"
	"github.com/purlin/purlin/sensitive"
	"github.com/purlin/purlin/sensitive/redislist"
)

var workloads = map[string]workload{
	"ratelimit": limits, "bloom": filter, "cache": freshness, "hotsearch": votes, "redislist": words,
	"authcode": codes, "captcha": questions, "jwtauth": sessions,
	"tokens": forms, "requests": charges, "redisqueue": messages, "flashsale": sales,
	"lock": locks, "semaphore": permits, "push": pages,
}

// spreadOverNodes are the workloads whose ids fall on different nodes of a cluster.
var spreadOverNodes = []string{"ratelimit", "cache", "captcha", "jwtauth", "tokens", "requests", "lock", "semaphore"}

var errRefused = errors.New("refused")

func limits(l *load) func(*round) error {
	const limit = 3
	limiters := inEach(l, func(rdb redis.UniversalClient) (*ratelimit.Redis, error) {
		return ratelimit.New(rdb, "faults", ratelimit.Config{Logger: quiet, Rules: []ratelimit.Rule{ratelimit.SlidingWindow(limit, time.Hour)}})
	})
	return func(r *round) error {
		passed, err := together(limiters, 2*limit, func(limiter *ratelimit.Redis, _ int) error {
			res, err := limiter.Allow(r.ctx, r.id)
			r.promise(err == nil, keepsAll, "the limiter decides even without Redis")
			switch {
			case res.Degraded:
				return purlin.ErrUnavailable
			case !res.Allowed:
				return errRefused
			}
			return nil
		}, errRefused)
		r.promise(passed == limit || passed < limit && err != nil, wipes, "exactly the limit passes")
		return err
	}
}

func filter(l *load) func(*round) error {
	filters := inEach(l, func(rdb redis.UniversalClient) (*bloom.Redis, error) {
		return bloom.New(rdb, "faults", bloom.Config{Capacity: 100_000, Logger: quiet})
	})
	var table sync.Map
	build := func(ctx context.Context) error {
		return filters[0].Build(ctx, func(yield func(string, error) bool) {
			table.Range(func(key, _ any) bool { return yield(key.(string), nil) })
		})
	}
	require.NoError(l, build(l.Context()))
	var rebuilding sync.Mutex
	return func(r *round) error {
		table.Store(r.id, nil)
		err := filters[0].Add(r.ctx, r.id)
		if errors.Is(err, bloom.ErrNotBuilt) && rebuilding.TryLock() {
			defer rebuilding.Unlock()
			_ = build(r.ctx) // if it fails, the next round tries again
		}
		if err == nil {
			var maybe bool
			maybe, err = filters[1].MayContain(r.ctx, r.id)
			r.promise(maybe, rewinds, `never a false "no"`)
		}
		if errors.Is(err, bloom.ErrNotBuilt) {
			r.promise(r.hasLost(), keepsAll, "a filter stays built")
			return purlin.ErrUnavailable // until the rebuild is done
		}
		return err
	}
}

func freshness(l *load) func(*round) error {
	caches := inEach(l, func(rdb redis.UniversalClient) (*cache.Cache[int32], error) {
		return cache.New[int32](rdb, "faults", cache.Config{Logger: quiet})
	})
	return func(r *round) error {
		var row atomic.Int32
		read := func(c *cache.Cache[int32]) int32 {
			value, err := c.Get(r.ctx, r.id, func(context.Context) (int32, error) {
				defer time.Sleep(time.Millisecond) // so that a write can overtake it
				return row.Load(), nil
			})
			r.promise(err == nil, keepsAll, "a read falls back on the source")
			return value
		}
		read(caches[0])
		_, err := together(caches, 4, func(c *cache.Cache[int32], i int) error {
			if i > 0 {
				read(c)
				return nil
			}
			return c.Update(r.ctx, []string{r.id}, func(context.Context) error { row.Add(1); return nil })
		})
		r.promise(err != nil || read(caches[1]) == 1, wipes, "nothing stale is kept")
		return err
	}
}

func votes(l *load) func(*round) error {
	const voters = 4
	boards := inEach(l, func(rdb redis.UniversalClient) (*hotsearch.Board, error) {
		return hotsearch.New(rdb, "faults", hotsearch.Config{Refresh: 100 * time.Millisecond, MaxIdle: time.Hour, Logger: quiet})
	})
	return func(r *round) error {
		term := r.id + "x"
		if _, err := together(boards, voters, func(board *hotsearch.Board, i int) error {
			return errors.Join(board.Record(r.ctx, term, r.id+strconv.Itoa(i)), board.Flush(r.ctx))
		}); err != nil {
			return err
		}
		return r.await("the votes", func() bool {
			found, _ := boards[0].Suggest(r.ctx, term, 1)
			r.promise(len(found) == 0 || found[0].Score < voters+0.01, wipes, "a vote counts once")
			return len(found) == 1 && found[0].Score > voters-0.5
		})
	}
}

func words(l *load) func(*round) error {
	var filters []*sensitive.Filter
	lists := inEach(l, func(rdb redis.UniversalClient) (*redislist.List, error) {
		f, err := sensitive.New(nil, sensitive.Config{})
		require.NoError(l, err)
		filters = append(filters, f)
		return redislist.New(rdb, "faults", redislist.Config{Filter: f, Logger: quiet})
	})
	create := func(ctx context.Context) error { return lists[0].Replace(ctx, sensitive.Words("pear"), nil) }
	require.NoError(l, errors.Join(create(l.Context()), lists[1].Sync(l.Context())))
	l.background(lists[1].Run)
	var editor sync.Mutex
	return func(r *round) error {
		editor.Lock()
		defer editor.Unlock()
		r.promise(filters[1].Contains("pear"), keepsAll, "the filter keeps its last list")
		err := lists[0].Add(r.ctx, sensitive.Word{Text: r.id})
		if errors.Is(err, redislist.ErrNoList) {
			r.promise(r.hasLost(), keepsAll, "the list stays")
			return errors.Join(purlin.ErrUnavailable, create(r.ctx))
		}
		if err != nil {
			return err
		}
		return r.await("the new word", func() bool { return filters[1].Contains(r.id) })
	}
}
