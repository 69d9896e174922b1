package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"time"

	"github.com/purlin/purlin/outbox"
	"github.com/purlin/purlin/saga"
)

func benchSagaControls(b *bench) {
	db := b.lazyPostgres()
	start := func(s *saga.Saga[int], ids []string) {
		b.commit(db(), func(tx *sql.Tx) {
			for _, id := range ids {
				check(s.Start(b.ctx, outbox.SQL(tx), id, 0))
			}
		})
	}
	b.rates("`Stats`, `List` of 20 and `Describe`, 10,000 unfinished, one goroutine", itself, func() (side, side) {
		reading := func(name string, n int) side {
			s := b.newSaga(db(), name, nil)
			start(s, numbered("order:", n))
			return b.rate(1, func(int) {
				page := must(s.List(b.ctx, saga.Running, 0, 20))
				expect(must(s.Stats(b.ctx)).Unfinished == n && len(page) == 20, "some sagas are missing")
				expect(must(s.Describe(b.ctx, page[0].ID)).State == saga.Running, "a saga is not running")
			})
		}
		return reading("large", 10_000), reading("small", 1000)
	})
	b.rateAlone("stuck sagas through `Retry` and `Resolve`, one by one", func() side {
		refuse := func(context.Context, *int) error { return saga.Abort(errors.New("refused")) }
		steps := []saga.Step[int]{{Name: "pay", Do: func(context.Context, *int) error { return nil }, Undo: refuse}, {Name: "ship", Do: refuse}}
		s := must(saga.New(db(), outbox.Postgres, "stuck", steps, saga.Config{StuckAfter: 1, Logger: quiet}))
		check(s.Migrate(b.ctx))
		return func() float64 {
			ids := numbered(rand.Text(), 30)
			start(s, ids)
			stop := b.background(s.Run)
			b.until("the sagas are stuck", func() bool { return must(s.Stats(b.ctx)).Stuck == len(ids) })
			stop()
			took := seconds(func() {
				for _, id := range ids {
					check(s.Retry(b.ctx, id))
					check(s.Resolve(b.ctx, id))
				}
			})
			expect(must(s.Stats(b.ctx)).Unfinished == 0, "some sagas were not resolved")
			return float64(len(ids)) / took
		}
	})
	b.rateAlone("records deleted by a barrier's `Prune`", func() side {
		const n, table = 5000, "pruned_barrier_v1"
		barrier := must(saga.NewBarrier(db(), outbox.Postgres, "pruned"))
		check(barrier.Migrate(b.ctx))
		return func() float64 {
			must(db().ExecContext(b.ctx, `INSERT INTO `+table+` (digest, added_ms) SELECT md5(i::text), i FROM generate_series(1, $1) i`, n))
			took := seconds(func() { check(barrier.Prune(b.ctx, 24*time.Hour)) })
			expect(b.count(db(), table) == 0, "some records are left")
			return n / took
		}
	})
}
