package main

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/purlin/purlin/flashsale"
)

// database stands in for a table with a unique key and a stock that cannot go below
// zero. examples/shop has the SQL.
type database struct {
	mu      sync.Mutex
	stock   int
	orders  map[string]flashsale.Request
	soldOut chan struct{}
}

func newDatabase(stock int) *database {
	return &database{stock: stock, orders: map[string]flashsale.Request{}, soldOut: make(chan struct{})}
}

func (db *database) insert(r flashsale.Reservation) error {
	db.mu.Lock()
	defer db.mu.Unlock()
	if _, written := db.orders[r.Key]; written {
		return nil
	}
	if r.Quantity > db.stock {
		return errors.New("sold out")
	}
	db.orders[r.Key] = r.Request
	if db.stock -= r.Quantity; db.stock == 0 {
		close(db.soldOut)
	}
	return nil
}

func (db *database) sold(context.Context) ([]flashsale.Request, error) {
	db.mu.Lock()
	defer db.mu.Unlock()
	return slices.Collect(maps.Values(db.orders)), nil
}

func (db *database) awaitSoldOut(ctx context.Context) error {
	select {
	case <-db.soldOut:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
