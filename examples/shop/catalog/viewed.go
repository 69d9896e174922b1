package catalog

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/examples/shop/internal/web"
)

const (
	maxViewed = 6
	viewedTTL = 30 * 24 * time.Hour
)

// Viewed is what each user has looked at lately: a sorted set of product ids, by time.
// It needs no block, since each write can be repeated and losing one does no harm.
type Viewed struct {
	rdb  redis.UniversalClient
	name string
}

// NewViewed returns the sets whose keys start with name.
func NewViewed(rdb redis.UniversalClient, name string) *Viewed { return &Viewed{rdb, name} }

func (v *Viewed) key(user string) string { return v.name + ":viewed:v1:" + user }

func (v *Viewed) add(ctx context.Context, user, id string) error {
	_, err := v.rdb.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.ZAdd(ctx, v.key(user), redis.Z{Score: float64(time.Now().UnixMicro()), Member: id})
		tx.ZRemRangeByRank(ctx, v.key(user), 0, -maxViewed-1)
		tx.Expire(ctx, v.key(user), viewedTTL)
		return nil
	})
	return outage(err)
}

func (v *Viewed) list(ctx context.Context, user string) ([]string, error) {
	ids, err := v.rdb.ZRangeArgs(ctx, redis.ZRangeArgs{Key: v.key(user), Start: 0, Stop: -1, Rev: true}).Result()
	return ids, outage(err)
}

func (v *Viewed) clear(ctx context.Context, user string) error {
	return outage(v.rdb.Del(ctx, v.key(user)).Err())
}

func outage(err error) error {
	if err != nil {
		return fmt.Errorf("catalog: %w: %w", purlin.ErrUnavailable, err)
	}
	return nil
}

// viewed returns the latest first, and none for a stranger.
func (s *Service) viewed(ctx context.Context, user string) ([]Product, error) {
	if user == "" {
		return nil, nil
	}
	ids, err := s.cfg.Viewed.list(ctx, user)
	products := []Product{}
	for _, id := range ids {
		if product, err := s.Product(ctx, id); err == nil {
			products = append(products, product)
		} else if !errors.Is(err, errNoProduct) {
			return nil, err
		}
	}
	return products, err
}

// ClearViewedForm forgets what the user has viewed.
func (s *Service) ClearViewedForm(w http.ResponseWriter, r *http.Request) error {
	if err := s.cfg.Viewed.clear(r.Context(), web.User(r)); err != nil {
		return err
	}
	return web.SeeOther(w, r, "/")
}

// ViewedAPI lists what the caller has viewed lately.
func (s *Service) ViewedAPI(w http.ResponseWriter, r *http.Request) error {
	products, err := s.viewed(r.Context(), web.User(r))
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, products)
}

// ViewAPI notes that the caller has viewed a product, as opening its page does.
func (s *Service) ViewAPI(w http.ResponseWriter, r *http.Request) error {
	product, err := s.Product(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	if err := s.cfg.Viewed.add(r.Context(), web.User(r), product.ID); err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, nil)
}

// ClearViewedAPI forgets what the caller has viewed.
func (s *Service) ClearViewedAPI(w http.ResponseWriter, r *http.Request) error {
	if err := s.cfg.Viewed.clear(r.Context(), web.User(r)); err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, nil)
}
