// Package photo takes the merchant's pictures, prepares them in the background, and
// serves the result. It uses lock.
//
// An upload waits in the database, so it outlives a crash and any instance can finish it.
// The lock only keeps them from all decoding at once: the row decides whose work counts.
package photo

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"net/http"

	"github.com/purlin/purlin/examples/shop/catalog"
	"github.com/purlin/purlin/examples/shop/internal/audit"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/lock"
)

var errNoPhoto = web.Refusal(http.StatusNotFound, "not_found", "There is no such photo.")

// Status is how far an upload has come.
type Status string

// The statuses, as they are stored.
const (
	Waiting Status = "waiting"
	Working Status = "working"
	Done    Status = "done"
	Failed  Status = "failed"
)

// Upload is what has become of a product's latest upload. It is zero if there was none.
type Upload struct {
	Status Status
	Reason string // why it failed
}

// Pending reports whether the status is still to change.
func (u Upload) Pending() bool { return u.Status == Waiting || u.Status == Working }

// Config is what photos run on. Every field is required.
type Config struct {
	DB      *database.DB
	Catalog *catalog.Service
	Locks   lock.Locker
}

// Service is the feature's uploads, background work and files.
type Service struct {
	cfg      Config
	uploaded chan struct{}
}

// New returns the feature. Keep Run going.
func New(cfg Config) *Service { return &Service{cfg, make(chan struct{}, 1)} }

// Accept stores a file in place of the product's earlier upload, unless its header
// already shows that it will not do.
func (s *Service) Accept(ctx context.Context, productID string, file []byte) error {
	if _, err := s.cfg.Catalog.Product(ctx, productID); err != nil {
		return err
	}
	if _, err := check(file); err != nil {
		return err
	}
	if err := database.InTx(ctx, s.cfg.DB, func(tx database.Tx) error {
		if err := dropUpload(ctx, tx, productID); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `INSERT INTO uploads (product_id, id, status, tries, reason, original) VALUES (?, ?, ?, 0, '', ?)`,
			productID, rand.Text(), Waiting, file); err != nil {
			return err
		}
		return audit.Record(ctx, tx, "Uploaded a photo", fmt.Sprintf("%s: %d KiB", productID, (len(file)+1023)>>10))
	}); err != nil {
		return err
	}
	select {
	case s.uploaded <- struct{}{}:
	default:
	}
	return nil
}

// dropUpload also locks the product's row, so that two uploads take turns.
func dropUpload(ctx context.Context, tx database.Tx, productID string) error {
	if _, err := tx.ExecContext(ctx, `UPDATE products SET photo = photo WHERE id = ?`, productID); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `DELETE FROM uploads WHERE product_id = ?`, productID)
	return err
}

// Latest returns a product's latest upload.
func (s *Service) Latest(ctx context.Context, productID string) (u Upload, err error) {
	err = s.cfg.DB.QueryRowContext(ctx, `SELECT status, reason FROM uploads WHERE product_id = ?`, productID).Scan(&u.Status, &u.Reason)
	if errors.Is(err, sql.ErrNoRows) {
		return u, nil
	}
	return u, err
}

// Remove takes away a product's photo, and any that is on its way.
func (s *Service) Remove(ctx context.Context, productID string) error {
	if _, err := s.cfg.Catalog.Product(ctx, productID); err != nil {
		return err
	}
	return s.cfg.Catalog.Change(ctx, productID, func(ctx context.Context, tx database.Tx) error {
		if err := dropUpload(ctx, tx, productID); err != nil {
			return err
		}
		if had, err := point(ctx, tx, productID, ""); err != nil || !had {
			return err
		}
		return audit.Record(ctx, tx, "Removed a photo", productID)
	})
}

// point gives a product another photo's id, or none, and deletes the photo that it had.
func point(ctx context.Context, tx database.Tx, productID, id string) (had bool, err error) {
	if _, err := tx.ExecContext(ctx, `UPDATE products SET photo = ? WHERE id = ?`, id, productID); err != nil {
		return false, err
	}
	return database.Changed(tx.ExecContext(ctx, `DELETE FROM photos WHERE product_id = ?`, productID))
}

// Serve answers with the photo that the route's {id} names. A new photo has a new id,
// so browsers may keep each for good.
func (s *Service) Serve(w http.ResponseWriter, r *http.Request) error {
	id := r.PathValue("id")
	if !database.Storable(id) {
		return errNoPhoto
	}
	var jpeg []byte
	if err := s.cfg.DB.QueryRowContext(r.Context(), `SELECT jpeg FROM photos WHERE id = ?`, id).Scan(&jpeg); errors.Is(err, sql.ErrNoRows) {
		return errNoPhoto
	} else if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "image/jpeg")
	w.Header().Set("Cache-Control", "public, max-age=31536000, immutable")
	_, _ = w.Write(jpeg) // only a client that has gone makes this fail
	return nil
}
