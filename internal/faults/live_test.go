//go:build faults

package faults

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/coder/websocket"
	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/lock"
	"github.com/purlin/purlin/push"
)

func locks(l *load) func(*round) error {
	return holders(1, inEach(l, func(rdb redis.UniversalClient) (*lock.Locks, error) {
		return lock.New(rdb, "faults", lock.Config{Logger: quiet})
	}))
}

func permits(l *load) func(*round) error {
	return holders(2, inEach(l, func(rdb redis.UniversalClient) (*lock.Semaphore, error) {
		return lock.NewSemaphore(rdb, "faults", 2, lock.Config{Logger: quiet})
	}))
}

func holders[L lock.Locker](most int, lockers [2]L) func(*round) error {
	return func(r *round) error {
		var leases [4]lock.Lease
		won, err := together(lockers, len(leases), func(locker L, i int) (err error) {
			leases[i], err = locker.TryLock(r.ctx, r.id)
			return err
		}, lock.ErrHeld)
		r.promise(won == most || won < most && err != nil, wipes, "a free lock is won, and by no more than may hold it")
		var fence int64
		for _, lease := range leases {
			if lease != nil {
				fence, err = max(fence, lease.Fence()), errors.Join(err, lostIf(lease.Unlock(r.ctx), lock.ErrLost))
			}
		}
		if err != nil {
			return err
		}
		wait, cancel := context.WithTimeout(r.ctx, unanswered)
		defer cancel()
		return lostIf(lock.Do(wait, lockers[1], r.id, func(_ context.Context, next lock.Lease) error {
			r.promise(next.Fence() > fence, keepsAll, "the fence grows")
			return nil
		}), lock.ErrLost)
	}
}

// A page hears each message once, or else loses its connection and so knows to ask.
func pages(l *load) func(*round) error {
	hubs := inEach(l, func(rdb redis.UniversalClient) (*push.Hub, error) {
		return push.New(rdb, "faults", push.Config{Logger: quiet})
	})
	server := httptest.NewServer(hubs[1].Handler(func(r *http.Request) ([]string, error) { return []string{r.URL.RawQuery}, nil }))
	l.Cleanup(server.Close)
	return func(r *round) error {
		ctx, cancel := context.WithTimeout(r.ctx, unanswered)
		defer cancel()
		page, resp, err := websocket.Dial(ctx, server.URL+"?"+r.id, &websocket.DialOptions{HTTPClient: server.Client()}) //nolint:bodyclose // Dial does
		if resp != nil && resp.StatusCode == http.StatusServiceUnavailable {
			return purlin.ErrUnavailable
		} else if err != nil {
			return err
		}
		defer func() { _ = page.CloseNow() }()
		for _, sent := range []string{"first", "second"} {
			if err := hubs[0].Publish(ctx, r.id, []byte(sent)); err != nil {
				return err
			}
			_, heard, err := page.Read(ctx)
			if err != nil && ctx.Err() == nil {
				return purlin.ErrUnavailable
			} else if err != nil {
				return fmt.Errorf("%w: the page heard nothing", errLost)
			}
			r.promise(string(heard) == sent, keepsAll, "a message is heard once")
		}
		return nil
	}
}
