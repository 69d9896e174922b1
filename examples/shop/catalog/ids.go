package catalog

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/purlin/purlin/bloom"
	"github.com/purlin/purlin/examples/shop/internal/database"
)

const (
	rebuildEvery = time.Hour // mends what a failover may have forgotten
	rebuildPause = time.Second
)

// IDs is a Bloom filter of the products' ids that rebuilds itself from the database.
type IDs struct {
	db     *database.DB
	filter *bloom.Redis
	lost   chan struct{}
	every  time.Duration
}

// NewIDs returns the ids. Call Build before serving, and keep Run going.
func NewIDs(db *database.DB, filter *bloom.Redis) *IDs {
	return &IDs{db: db, filter: filter, lost: make(chan struct{}, 1), every: rebuildEvery}
}

// MayContain is the filter's. If Redis has lost the filter it wakes Run, and
// meanwhile every id may exist.
func (ids *IDs) MayContain(ctx context.Context, id string) (bool, error) {
	maybe, err := ids.filter.MayContain(ctx, id)
	if errors.Is(err, bloom.ErrNotBuilt) {
		select {
		case ids.lost <- struct{}{}:
		default:
		}
	}
	return maybe, err
}

// add leaves a filter that is lost to its rebuild, since until then it hides nothing.
func (ids *IDs) add(ctx context.Context, id string) error {
	if err := ids.filter.Add(ctx, id); !errors.Is(err, bloom.ErrNotBuilt) {
		return err
	}
	return nil
}

// Build fills the filter, unless another instance is doing so.
func (ids *IDs) Build(ctx context.Context) error {
	if err := ids.filter.Build(ctx, func(yield func(string, error) bool) {
		if err := ids.each(ctx, yield); err != nil {
			yield("", err)
		}
	}); err != nil && !errors.Is(err, bloom.ErrBuilding) {
		return fmt.Errorf("building the filter of product ids: %w", err)
	}
	return nil
}

func (ids *IDs) each(ctx context.Context, yield func(string, error) bool) error {
	rows, err := ids.db.QueryContext(ctx, `SELECT id FROM products`)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		var id string
		if err := rows.Scan(&id); err != nil {
			return err
		}
		if !yield(id, nil) {
			return nil
		}
	}
	return rows.Err()
}

// Run builds the filter again when it is lost, and on a schedule, until ctx ends.
func (ids *IDs) Run(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-ids.lost:
		case <-time.After(ids.every):
		}
		if err := ids.Build(ctx); err != nil && ctx.Err() == nil {
			slog.ErrorContext(ctx, "the filter was not rebuilt", "error", err)
		}
		select { // a crowd must not set off one build after another
		case <-ctx.Done():
		case <-time.After(rebuildPause):
		}
	}
}
