package main

import (
	"context"
	"crypto/rand"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/flashsale"
)

// bareTake is the script of the blog posts: no buyers, no repeats, no queue.
const bareTake = `if tonumber(redis.call('GET', KEYS[1])) > 0 then redis.call('DECR', KEYS[1]) return 1 end return 0`

func benchFlashsale(b *bench) {
	const peer = "a check-and-DECR script"
	sales := must(flashsale.New(b.client(), "bench", flashsale.Config{}))
	b.later(sales.Close)
	rdb, script := b.client(), redis.NewScript(bareTake)
	bare := func(stock int) side {
		key := "stock:" + strconv.Itoa(stock)
		check(rdb.Set(b.ctx, key, stock, 0).Err())
		return b.rate(callers, func(int) {
			expect(must(script.Run(b.ctx, rdb, []string{key}).Int()) == min(stock, 1), "the script gave the wrong answer")
		})
	}

	s := b.newSale(sales, "in stock", plenty)
	b.compare(row{work: "reserve, one item in stock", peer: peer, unit: perSecond}, b.rate(callers, s.reserve), bare(plenty))
	expect(int64(must(sales.Remaining(b.ctx, s.id))) == plenty-s.buyers.Load(), "Purlin did not take a unit for each reservation")
	b.rateAlone("issue and check a purchase token", func() side {
		buyers := numbered("buyer:", 10_000)
		return b.rate(callers, func(n int) {
			buyer := buyers[n%len(buyers)]
			check(sales.CheckPass(b.ctx, s.id, buyer, must(sales.Pass(b.ctx, s.id, buyer))))
		})
	})

	s = b.newSale(sales, "sold out", 100)
	spread(100, s.reserve)
	losers := numbered("loser:", 20_000)
	b.compare(row{work: "refuse when sold out", peer: peer, unit: perSecond}, b.rate(callers, func(n int) {
		_, err := sales.Reserve(b.ctx, flashsale.Request{SaleID: s.id, Buyer: losers[n%len(losers)], RequestID: "1"})
		if !errors.Is(err, flashsale.ErrSoldOut) {
			expect(false, "Purlin said %v of a sold-out sale", err)
		}
	}), bare(0))

	b.rates("`Run` beside 25,000 sales that have not started", "itself with none", func() (side, side) { return b.ordering("crowded", 25_000), b.ordering("alone", 0) })

	if !b.wants("200,000 reservations") {
		return
	}
	memory := row{work: "200,000 reservations: Redis memory for each", peer: itself, unit: bytesEach}
	speed := row{work: "200,000 reservations: reserve", peer: itself, unit: perSecond}
	fill := func(n int) (bytes, rate float64) {
		bytes = b.redisBytes(func() {
			s := b.newSale(sales, "large", n)
			rate = float64(n) / seconds(func() { spread(n, s.reserve) })
		})
		return bytes / float64(n), rate
	}
	memory.theirs, speed.theirs = fill(20_000)
	memory.ours, speed.ours = fill(200_000)
	b.report(speed)
	b.report(memory)
}

// ordering gives the orders a second that a new Run writes for one busy sale among idle ones.
func (b *bench) ordering(name string, idle int) side {
	const orders = 5000
	sales := must(flashsale.New(b.client(), name, flashsale.Config{}))
	b.later(sales.Close)
	spread(idle, func(i int) {
		check(sales.Prepare(b.ctx, flashsale.Sale{ID: strconv.Itoa(i), Stock: 1, Start: time.Now().Add(time.Hour), End: time.Now().Add(2 * time.Hour)}, nil))
	})
	busy := b.newSale(sales, "busy", plenty)
	return func() float64 {
		spread(orders, busy.reserve)
		ctx, stop := context.WithCancel(b.ctx)
		defer stop()
		var written atomic.Int64
		return orders / seconds(func() {
			check(sales.Run(ctx, func(context.Context, flashsale.Reservation) error {
				if written.Add(1) == orders {
					stop()
				}
				return nil
			}))
		})
	}
}

// sale is an open sale, in which each reservation is a new buyer's.
type sale struct {
	b      *bench
	sales  *flashsale.Sales
	id     string
	buyers atomic.Int64
}

func (b *bench) newSale(sales *flashsale.Sales, id string, stock int) *sale {
	check(sales.Prepare(b.ctx, flashsale.Sale{ID: id, Stock: stock, Start: time.Now().Add(-time.Minute), End: time.Now().Add(time.Hour)},
		func(context.Context) ([]flashsale.Request, error) { return nil, nil }))
	return &sale{b: b, sales: sales, id: id}
}

func (s *sale) reserve(int) {
	must(s.sales.Reserve(s.b.ctx, flashsale.Request{SaleID: s.id, Buyer: strconv.FormatInt(s.buyers.Add(1), 10), RequestID: "1"}))
}

func benchSaleControls(b *bench) {
	sales := must(flashsale.New(b.client(), "bench", flashsale.Config{}))
	b.later(sales.Close)
	b.rateAlone("reserve, `Release` and `Status`", func() side {
		s := b.newSale(sales, "released", plenty)
		return b.rate(callers, func(int) {
			key := must(sales.Reserve(b.ctx, flashsale.Request{SaleID: s.id, Buyer: rand.Text(), RequestID: "1"})).Key
			check(sales.Release(b.ctx, key))
			expect(must(sales.Status(b.ctx, key)).State == flashsale.Released, "the reservation was not released")
		})
	})
	b.serial("`Pause`, a refusal, `AddStock`, `Resume`, reserve and `Remaining`", func() func(int) {
		s := b.newSale(sales, "paused", 100)
		return func(n int) {
			check(sales.Pause(b.ctx, s.id))
			_, err := sales.Reserve(b.ctx, flashsale.Request{SaleID: s.id, Buyer: "early", RequestID: "1"})
			expect(errors.Is(err, flashsale.ErrNotOpen), "a paused sale gave %v", err)
			check(sales.AddStock(b.ctx, s.id, 1))
			check(sales.Resume(b.ctx, s.id))
			s.reserve(n)
			expect(must(sales.Remaining(b.ctx, s.id)) == 100, "the unit was not added")
		}
	})
	b.rateAlone("orders put back by a `Rebuild` of 10,000", func() side {
		sale := flashsale.Sale{ID: "rebuilt", Start: time.Now(), End: time.Now().Add(time.Hour)}
		var sold []flashsale.Request
		for _, buyer := range numbered("buyer:", 10_000) {
			sold = append(sold, flashsale.Request{SaleID: sale.ID, Buyer: buyer, RequestID: "1"})
		}
		return b.rate(1, func(n int) {
			sale.Stock = len(sold) + n
			check(sales.Rebuild(b.ctx, sale, func(context.Context) ([]flashsale.Request, error) { return sold, nil }))
			expect(must(sales.Remaining(b.ctx, sale.ID)) == n, "the sale was not rebuilt")
		}).times(float64(len(sold)))
	})
}
