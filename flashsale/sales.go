package flashsale

import (
	"cmp"
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/subscription"
	"github.com/purlin/purlin/internal/worker"
)

const (
	block = "flashsale"
	// format is the version of the keys, which sale.lua describes.
	format = 1
)

// Sales is a [Reserver] on Redis, for any number of sales.
type Sales struct {
	cfg    Config
	space  keyspace.Space
	events observe.Reporter

	// A Run serves all sales at once, so its calls give up on a dead node quickly.
	redis, claims *rediscall.Caller

	list, channel string
	lastKeys      atomic.Pointer[saleKeys] // a crowd is after one sale
	soldOut       snapshots
	inboxes       inboxes
	notices       *subscription.Subscription
	runs          *worker.Group
}

// New checks its arguments and does no I/O.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Sales, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	cfg.Logger = observe.Logger(cfg.Logger, block, name)
	space, err := keyspace.New(block, name, format)
	if err != nil {
		return nil, err
	}
	s := &Sales{
		cfg: cfg, space: space, list: space.Shared("sales"), channel: space.Shared("reserved"),
		events: observe.Reporter{Block: block, Name: name, Observer: cfg.Observer}, runs: worker.NewGroup(block),
	}
	if s.redis, err = rediscall.New(rdb, rediscall.Config{Block: block}); err != nil {
		return nil, err
	}
	s.claims, err = rediscall.New(rdb, rediscall.Config{Block: block, Patience: 2 * time.Second, OnOutage: func(cause error) {
		cfg.Logger.Error("Redis is unavailable, so no orders are written", "error", cause)
	}})
	if err != nil {
		return nil, err
	}
	s.notices = subscription.New(rdb, s.channel, subscription.Listener{Notice: s.inboxes.notice, Doubt: s.inboxes.doubt})
	return s, nil
}

// Remaining returns how many units nobody holds.
func (s *Sales) Remaining(ctx context.Context, saleID string) (int, error) {
	reply, err := s.look(ctx, "remaining", saleID, "")
	return int(max(reply.At(1).Int(), 0)), err
}

// Status returns a reservation as it stands, for polling. A key is no secret, so
// check that the Buyer is the one who asks.
func (s *Sales) Status(ctx context.Context, key string) (Status, error) {
	saleID, id, err := parseKey(key)
	if err != nil {
		return Status{}, err
	}
	reply, err := s.look(ctx, "status", saleID, id)
	if err != nil {
		return Status{}, err
	}
	reservation, err := readRecord(saleID, reply.At(2).Text())
	return Status{Reservation: reservation, Reason: reply.At(3).Text()}, err
}

// Release gives back a reservation's units and its buyer's allowance, once. Call it
// after the order has been cancelled in the database: it does not stop an order
// writer that has begun. It returns nil also if the sale has no such reservation, as
// after a rebuild that found the order cancelled.
func (s *Sales) Release(ctx context.Context, key string) error {
	saleID, id, err := parseKey(key)
	if err == nil {
		err = s.change(ctx, "release", releaseScript, saleID, id)
	}
	return err
}

// AddStock puts more units on sale. Add them to the stock in the database first, since
// that is what the sale is rebuilt from.
func (s *Sales) AddStock(ctx context.Context, saleID string, units int) error {
	if err := checkUnits("the number of units", units, 1); err != nil {
		return err
	}
	return s.change(ctx, "add-stock", adjustScript, saleID, "left", rediscall.Int(units))
}

// Pause refuses new reservations with [ErrNotOpen] until Resume. Pending ones are
// still written. A sale that is rebuilt may have forgotten its pause.
func (s *Sales) Pause(ctx context.Context, saleID string) error {
	err := s.change(ctx, "pause", adjustScript, saleID, "paused", "1")
	s.soldOut.forget(saleID)
	return err
}

// Resume ends a Pause.
func (s *Sales) Resume(ctx context.Context, saleID string) error {
	return s.change(ctx, "resume", adjustScript, saleID, "paused", "0")
}

// Close stops every Run, which then returns [purlin.ErrClosed], and waits for it. It
// leaves the client open.
func (s *Sales) Close() error {
	s.runs.Close()
	s.notices.Close()
	return errors.Join(s.claims.Close(), s.redis.Close())
}

// keys returns a sale's keys, as sale.lua lists them.
func (s *Sales) keys(saleID string) []string {
	if last := s.lastKeys.Load(); last != nil && last.saleID == saleID {
		return last.keys[:]
	}
	sale := s.space.Key(saleID)
	made := &saleKeys{saleID, [...]string{sale, sale + ":book", sale + ":claims", sale + ":line"}}
	s.lastKeys.Store(made)
	return made.keys[:]
}

type saleKeys struct {
	saleID string
	keys   [4]string
}

func (s *Sales) change(ctx context.Context, op string, script *rediscall.Script, saleID string, args ...string) error {
	if err := checkSaleID(saleID); err != nil {
		return err
	}
	_, err := s.do(ctx, op, script.Call(s.keys(saleID), args...))
	return err
}

// look merges equal reads, since a crowd asks for the same stock.
func (s *Sales) look(ctx context.Context, op, saleID, id string) (rediscall.Reply, error) {
	if err := checkSaleID(saleID); err != nil {
		return rediscall.Reply{}, err
	}
	return s.do(ctx, op, lookScript.Call(s.keys(saleID), id).Merge())
}

// do makes a call whose reply is, or starts with, "ok", "closed" or "unknown".
func (s *Sales) do(ctx context.Context, name string, call rediscall.Call) (rediscall.Reply, error) {
	op := s.events.Begin(name)
	reply, err := s.redis.Do(ctx, call)
	switch cmp.Or(reply.Text(), reply.At(0).Text()) {
	case "unknown":
		op.End(ctx, "unknown-sale", nil)
		return rediscall.Reply{}, ErrUnknownSale
	case "closed":
		op.End(ctx, "not-open", nil)
		return rediscall.Reply{}, ErrNotOpen
	}
	op.End(ctx, "ok", err)
	return reply, err
}
