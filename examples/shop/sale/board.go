package sale

import (
	"context"
	"database/sql"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/purlin/purlin/examples/shop/internal/chore"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/flashsale"
)

const (
	refreshEvery   = time.Second
	refreshTimeout = 10 * time.Second
	maxListed      = 100
)

var errNoSale = web.Refusal(http.StatusNotFound, "not_found", "There is no such sale.")

// Sale is an entry of the board, which is at most about a second old.
type Sale struct {
	ID         string    `json:"id"`
	ProductID  string    `json:"product_id"`
	Name       string    `json:"product_name"`
	Category   string    `json:"-"`
	Picture    string    `json:"-"`
	Photo      string    `json:"-"`
	UsualPrice int64     `json:"usual_price_cents"`
	Price      int64     `json:"price_cents"`
	Units      int       `json:"units"`
	Left       int       `json:"left"`
	Start      time.Time `json:"starts_at"`
	End        time.Time `json:"ends_at"`

	// These are as of the request, by the server's clock.
	State    State `json:"state"`
	StartsIn int64 `json:"starts_in_ms"`

	paused sql.NullBool // null if it never was
	behind bool         // Redis was sold out, and the database was not
}

// State is where a sale stands.
type State string

// The states. A sale that is sold out opens again if an order goes unpaid.
const (
	Soon    State = "soon"
	Open    State = "open"
	Paused  State = "paused"
	SoldOut State = "sold_out"
	Ended   State = "ended"
)

func (s *Sale) columns() []any {
	return []any{
		&s.ID, &s.ProductID, &s.Name, &s.Category, &s.Picture, &s.Photo, &s.UsualPrice,
		&s.Price, &s.Units, &s.Left, database.Time(&s.Start), database.Time(&s.End), &s.paused,
	}
}

func (s *Sale) at(now time.Time) Sale {
	sale := *s
	switch {
	case !now.Before(s.End):
		sale.State = Ended
	case s.paused.Bool:
		sale.State = Paused
	case now.Before(s.Start):
		sale.State, sale.StartsIn = Soon, s.Start.Sub(now).Milliseconds()+1
	case s.Left == 0:
		sale.State = SoldOut
	default:
		sale.State = Open
	}
	return sale
}

// Wait is the time until the start.
func (s Sale) Wait() time.Duration { return time.Duration(s.StartsIn) * time.Millisecond }

// listedSince keeps a sale on the board for an hour after its end.
func listedSince() int64 { return time.Now().Add(-time.Hour).UnixMilli() }

// List returns the board, the latest start first.
func (s *Service) List() []Sale {
	sales, now := slices.Clone(*s.board.Load()), time.Now()
	for i := range sales {
		sales[i] = sales[i].at(now)
	}
	return sales
}

func (s *Service) find(id string) (Sale, error) {
	board := *s.board.Load()
	for i := range board {
		if board[i].ID == id {
			return board[i].at(time.Now()), nil
		}
	}
	return Sale{}, errNoSale
}

// Refresh reads the board from the database, and puts in Redis whichever sales are
// not there. Requests never do either, so a crowd cannot stampede; and of all the
// instances, Prepare lets one read a lost sale's orders.
func (s *Service) Refresh(ctx context.Context) error {
	s.refreshing.Lock()
	defer s.refreshing.Unlock()
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()

	sales, err := database.Select(ctx, s.cfg.DB, (*Sale).columns, `
		SELECT s.id, p.id, p.name, p.category, p.picture, p.photo, p.price, s.price, s.units, s.stock, s.starts_at, s.ends_at, s.paused
		FROM sales s JOIN products p ON p.id = s.product_id
		WHERE s.ends_at > ? ORDER BY s.starts_at DESC LIMIT ?`, listedSince(), maxListed)
	if err != nil {
		return err
	}
	for i := range sales {
		err = errors.Join(err, s.prepare(ctx, &sales[i]))
	}
	s.board.Store(&sales)
	return err
}

// prepare also takes the units that are reserved, but not yet ordered, from sale.Left.
func (s *Service) prepare(ctx context.Context, sale *Sale) error {
	plan := flashsale.Sale{ID: sale.ID, Stock: sale.Units, Start: sale.Start, End: sale.End}
	sold := func(ctx context.Context) ([]flashsale.Request, error) { return s.cfg.Orders.Sold(ctx, sale.ID) }
	if err := s.cfg.Sales.Prepare(ctx, plan, sold); err != nil {
		return err
	}
	if err := s.tellPause(ctx, sale); err != nil {
		return err
	}
	unreserved, err := s.cfg.Sales.Remaining(ctx, sale.ID)
	if err != nil {
		return err
	}
	// For a moment, that is an order being written. If it lasts, a failover has lost a unit,
	// or a crash has cut AddUnits short.
	sale.behind = unreserved == 0 && sale.Left > 0
	sale.Left = min(sale.Left, unreserved)
	if before, _ := s.find(sale.ID); sale.behind && before.behind {
		if err := s.cfg.Sales.Rebuild(ctx, plan, sold); !errors.Is(err, flashsale.ErrPending) {
			sale.behind = false
			return err
		}
	}
	return nil
}

// RunBoard refreshes the board until ctx ends.
func (s *Service) RunBoard(ctx context.Context) error {
	return chore.Repeat(ctx, refreshEvery, nil, "the sales were not refreshed", s.Refresh)
}
