// Package bans shuts out a client that goes on hammering after it has been told to wait.
//
// [ratelimit.Config.BanFor] would ban at the first refusal, which a family behind one
// address can meet. So a second limiter counts the refusals.
package bans

import (
	"context"
	"log/slog"
	"time"

	"github.com/purlin/purlin/ratelimit"
)

// A client with more than Strikes refusals within a Window is banned for Length.
const (
	Strikes = 200
	Window  = time.Minute
	Length  = 10 * time.Minute
)

// Bans are those of one rate limit.
type Bans struct {
	Requests *ratelimit.Redis // the limit
	Refusals *ratelimit.Redis // allows [Strikes] in a [Window]
}

// Strike counts a refusal against a key. If Redis fails, the client is merely refused.
func (b Bans) Strike(ctx context.Context, key string) {
	if count, err := b.Refusals.Allow(ctx, key); err != nil || count.Allowed || count.Degraded {
		return
	}
	if b.Requests.Ban(ctx, key, Length) == nil {
		slog.InfoContext(ctx, "banned a client for hammering", "client", key)
	}
}

// List returns up to n bans, the newest first.
func (b Bans) List(ctx context.Context, n int) ([]ratelimit.Ban, error) {
	return b.Requests.Bans(ctx, n)
}

// Lift ends a ban and forgets what led to it, or the next refusal would bring it back.
func (b Bans) Lift(ctx context.Context, key string) error {
	if err := b.Refusals.Reset(ctx, key); err != nil {
		return err
	}
	return b.Requests.Reset(ctx, key)
}
