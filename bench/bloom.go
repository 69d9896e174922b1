package main

import (
	"iter"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	bitsandblooms "github.com/bits-and-blooms/bloom/v3"
	zerobloom "github.com/zeromicro/go-zero/core/bloom"
	zeroredis "github.com/zeromicro/go-zero/core/stores/redis"
	"golang.org/x/sync/errgroup"

	"github.com/purlin/purlin/bloom"
)

func benchBloom(b *bench) {
	const million = 1_000_000
	if work := "local look-up, a million keys, one goroutine"; b.wants(work) {
		peer := bitsandblooms.NewWithEstimates(million, 0.01)
		for key := range ids(million) {
			peer.AddString(key)
		}
		asked := probes(million)
		asBytes := make([][]byte, len(asked))
		for i, key := range asked {
			asBytes[i] = []byte(key)
		}
		b.compare(row{work: work, peer: "bits-and-blooms/bloom", unit: perSecond},
			b.localLookups(million),
			b.rate(1, func(int) {
				maybes := 0
				for _, key := range asBytes {
					if peer.Test(key) {
						maybes++
					}
				}
				expectHalf(maybes, len(asked))
			}).times(float64(len(asked))))
	}
	if work := "local look-up, 10 million keys, one goroutine"; b.wants(work) {
		b.compare(row{work: work, peer: itself, unit: perSecond}, b.localLookups(10*million), b.localLookups(million))
	}

	benchSharedBloom(b)
}

func benchSharedBloom(b *bench) {
	const keys, million, off = 100_000, 1_000_000, -1
	const peersRate = 0.00007 // is what go-zero's 14 hashes give with 20 bits for a key
	asked := probes(keys)
	peer := sync.OnceValue(func() *zerobloom.Filter {
		peer := zerobloom.New(zeroredis.MustNewRedis(zeroredis.RedisConf{Host: b.server.Addr, Type: zeroredis.NodeType, DisableIdentity: true}), "peer", 20*keys)
		check(peer.AddCtx(b.ctx, []byte(id(0)))) // loads its scripts
		must(peer.ExistsCtx(b.ctx, []byte(id(0))))
		spread(keys, func(i int) { check(peer.AddCtx(b.ctx, []byte(id(i)))) })
		expect(!must(peer.ExistsCtx(b.ctx, []byte(asked[1]))), `go-zero says "maybe" to an absent key`)
		return peer
	})
	peerLookups := func() side {
		peer := peer()
		return b.rate(callers, func(n int) {
			expect(must(peer.ExistsCtx(b.ctx, []byte(asked[n%len(asked)]))) || n%2 == 1, "go-zero gave a false no")
		})
	}
	if work := "Redis look-up, 100,000 keys"; b.wants(work) {
		b.compare(row{work: work, peer: "go-zero", unit: perSecond}, b.redisLookups(keys, peersRate, 0), peerLookups())
	}
	if work := "Redis look-up, a million keys"; b.wants(work) {
		b.compare(row{work: work, peer: itself, unit: perSecond}, b.redisLookups(million, peersRate, 0), b.redisLookups(keys, peersRate, 0))
	}
	if work := "Redis look-up with no local copy, 100,000 keys"; b.wants(work) {
		b.compare(row{work: work, peer: "go-zero", unit: perSecond}, b.redisLookups(keys, peersRate, off), peerLookups())
	}
	if work := "Redis look-up with no local copy, 100 million keys"; b.wants(work) {
		b.compare(row{work: work, peer: itself, unit: perSecond}, b.redisLookups(100*million, 0.01, off), b.redisLookups(10*million, 0.01, off))
	}
	if work := "Redis look-up, a filter of four times LocalBytes"; b.wants(work) {
		b.compare(row{work: work, peer: "itself with no local copy", unit: perSecond}, b.redisLookups(10*million, 0.01, 3<<20), b.redisLookups(10*million, 0.01, off))
	}

	b.rates("`MayContainMany` of 100, keys", "itself, one key at a time", func() (side, side) {
		filter, _ := b.builtFilter(bloom.Config{Capacity: keys, FalsePositiveRate: peersRate})
		return b.rate(callers, func(n int) {
			expect(must(filter.MayContainMany(b.ctx, asked[n%(len(asked)/100)*100:][:100]))[0], "Purlin gave a false no")
		}).times(100), b.redisLookups(keys, peersRate, 0)
	})
	b.rates("`Build` of a million, keys", "go-zero's `Add`", func() (side, side) {
		filter, _ := b.builtFilter(bloom.Config{Capacity: million, FalsePositiveRate: peersRate})
		other := peer()
		return b.rate(1, func(int) { b.build(filter, million) }).times(million), b.rate(callers, func(n int) { check(other.AddCtx(b.ctx, []byte(id(n%keys)))) })
	})

	// Setting a bit costs Redis the same if it is set already, so these keys are not new.
	for _, adding := range []struct {
		work       string
		goroutines int
		reader     bool
	}{
		{"Add", callers, false},
		{"Add, one goroutine", 1, false},
		{"Add, while another process looks up", callers, true},
		{"Add, one goroutine, while another process looks up", 1, true},
	} {
		if !b.wants(adding.work) {
			continue
		}
		cfg := bloom.Config{Capacity: keys, FalsePositiveRate: peersRate}
		writer, name := b.builtFilter(cfg)
		ours, peer := b.rate(adding.goroutines, func(n int) { check(writer.Add(b.ctx, id(n%keys))) }), peer()
		if adding.reader {
			reader := must(bloom.New(b.client(), name, cfg))
			b.later(reader.Close)
			ours = b.whileLookingUp(reader, ours)
		}
		b.compare(row{work: adding.work, peer: "go-zero", unit: perSecond}, ours,
			b.rate(adding.goroutines, func(n int) { check(peer.AddCtx(b.ctx, []byte(id(n%keys)))) }))
	}
}

// whileLookingUp has a filter hold its read lease during each round of a side.
func (b *bench) whileLookingUp(reader *bloom.Redis, s side) side {
	return func() float64 {
		var over atomic.Bool
		var reading errgroup.Group
		reading.Go(func() (err error) {
			for ; err == nil && !over.Load(); time.Sleep(time.Millisecond) {
				_, err = reader.MayContain(b.ctx, id(0))
			}
			return err
		})
		time.Sleep(20 * time.Millisecond) // a lease takes a few look-ups
		figure := s()
		over.Store(true)
		check(reading.Wait())
		return figure
	}
}

func id(i int) string { return "product:" + strconv.Itoa(i) }

func ids(n int) iter.Seq[string] {
	return func(yield func(string) bool) {
		for i := range n {
			if !yield(id(i)) {
				return
			}
		}
	}
}

// probes returns keys to look up: the even ones are in ids(n), and the odd are not.
func probes(n int) []string {
	keys := make([]string, 1<<18)
	for i := range keys {
		keys[i] = id(i*7919%n + i%2*n)
	}
	return keys
}

// expectHalf also holds the false-positive rate to 1.15 times the 1% asked for.
func expectHalf(maybes, asked int) {
	expect(maybes >= asked/2 && float64(maybes-asked/2) <= 0.0115*float64(asked/2), `%d of %d look-ups said "maybe"`, maybes, asked)
}

func (b *bench) localLookups(keys int) side {
	filter, asked := must(bloom.NewLocal("bench", bloom.Config{Capacity: keys})), probes(keys)
	for key := range ids(keys) {
		check(filter.Add(b.ctx, key))
	}
	return b.rate(1, func(int) {
		maybes := 0
		for _, key := range asked {
			if maybe, _ := filter.MayContain(b.ctx, key); maybe {
				maybes++
			}
		}
		expectHalf(maybes, len(asked))
	}).times(float64(len(asked)))
}

// builtFilter returns a filter with a name of its own, which holds ids(cfg.Capacity).
func (b *bench) builtFilter(cfg bloom.Config) (filter *bloom.Redis, name string) {
	name = "bench-" + strconv.Itoa(len(b.closers))
	filter = must(bloom.New(b.client(), name, cfg))
	b.later(filter.Close)
	b.build(filter, cfg.Capacity)
	return filter, name
}

func (b *bench) build(filter *bloom.Redis, keys int) {
	check(filter.Build(b.ctx, func(yield func(string, error) bool) {
		ids(keys)(func(key string) bool { return yield(key, nil) })
	}))
}

func (b *bench) redisLookups(keys int, rate float64, localBytes int) side {
	filter, _ := b.builtFilter(bloom.Config{Capacity: keys, FalsePositiveRate: rate, LocalBytes: localBytes})
	asked := probes(keys)
	maybes := 0
	for _, maybe := range must(filter.MayContainMany(b.ctx, asked)) {
		if maybe {
			maybes++
		}
	}
	expectHalf(maybes, len(asked))
	return b.rate(callers, func(n int) {
		expect(must(filter.MayContain(b.ctx, asked[n%len(asked)])) || n%2 == 1, "Purlin gave a false no")
	})
}

func benchBloomUpkeep(b *bench) {
	cfg := bloom.Config{Capacity: million}
	expectFull := func(stats bloom.Stats) {
		expect(stats.Keys > 0.98*million && stats.Keys < 1.02*million, "a million keys are estimated as %d", stats.Keys)
	}
	b.serial("local `Add` and `MayContainMany` of 100 keys", func() func(int) {
		filter, keys := must(bloom.NewLocal("bench", cfg)), slices.Collect(ids(million))
		return func(n int) {
			some := keys[n*100%million:][:100]
			check(filter.Add(b.ctx, some...))
			expect(!slices.Contains(must(filter.MayContainMany(b.ctx, some)), false), "Purlin gave a false no")
		}
	})
	b.serial("`MarshalBinary`, `UnmarshalBinary` and local `Stats`, a million keys", func() func(int) {
		saved := must(bloom.NewLocal("bench", cfg))
		for key := range ids(million) {
			check(saved.Add(b.ctx, key))
		}
		return func(int) {
			loaded := must(bloom.NewLocal("bench", cfg))
			check(loaded.UnmarshalBinary(must(saved.MarshalBinary())))
			expectFull(must(loaded.Stats(b.ctx)))
		}
	})
	b.serial("Redis `Stats`, a million keys", func() func(int) {
		filter, _ := b.builtFilter(cfg)
		return func(int) { expectFull(must(filter.Stats(b.ctx))) }
	})
}
