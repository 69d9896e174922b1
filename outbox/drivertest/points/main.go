// Points gives a loyalty point for each order that commits, exactly once, though
// the handler fails after its first commit and so gets that message again:
//
//	go run ./outbox/drivertest/points
package main

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"time"

	_ "modernc.org/sqlite"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/delayqueue/redisqueue"
	"github.com/purlin/purlin/memredis"
	"github.com/purlin/purlin/outbox"
)

func main() {
	ctx, stop := context.WithTimeout(context.Background(), time.Minute)
	defer stop()

	dir := must(os.MkdirTemp("", "points-"))
	defer os.RemoveAll(dir)
	db := must(sql.Open("sqlite", filepath.Join(dir, "points.db")+"?_pragma=busy_timeout(5000)&_pragma=journal_mode(wal)&_txlock=immediate"))
	defer db.Close()
	must(db.ExecContext(ctx, `CREATE TABLE orders (item TEXT); CREATE TABLE points (item TEXT)`))
	box := must(outbox.New(db, outbox.SQLite, "shop", outbox.Config{}))
	check(box.Migrate(ctx))

	redis := must(memredis.Start())
	defer redis.Close()
	queue := must(redisqueue.New(redis.Client(), "points", delayqueue.Config{}))
	defer queue.Close()

	order := func(item string) *sql.Tx {
		tx := must(db.BeginTx(ctx, nil))
		must(tx.ExecContext(ctx, `INSERT INTO orders VALUES (?)`, item))
		must(box.Add(ctx, outbox.SQL(tx), "points", delayqueue.Message{Body: []byte(item)}))
		return tx
	}
	check(order("kite").Rollback())
	check(order("teapot").Commit())

	var relay sync.WaitGroup
	relay.Go(func() { check(box.Run(ctx, map[string]delayqueue.Scheduler{"points": queue})) })
	check(queue.Run(ctx, func(ctx context.Context, d delayqueue.Delivery) error {
		if err := award(ctx, db, box, d); err != nil {
			return err
		}
		if d.Attempt == 1 {
			return errors.New("as if the process had died here")
		}
		stop()
		return nil
	}))
	relay.Wait()

	var points int
	check(db.QueryRowContext(context.Background(), `SELECT COUNT(*) FROM points`).Scan(&points))
	fmt.Println("points:", points)
}

func award(ctx context.Context, db *sql.DB, box outbox.Writer, d delayqueue.Delivery) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	first, err := box.Once(ctx, outbox.SQL(tx), "points", d.ID)
	if err != nil {
		return err
	}
	fmt.Printf("%s, attempt %d, first: %t\n", d.Body, d.Attempt, first)
	if !first {
		return nil
	}
	if _, err := tx.ExecContext(ctx, `INSERT INTO points VALUES (?)`, string(d.Body)); err != nil {
		return err
	}
	return tx.Commit()
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}
