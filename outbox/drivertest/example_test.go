package drivertest_test

import (
	"context"
	"database/sql"
	"fmt"

	_ "modernc.org/sqlite"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/outbox"
)

// printer stands where a redisqueue or a rabbitqueue would.
type printer struct{ then func() }

func (p printer) Schedule(_ context.Context, m delayqueue.Message) (string, error) {
	fmt.Println("scheduled:", string(m.Body))
	p.then()
	return m.ID, nil
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	db, err := sql.Open("sqlite", ":memory:")
	check(err)
	defer db.Close()
	db.SetMaxOpenConns(1) // each connection would have a database of its own

	box, err := outbox.New(db, outbox.SQLite, "shop", outbox.Config{})
	check(err)
	check(box.Migrate(ctx))

	tx, err := db.BeginTx(ctx, nil)
	check(err)
	_, err = box.Add(ctx, outbox.SQL(tx), "receipts", delayqueue.Message{Body: []byte("order 1")})
	check(err)
	check(tx.Rollback())

	tx, err = db.BeginTx(ctx, nil)
	check(err)
	_, err = box.Add(ctx, outbox.SQL(tx), "receipts", delayqueue.Message{Body: []byte("order 2")})
	check(err)
	check(tx.Commit())

	check(box.Run(ctx, map[string]delayqueue.Scheduler{"receipts": printer{then: stop}}))
	// Output: scheduled: order 2
}
