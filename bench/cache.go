package main

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"sync/atomic"
	"time"

	rediscache "github.com/go-redis/cache/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidisaside"

	"github.com/purlin/purlin/cache"
	"github.com/purlin/purlin/cache/pages"
)

const (
	goRedisCache = "go-redis/cache"
	cacheKeys    = 10_000
)

var (
	errMiss   = errors.New("a hit was expected")
	redisOnly = cache.Config{LocalBytes: -1}
)

type product struct {
	ID    int
	Name  string
	Price int64
	Tags  []string
}

func newProduct(id int) product {
	return product{ID: id, Name: "Green tea, first flush, 250 g", Price: 4500, Tags: []string{"tea", "gift"}}
}

func benchCache(b *bench) {
	short := cached[string]{b: b, kind: "string", value: strconv.Itoa, is: func(v string, i int) bool { return v == strconv.Itoa(i) }}
	whole := cached[product]{b: b, kind: "struct", value: newProduct, is: func(p product, i int) bool { return p.ID == i }}
	list := cached[[]product]{b: b, kind: "list", is: func(p []product, i int) bool { return p[len(p)-1].ID == i }, value: func(i int) (products []product) {
		for range 165 {
			products = append(products, newProduct(i))
		}
		return products
	}}
	tagged := short
	tagged.kind, tagged.tags = "tagged", []string{"tenant:7", "product:42"}
	shared := cache.Config{LocalSize: 2 * cacheKeys}

	b.rates("hit, a string", "rueidisaside", func() (side, side) { return short.hits(cacheKeys, callers, cache.Config{}), b.asideHits() })
	b.rates("hit, a string, one goroutine", goRedisCache, func() (side, side) {
		return short.hits(cacheKeys, 1, cache.Config{}), short.peerHits(cacheKeys, 1, nil)
	})
	b.rates("hit, a string with two tags", "rueidisaside", func() (side, side) { return tagged.hits(cacheKeys, callers, cache.Config{}), b.asideHits() })
	b.rates("hit, a struct", goRedisCache+", local", func() (side, side) {
		return whole.hits(cacheKeys, callers, cache.Config{}), whole.peerHits(cacheKeys, callers, rediscache.NewTinyLFU(2*cacheKeys, time.Minute))
	})
	b.rates("hit, a list of 14 KB", goRedisCache, func() (side, side) { return list.hits(500, callers, cache.Config{}), list.peerHits(500, callers, nil) })
	b.rates("hit with `LocalSize`, a string", "rueidisaside", func() (side, side) { return short.hits(cacheKeys, callers, shared), b.asideHits() })
	b.rates("hit with `LocalSize`, a struct", goRedisCache+", local", func() (side, side) {
		return whole.hits(cacheKeys, callers, shared), whole.peerHits(cacheKeys, callers, rediscache.NewTinyLFU(2*cacheKeys, time.Minute))
	})
	b.rates("hit with `LocalSize`, 100,000 keys", itself, func() (side, side) {
		return whole.hits(10*cacheKeys, callers, cache.Config{LocalSize: 20 * cacheKeys}), whole.hits(cacheKeys, callers, shared)
	})
	b.rates("`GetMany` of 100 structs", "`MGET` and encoding/json", func() (side, side) { return b.getMany(whole) })
	b.rates("local level off: a string", goRedisCache, func() (side, side) {
		return short.hits(cacheKeys, callers, redisOnly), short.peerHits(cacheKeys, callers, nil)
	})
	b.rates("local level off: a struct", goRedisCache, func() (side, side) {
		return whole.hits(cacheKeys, callers, redisOnly), whole.peerHits(cacheKeys, callers, nil)
	})
	b.rates("local level off: a list of 14 KB", goRedisCache, func() (side, side) { return list.hits(500, callers, redisOnly), list.peerHits(500, callers, nil) })
	b.rates("local level off: 100,000 keys", itself, func() (side, side) {
		return whole.hits(10*cacheKeys, callers, redisOnly), whole.hits(cacheKeys, callers, redisOnly)
	})
	b.rates("a page of 4 KB through `pages`", "a handler on "+goRedisCache, b.pageHits)
	b.rates("miss and store", goRedisCache, b.misses)
	b.invalidations(short, tagged)
}

// cached is a kind of value, with one for each number.
type cached[V any] struct {
	b     *bench
	kind  string
	tags  []string
	value func(i int) V
	is    func(v V, i int) bool
}

func (c cached[V]) filled(keys []string, cfg cache.Config) *cache.Cache[V] {
	store := must(cache.New[V](c.b.client(), "bench", cfg))
	c.b.later(store.Close)
	for range 2 { // into Redis, and then into the local level
		spread(len(keys), func(i int) {
			must(store.Get(c.b.ctx, keys[i], func(ctx context.Context) (V, error) {
				cache.Tag(ctx, c.tags...)
				return c.value(i), nil
			}))
		})
	}
	return store
}

func (c cached[V]) hits(count, goroutines int, cfg cache.Config) side {
	b, keys := c.b, numbered(c.kind, count)
	store, noLoad := c.filled(keys, cfg), func(context.Context) (none V, _ error) { return none, errMiss }
	return b.fromLevel(cfg.LocalBytes >= 0, b.rate(goroutines, func(n int) {
		expect(c.is(must(store.Get(b.ctx, keys[n%count], noLoad)), n%count), "Purlin gave the wrong value")
	}))
}

func (c cached[V]) peerHits(count, goroutines int, local rediscache.LocalCache) side {
	b, keys := c.b, numbered(c.kind, count)
	store := rediscache.New(&rediscache.Options{Redis: b.client(), LocalCache: local})
	spread(count, func(i int) {
		check(store.Set(&rediscache.Item{Ctx: b.ctx, Key: keys[i], Value: c.value(i), TTL: 10 * time.Minute}))
	})
	return b.fromLevel(local != nil, b.rate(goroutines, func(n int) {
		var v V
		check(store.Get(b.ctx, keys[n%count], &v))
		expect(c.is(v, n%count), "go-redis/cache gave the wrong value")
	}))
}

func (b *bench) asideHits() side {
	store, keys := must(rueidisaside.NewClient(rueidisaside.ClientOption{ClientOption: rueidis.ClientOption{InitAddress: []string{b.server.Addr}}})), numbered("aside", cacheKeys)
	b.later(func() error { store.Close(); return nil })
	for range 2 {
		spread(cacheKeys, func(i int) {
			must(store.Get(b.ctx, 10*time.Minute, keys[i], func(context.Context, string) (string, error) { return strconv.Itoa(i), nil }))
		})
	}
	noLoad := func(context.Context, string) (string, error) { return "", errMiss }
	return b.fromLevel(true, b.rate(callers, func(n int) {
		expect(must(store.Get(b.request(n), 10*time.Minute, keys[n%cacheKeys], noLoad)) == strconv.Itoa(n%cacheKeys), "rueidisaside gave the wrong value")
	}))
}

// fromLevel checks by Redis's own count that a round's hits were local, or were not.
func (b *bench) fromLevel(local bool, hits side) side {
	return func() float64 {
		check(b.server.Admin.ConfigResetStat(b.ctx).Err())
		rate := hits()
		reads := must(strconv.ParseFloat(must(b.server.Admin.InfoMap(b.ctx, "stats").Result())["Stats"]["keyspace_hits"], 64))
		expect(local == (reads < 0.5*rate*b.length.Seconds()), "Redis served %v reads at %v hits a second", reads, rate)
		return rate
	}
}

func (b *bench) getMany(c cached[product]) (ours, theirs side) {
	const size = 100
	keys, rdb := numbered(c.kind, cacheKeys), b.client()
	store := c.filled(keys, cache.Config{})
	spread(cacheKeys, func(i int) { check(rdb.Set(b.ctx, keys[i], must(json.Marshal(c.value(i))), 0).Err()) })
	some := func(n int) (int, []string) { return n * size % cacheKeys, keys[n*size%cacheKeys:][:size] }
	ours = b.rate(callers, func(n int) {
		first, keys := some(n)
		values := must(store.GetMany(b.ctx, keys, func(context.Context, []string) (map[string]product, error) { return nil, errMiss }))
		expect(len(values) == size && values[keys[0]].ID == first, "Purlin gave the wrong values")
	})
	return ours, b.rate(callers, func(n int) {
		first, keys := some(n)
		values := make(map[string]product, size)
		for i, text := range must(rdb.MGet(b.ctx, keys...).Result()) {
			var p product
			check(json.Unmarshal([]byte(text.(string)), &p))
			values[keys[i]] = p
		}
		expect(len(values) == size && values[keys[0]].ID == first, "MGET gave the wrong values")
	})
}

func (b *bench) misses() (ours, theirs side) {
	store, peer := must(cache.New[product](b.client(), "misses", cache.Config{})), rediscache.New(&rediscache.Options{Redis: b.client()})
	b.later(store.Close)
	var next atomic.Int64
	ours = b.rate(callers, func(int) {
		id := int(next.Add(1))
		p := must(store.Get(b.ctx, strconv.Itoa(id), func(context.Context) (product, error) { return newProduct(id), nil }))
		expect(p.ID == id, "Purlin gave the wrong value")
	})
	return ours, b.rate(callers, func(int) {
		id, p := int(next.Add(1)), product{}
		check(peer.Once(&rediscache.Item{Ctx: b.ctx, Key: "miss" + strconv.Itoa(id), Value: &p, Do: func(*rediscache.Item) (any, error) { return newProduct(id), nil }}))
		expect(p.ID == id, "go-redis/cache gave the wrong value")
	})
}

func (b *bench) pageHits() (ours, theirs side) {
	body := []byte(strings.Repeat("page", 1024))
	store, peer := must(cache.New[pages.Page](b.client(), "pages", cache.Config{})), rediscache.New(&rediscache.Options{Redis: b.client()})
	b.later(store.Close)
	serve := func(handler http.Handler) side {
		paths := numbered("/products/", 100)
		return b.rate(callers, func(n int) {
			w, r := httptest.NewRecorder(), must(http.NewRequestWithContext(b.ctx, http.MethodGet, paths[n%len(paths)], nil))
			handler.ServeHTTP(w, r)
			expect(w.Body.Len() == len(body), "the page is not whole")
		})
	}
	ours = serve(must(pages.Middleware(store, pages.Config{}))(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html")
		must(w.Write(body))
	})))
	return ours, serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var page []byte
		check(peer.Once(&rediscache.Item{Ctx: r.Context(), Key: r.URL.Path, Value: &page, Do: func(*rediscache.Item) (any, error) { return body, nil }}))
		w.Header().Set("Content-Type", "text/html")
		must(w.Write(page))
	}))
}

func (b *bench) invalidations(short, tagged cached[string]) {
	keys := numbered("written", cacheKeys)
	writer := func() *cache.Cache[string] { return short.filled(nil, cache.Config{}) }
	invalidating := func(goroutines int, invalidate func(context.Context, ...string) error) side {
		return b.rate(goroutines, func(n int) { check(invalidate(b.ctx, keys[n%cacheKeys])) })
	}
	deleting := func(goroutines int) side {
		peer := rediscache.New(&rediscache.Options{Redis: b.client()})
		return b.rate(goroutines, func(n int) { check(peer.Delete(b.ctx, keys[n%cacheKeys])) })
	}
	b.rates("`Invalidate`", goRedisCache, func() (side, side) { return invalidating(callers, writer().Invalidate), deleting(callers) })
	b.rateAlone("a miss with `Tag` and `SetTTL`, and then `Invalidate`", func() side {
		store := writer()
		var next atomic.Int64
		return b.rate(callers, func(int) {
			key, loaded := "new:"+strconv.FormatInt(next.Add(1), 10), false
			must(store.Get(b.ctx, key, func(ctx context.Context) (string, error) {
				cache.Tag(ctx, "tenant:7")
				cache.SetTTL(ctx, time.Minute)
				loaded = true
				return key, nil
			}))
			expect(loaded, "Purlin did not load a new key")
			check(store.Invalidate(b.ctx, key))
		})
	})
	b.rates("`Update` with an empty write", goRedisCache+"'s `Delete`", func() (side, side) {
		store := writer()
		return invalidating(callers, func(ctx context.Context, keys ...string) error {
			return store.Update(ctx, keys, func(context.Context) error { return nil })
		}), deleting(callers)
	})
	b.rates("`Clear` of 100,000 entries, one goroutine", itself, func() (side, side) {
		ofEntries := func(n int) side {
			store := short.filled(numbered("cleared", n), redisOnly)
			return b.rate(1, func(int) { check(store.Clear(b.ctx)) })
		}
		return ofEntries(10 * cacheKeys), ofEntries(cacheKeys)
	})
	b.rates("`InvalidateTags`", goRedisCache+", one key", func() (side, side) { return invalidating(callers, writer().InvalidateTags), deleting(callers) })
	b.rates("`InvalidateTags` of 100,000 entries, one goroutine", itself, func() (side, side) {
		ofEntries := func(n int) side {
			tagged.tags = []string{"of " + strconv.Itoa(n)}
			store, tag := tagged.filled(numbered(tagged.tags[0], n), redisOnly), tagged.tags[0]
			return b.rate(1, func(int) { check(store.InvalidateTags(b.ctx, tag)) })
		}
		return ofEntries(10 * cacheKeys), ofEntries(cacheKeys)
	})
	if work := "one `Invalidate`"; b.wants(work) {
		one, reader := invalidating(1, writer().Invalidate).inverse(), short.filled([]string{"read"}, cache.Config{})
		b.compare(row{work: work + ", while nobody else reads", peer: goRedisCache, unit: milliseconds}, one, deleting(1).inverse())
		b.compare(row{work: work + ", while another client reads", peer: goRedisCache, unit: milliseconds},
			b.beside(one, func() { must(reader.Get(b.ctx, "read", func(context.Context) (string, error) { return "", nil })) }), deleting(1).inverse())
	}
}
