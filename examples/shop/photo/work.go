package photo

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/purlin/purlin/examples/shop/internal/chore"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/lock"
)

const (
	lookEvery = 2 * time.Second // for what another instance has left
	maxTries  = 3               // so that a file which kills the shop does not do so for ever
)

var errKeptFailing = web.Invalid("The shop was interrupted three times while preparing it.")

type job struct {
	id, productID string
	tries         int
}

// Run prepares uploads until ctx ends.
func (s *Service) Run(ctx context.Context) error {
	return chore.Repeat(ctx, lookEvery, s.uploaded, "the photos were not prepared", s.prepareAll)
}

// prepareAll takes the lock only when there is work. Under it, an upload that is
// "working" is one whose instance has died.
func (s *Service) prepareAll(ctx context.Context) error {
	if _, found, err := s.next(ctx); !found {
		return err
	}
	return lock.Do(ctx, s.cfg.Locks, "photos", func(ctx context.Context, _ lock.Lease) error {
		for {
			j, found, err := s.next(ctx)
			if !found {
				return err
			}
			if err := s.prepare(ctx, j); err != nil {
				return err
			}
		}
	})
}

func (s *Service) next(ctx context.Context) (j job, found bool, err error) {
	err = s.cfg.DB.QueryRowContext(ctx, `SELECT id, product_id, tries FROM uploads WHERE status IN (?, ?) ORDER BY tries LIMIT 1`,
		Waiting, Working).Scan(&j.id, &j.productID, &j.tries)
	if errors.Is(err, sql.ErrNoRows) {
		return j, false, nil
	}
	return j, err == nil, err
}

// unfinished matches a job's row, unless another holder has finished it or a newer upload has replaced it.
const unfinished = ` WHERE product_id = ? AND id = ? AND original IS NOT NULL`

func (s *Service) prepare(ctx context.Context, j job) error {
	if j.tries >= maxTries {
		return s.fail(ctx, j, errKeptFailing)
	}
	if _, err := s.cfg.DB.ExecContext(ctx, `UPDATE uploads SET status = ?, tries = tries + 1`+unfinished, Working, j.productID, j.id); err != nil {
		return err
	}
	var original []byte
	if err := s.cfg.DB.QueryRowContext(ctx, `SELECT original FROM uploads`+unfinished, j.productID, j.id).Scan(&original); errors.Is(err, sql.ErrNoRows) {
		return nil
	} else if err != nil {
		return err
	}
	jpeg, err := convert(original)
	if err != nil {
		return s.fail(ctx, j, err)
	}
	return s.cfg.Catalog.Change(ctx, j.productID, func(ctx context.Context, tx database.Tx) error { return j.finish(ctx, tx, jpeg) })
}

func (j job) finish(ctx context.Context, tx database.Tx, jpeg []byte) error {
	if ours, err := database.Changed(tx.ExecContext(ctx, `UPDATE uploads SET status = ?, original = NULL`+unfinished, Done, j.productID, j.id)); !ours {
		return err
	}
	if _, err := point(ctx, tx, j.productID, j.id); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `INSERT INTO photos (id, product_id, jpeg) VALUES (?, ?, ?)`, j.id, j.productID, jpeg)
	return err
}

func (s *Service) fail(ctx context.Context, j job, reason error) error {
	_, err := s.cfg.DB.ExecContext(ctx, `UPDATE uploads SET status = ?, reason = ?, original = NULL`+unfinished, Failed, reason.Error(), j.productID, j.id)
	return err
}
