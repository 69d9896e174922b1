package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"slices"
	"sync/atomic"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/outbox"
)

func benchOutbox(b *bench) {
	const add, relay, grown = "add and commit", "relay a backlog of 2,000", "relay a backlog of 20,000"
	const native = "add and commit through `PGX`"
	if !slices.ContainsFunc([]string{add, native, relay, grown}, b.wants) {
		return
	}
	url, db := b.postgres()
	b.rateAlone(native, func() side {
		pool := must(pgxpool.New(b.ctx, url+"?pool_max_conns=16"))
		b.later(func() error { pool.Close(); return nil })
		box := must(outbox.New(db, outbox.Postgres, "native", outbox.Config{}))
		check(box.Migrate(b.ctx))
		return b.rate(callers, func(int) {
			check(pgx.BeginFunc(b.ctx, pool, func(tx pgx.Tx) error {
				_, err := box.Add(b.ctx, outbox.PGX(tx), "queue", delayqueue.Message{Body: payload})
				return err
			}))
		})
	})
	b.rates(add, "a bare INSERT", func() (side, side) {
		return b.adding(db, b.ourOutbox(db, "added")), b.adding(db, b.bareOutbox(db, "inserted"))
	})
	b.rates(relay, "a bare DELETE … RETURNING of 64 rows", func() (side, side) {
		return b.relaying(db, b.ourOutbox(db, "relayed"), 2000), b.relaying(db, b.bareOutbox(db, "deleted"), 2000)
	})
	b.rates(grown, itself, func() (side, side) {
		return b.relaying(db, b.ourOutbox(db, "large"), 20_000), b.relaying(db, b.ourOutbox(db, "small"), 2000)
	})
}

// messageTable is what a row needs of an outbox, ours or a bare one.
type messageTable struct {
	name  string
	add   func(*sql.Tx)
	relay func(ctx context.Context, send func(body []byte)) error
}

type sendFunc func(body []byte)

func (send sendFunc) Schedule(_ context.Context, m delayqueue.Message) (string, error) {
	send(m.Body)
	return m.ID, nil
}

func (b *bench) ourOutbox(db *sql.DB, name string) messageTable {
	box := must(outbox.New(db, outbox.Postgres, name, outbox.Config{}))
	check(box.Migrate(b.ctx))
	return messageTable{
		name: name + "_outbox_v1",
		add:  func(tx *sql.Tx) { must(box.Add(b.ctx, outbox.SQL(tx), "queue", delayqueue.Message{Body: payload})) },
		relay: func(ctx context.Context, send func([]byte)) error {
			return box.Run(ctx, map[string]delayqueue.Scheduler{"queue": sendFunc(send)})
		},
	}
}

// bareOutbox holds its transaction open while it sends, and has no retries, delays or headers.
func (b *bench) bareOutbox(db *sql.DB, name string) messageTable {
	must(db.ExecContext(b.ctx, `CREATE TABLE `+name+` (id BIGSERIAL PRIMARY KEY, body BYTEA NOT NULL)`))
	insert := `INSERT INTO ` + name + ` (body) VALUES ($1)`
	take := `DELETE FROM ` + name + ` WHERE id = ANY (ARRAY(SELECT id FROM ` + name + ` ORDER BY id LIMIT 64 FOR UPDATE SKIP LOCKED)) RETURNING body`
	return messageTable{
		name: name,
		add:  func(tx *sql.Tx) { must(tx.ExecContext(b.ctx, insert, payload)) },
		relay: func(ctx context.Context, send func([]byte)) (err error) {
			defer catch(&err)
			for ctx.Err() == nil {
				b.commit(db, func(tx *sql.Tx) {
					rows := must(tx.QueryContext(b.ctx, take))
					defer rows.Close()
					for rows.Next() {
						var body []byte
						check(rows.Scan(&body))
						send(body)
					}
					check(rows.Err())
				})
			}
			return nil
		},
	}
}

// adding gives the transactions of one message that commit in a second.
func (b *bench) adding(db *sql.DB, table messageTable) side {
	var added atomic.Int64
	round := b.rate(callers, func(int) {
		b.commit(db, table.add)
		added.Add(1)
	})
	return func() float64 {
		figure, stored := round(), b.count(db, table.name)
		expect(stored == added.Load(), "%d of %d messages are stored", stored, added.Load())
		return figure
	}
}

// relaying gives the messages sent and deleted in a second, to a queue that takes no time.
func (b *bench) relaying(db *sql.DB, table messageTable, n int64) side {
	return func() float64 {
		b.commit(db, func(tx *sql.Tx) {
			for range n {
				table.add(tx)
			}
		})
		var sent atomic.Int64
		all := make(chan struct{})
		took := seconds(func() {
			defer b.background(func(ctx context.Context) error {
				return table.relay(ctx, func(body []byte) {
					if len(body) == len(payload) && sent.Add(1) == n {
						close(all)
					}
				})
			})()
			awaited(b, all)
		})
		left := b.count(db, table.name)
		expect(sent.Load() == n && left == 0, "%d of %d messages were sent, and %d are left", sent.Load(), n, left)
		return float64(n) / took
	}
}

func benchOutboxControls(b *bench) {
	db := b.lazyPostgres()
	open := func(name string) *outbox.Outbox {
		box := must(outbox.New(db(), outbox.Postgres, name, outbox.Config{}))
		check(box.Migrate(b.ctx))
		return box
	}
	fill := func(box *outbox.Outbox, n int) *outbox.Outbox {
		b.commit(db(), func(tx *sql.Tx) {
			for range n {
				must(box.Add(b.ctx, outbox.SQL(tx), "queue", delayqueue.Message{Body: payload}))
			}
		})
		return box
	}
	b.rates("`Once` and commit", "a bare INSERT … ON CONFLICT", func() (side, side) {
		box := open("handled")
		must(db().ExecContext(b.ctx, `CREATE TABLE seen (id TEXT PRIMARY KEY)`))
		handling := func(first func(tx *sql.Tx, id string) bool) side {
			return b.rate(callers, func(int) {
				b.commit(db(), func(tx *sql.Tx) { expect(first(tx, rand.Text()), "a new id had been handled") })
			})
		}
		return handling(func(tx *sql.Tx, id string) bool { return must(box.Once(b.ctx, outbox.SQL(tx), "mailer", id)) }),
			handling(func(tx *sql.Tx, id string) bool {
				return must(must(tx.ExecContext(b.ctx, `INSERT INTO seen VALUES ($1) ON CONFLICT DO NOTHING`, id)).RowsAffected()) == 1
			})
	})
	b.rates("`Pause` or `Resume`, and `Backlog` of 10,000, one goroutine", itself, func() (side, side) {
		pausing := func(name string, messages int) side {
			box := fill(open(name), messages)
			return b.rate(1, func(n int) {
				if n%2 == 0 {
					check(box.Pause(b.ctx, "queue"))
				} else {
					check(box.Resume(b.ctx, "queue"))
				}
				backlog := must(box.Backlog(b.ctx))[0]
				expect(backlog.Messages == messages && backlog.Paused == (n%2 == 0), "the backlog is %+v", backlog)
			})
		}
		return pausing("large", 10_000), pausing("small", 1000)
	})
	b.rateAlone("failing messages listed, retried and deleted one by one", func() side {
		const n, table = 50, "failing_outbox_v1"
		box := open("failing")
		return func() float64 {
			fill(box, n)
			must(db().ExecContext(b.ctx, `UPDATE `+table+` SET attempts = 2`))
			took := seconds(func() {
				for _, m := range must(box.Failing(b.ctx, 0, n)) {
					check(box.Retry(b.ctx, m.Ref)) // fails unless it changes a row
					check(box.Delete(b.ctx, m.Ref))
				}
			})
			expect(b.count(db(), table) == 0, "some messages are left")
			return n / took
		}
	})
}
