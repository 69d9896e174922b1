package main

import (
	"context"
	"encoding/json"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/liveconfig"
)

type plan struct {
	PerDay, Burst int
	Reviews       bool
}

type settings struct {
	Edits int
	Plans map[string]plan
}

func newSettings(plans int) settings {
	s := settings{Plans: map[string]plan{}}
	for i, name := range numbered("plan:", plans) {
		s.Plans[name] = plan{PerDay: 1000 * i, Burst: i, Reviews: true}
	}
	return s
}

func benchLiveconfig(b *bench) {
	const plans = 5
	rdb := b.client()
	open := func(name string, plans int) *liveconfig.Value[settings] {
		value := must(liveconfig.New(rdb, name, liveconfig.Config[settings]{Default: newSettings(plans)}))
		b.later(value.Close)
		check(value.Revert(b.ctx, 0)) // stores the default
		return value
	}
	gets := func(value *liveconfig.Value[settings], plans int) side {
		return b.rate(callers, func(int) { expect(len(must(value.Get(b.ctx)).Plans) == plans, "Purlin gave the wrong value") })
	}
	updates := func(value *liveconfig.Value[settings]) side {
		return b.rate(1, func(int) {
			check(value.Update(b.ctx, func(s *settings) error {
				s.Edits++
				return nil
			}))
		})
	}
	read := func(from redis.Cmdable) (s settings) {
		check(json.Unmarshal(must(from.Get(b.ctx, "settings").Bytes()), &s))
		expect(len(s.Plans) == plans, "the peer gave the wrong value")
		return s
	}
	small, large := open("small", plans), open("large", 10*plans)
	check(rdb.Set(b.ctx, "settings", must(json.Marshal(newSettings(plans))), 0).Err())

	b.rates("get, 5 plans", "GET and encoding/json", func() (side, side) {
		return gets(small, plans), b.rate(callers, func(int) { read(rdb) })
	})
	b.rates("get, 50 plans", itself, func() (side, side) { return gets(large, 10*plans), gets(small, plans) })
	b.rates("update, 5 plans, one writer", "WATCH, GET and SET, with no history", func() (side, side) {
		return updates(small), b.rate(1, func(int) {
			check(rdb.Watch(b.ctx, func(tx *redis.Tx) error {
				s := read(tx)
				s.Edits++
				_, err := tx.TxPipelined(b.ctx, func(pipe redis.Pipeliner) error {
					return pipe.Set(b.ctx, "settings", must(json.Marshal(s)), 0).Err()
				})
				return err
			}, "settings"))
		})
	})
	b.rates("update, 50 plans, one writer", itself, func() (side, side) { return updates(large), updates(small) })
	b.serial("`GetJSON`, `CheckJSON`, `SetJSON` and `History` of 50 versions", func() func(int) {
		value, s := open("edited", plans), newSettings(plans)
		return func(int) {
			_, number, err := value.GetJSON(b.ctx)
			s.Edits++
			check(value.SetJSON(b.ctx, must(number, err), must(value.CheckJSON(must(json.Marshal(s))))))
			expect(must(value.History(b.ctx))[0].Number > number, "the history lacks the new version")
		}
	})
	b.serial("update and `Revert`, each until `Watch` has seen it", func() func(int) {
		value, seen := open("watched", plans), make(chan int, 1)
		stop := b.background(func(ctx context.Context) error { return value.Watch(ctx, func(s settings) { seen <- s.Edits }) })
		b.later(func() error { stop(); return nil })
		awaited(b, seen)
		return func(int) {
			check(value.Update(b.ctx, func(s *settings) error { s.Edits++; return nil }))
			expect(awaited(b, seen) == 1, "the update was not seen")
			check(value.Revert(b.ctx, 0))
			expect(awaited(b, seen) == 0, "the default was not seen")
		}
	})
}
