package main

import (
	"context"
	"database/sql"
	"sync"

	_ "github.com/jackc/pgx/v5/stdlib" // registers the driver

	"github.com/purlin/purlin/internal/test/testserver"
)

// connections is the size of each side's pool: one for every goroutine, and a few for its workers.
const connections = callers + 8

// postgres starts a server for the block that is being measured.
func (b *bench) postgres() (url string, db *sql.DB) {
	url, stop, err := testserver.StartDurablePostgres()
	check(err)
	b.later(func() error { stop(); return nil })
	db = must(sql.Open("pgx", url))
	b.later(db.Close)
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	expect(b.count(db, `pg_settings WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'on'`) == 2, "commits are not durable")
	return url, db
}

func (b *bench) count(db *sql.DB, from string) (n int64) {
	check(db.QueryRowContext(b.ctx, `SELECT COUNT(*) FROM `+from).Scan(&n))
	return n
}

func (b *bench) commit(db *sql.DB, work func(*sql.Tx)) {
	tx := must(db.BeginTx(b.ctx, nil))
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	work(tx)
	check(tx.Commit())
}

// background calls run until stop, which waits for it.
func (b *bench) background(run func(context.Context) error) (stop func()) {
	ctx, cancel := context.WithCancel(b.ctx)
	ended := make(chan error, 1)
	go func() { ended <- run(ctx) }()
	return func() {
		cancel()
		check(<-ended)
	}
}

// lazyPostgres starts a server when a row first needs it.
func (b *bench) lazyPostgres() func() *sql.DB {
	return sync.OnceValue(func() *sql.DB {
		_, db := b.postgres()
		return db
	})
}
