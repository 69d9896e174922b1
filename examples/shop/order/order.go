// Package order takes orders and payments, and cancels what is not paid in time.
// It uses idempotency, outbox, delayqueue, flashsale and push.
//
// The database decides everything. Stock moves only in the transaction that makes
// or cancels an order, so stock plus live orders always equals the starting stock.
// An order leaves "unpaid" by one conditional UPDATE, so paying and cancelling
// never both win.
package order

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"time"

	"github.com/purlin/purlin/examples/shop/catalog"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/outbox"
	"github.com/purlin/purlin/push"
)

const maxListed = 100

var (
	errNoOrder = web.Refusal(http.StatusNotFound, "not_found", "You have no such order.")
	errTooLate = web.Refusal(http.StatusConflict, "too_late", "The time to pay has passed. Nothing was charged.")
)

// Status is where an order stands. Paid and Cancelled are final.
type Status string

// The statuses, as they are stored.
const (
	Unpaid    Status = "unpaid"
	Paid      Status = "paid"
	Cancelled Status = "cancelled"
)

// Order is some units of one product.
type Order struct {
	ID        string    `json:"id"`
	Status    Status    `json:"status"`
	ProductID string    `json:"product_id"`
	Name      string    `json:"product_name"`
	Category  string    `json:"-"`
	Picture   string    `json:"-"`
	Photo     string    `json:"-"`
	Quantity  int       `json:"quantity"`
	Total     int64     `json:"total_cents"`
	Placed    time.Time `json:"placed_at"`
	PayBy     time.Time `json:"pay_by"`
	Hurried   bool      `json:"hurried"`
	SaleID    string    `json:"sale_id,omitempty"`
}

// selectOwn starts every read, so that none can return another buyer's order.
const selectOwn = `
	SELECT o.id, o.status, p.id, p.name, p.category, p.picture, p.photo, o.quantity, o.total, o.placed_at, o.pay_by,
		o.hurried_at IS NOT NULL, COALESCE(o.sale_id, '')
	FROM orders o JOIN products p ON p.id = o.product_id WHERE o.user_id = ? `

func (o *Order) columns() []any {
	return []any{
		&o.ID, &o.Status, &o.ProductID, &o.Name, &o.Category, &o.Picture, &o.Photo,
		&o.Quantity, &o.Total, database.Time(&o.Placed), database.Time(&o.PayBy), &o.Hurried, &o.SaleID,
	}
}

// Catalog is what orders need to know of products.
type Catalog interface {
	Offer(ctx context.Context, id string) (catalog.Offer, error)
}

// Sales is what orders need of [flashsale.Sales].
type Sales interface {
	Release(ctx context.Context, key string) error
}

// Config is what orders run on. Every field is required.
type Config struct {
	DB        *database.DB
	Catalog   Catalog
	Tokens    idempotency.TokenStore
	Outbox    outbox.Writer // on DB; it must relay [DeadlineQueue]
	Sales     Sales
	Push      push.Publisher
	PayWithin time.Duration
}

// Service is the feature's pages, API and background work.
type Service struct{ cfg Config }

// New returns the feature.
func New(cfg Config) *Service { return &Service{cfg} }

func (s *Service) list(ctx context.Context, buyer string) ([]Order, error) {
	return database.Select(ctx, s.cfg.DB, (*Order).columns, selectOwn+`ORDER BY o.placed_at DESC LIMIT ?`, buyer, maxListed)
}

func (s *Service) byID(ctx context.Context, buyer, id string) (Order, error) {
	return s.find(ctx, buyer, `o.id`, id)
}

func (s *Service) byToken(ctx context.Context, buyer, token string) (Order, error) {
	return s.find(ctx, buyer, `o.token`, token)
}

func (s *Service) find(ctx context.Context, buyer, column, value string) (Order, error) {
	if !database.Storable(value) {
		return Order{}, errNoOrder
	}
	return scan(s.cfg.DB.QueryRowContext(ctx, selectOwn+`AND `+column+` = ?`, buyer, value))
}

func scan(row *sql.Row) (o Order, err error) {
	if err = row.Scan(o.columns()...); errors.Is(err, sql.ErrNoRows) {
		return o, errNoOrder
	}
	return o, err
}

// pay pretends to take the money, and may be repeated. It goes by the deadline,
// and not by whether the order has been cancelled yet.
func (s *Service) pay(ctx context.Context, buyer, id string) (o Order, err error) {
	if !database.Storable(id) {
		return o, errNoOrder
	}
	err = database.InTx(ctx, s.cfg.DB, func(tx database.Tx) error {
		if _, err := tx.ExecContext(ctx, `UPDATE orders SET status = ? WHERE id = ? AND user_id = ? AND status = ? AND pay_by > ?`,
			Paid, id, buyer, Unpaid, time.Now().UnixMilli()); err != nil {
			return err
		}
		o, err = scan(tx.QueryRowContext(ctx, selectOwn+`AND o.id = ?`, buyer, id))
		return err
	})
	if err == nil && o.Status != Paid {
		return o, errTooLate
	}
	return o, err
}
