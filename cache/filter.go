package cache

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/purlin/purlin"
)

// filterRest is how long a filter that did not answer is left alone, so that
// misses do not wait for it call after call.
const filterRest = 5 * time.Second

func (c *Cache[V]) mayExist(ctx context.Context, key string) bool {
	if c.cfg.Filter == nil {
		return true
	}
	if failed := c.filterFailed.Load(); failed != nil && time.Since(*failed) < filterRest {
		return true
	}
	brief, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	maybe, err := c.cfg.Filter.MayContain(brief, key)
	if err != nil && ctx.Err() == nil && (brief.Err() != nil || errors.Is(err, purlin.ErrUnavailable)) {
		c.filterFailed.Store(new(time.Now()))
	}
	return maybe || err != nil
}

// filter drops the misses that cannot exist. It asks for many at once, so that
// a filter on Redis can share round trips.
func (c *Cache[V]) filter(ctx context.Context, misses []*miss) []*miss {
	if c.cfg.Filter == nil {
		return misses
	}
	for some := range slices.Chunk(misses, 256) {
		var asking sync.WaitGroup
		for i, m := range some {
			asking.Go(func() {
				if !c.mayExist(ctx, m.key) {
					some[i] = nil
				}
			})
		}
		asking.Wait()
	}
	return slices.DeleteFunc(misses, func(m *miss) bool { return m == nil })
}
