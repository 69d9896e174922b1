package jwtauth

import (
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/secret"
)

const (
	block = "jwtauth"
	// format is the version of the keys, which session.lua describes.
	format = 1
)

var (
	//go:embed session.lua
	sessionSource string
	//go:embed store.lua
	storeSource string
	//go:embed login.lua
	loginSource string
	//go:embed logout.lua
	logoutSource string
	//go:embed logoutall.lua
	logoutAllSource string
	//go:embed list.lua
	listSource string

	loginScript     = rediscall.NewScript(rediscall.Receipted, sessionSource, storeSource, loginSource)
	logoutScript    = rediscall.NewScript(rediscall.Repeatable, sessionSource, storeSource, logoutSource)
	logoutAllScript = rediscall.NewScript(rediscall.Receipted, logoutAllSource)
	listScript      = rediscall.NewScript(rediscall.Repeatable, sessionSource, storeSource, listSource)
)

// Auth keeps sessions in Redis. It is a [Verifier] and a [Refresher].
type Auth struct {
	cfg     Config
	keys    keyspace.Space
	redis   *rediscall.Caller
	checks  *rediscall.Caller // for Verify: redis itself, or one that gives up early
	trusted *keySet
	checker checker
	own     Site // with no tag
	events  observe.Reporter
}

// New returns the sessions of one service. It does no I/O.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Auth, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	a := &Auth{cfg: cfg, events: observe.Reporter{Block: block, Name: name, Observer: cfg.Observer}}
	a.trusted, a.own = &keySet{keys: cfg.Keys}, Site{auth: a, audience: cfg.Audience}
	if a.keys, err = keyspace.New(block, name, format); err != nil {
		return nil, err
	}
	if a.checker, err = newChecker(a.parse); err != nil {
		return nil, err
	}
	if a.redis, err = rediscall.New(rdb, rediscall.Config{Block: block}); err != nil {
		return nil, err
	}
	a.checks = a.redis
	if cfg.TrustSignatures {
		a.checks, err = rediscall.New(rdb, rediscall.Config{Block: block, Patience: time.Second, OnOutage: func(cause error) {
			observe.Logger(cfg.Logger, block, name).Warn("Redis is unavailable, so signatures are trusted", "error", cause)
			a.events.Note(context.Background(), "outage", "error", cause)
		}})
		if err != nil {
			return nil, err
		}
	}
	return a, nil
}

// Issuer returns [Config.Issuer].
func (a *Auth) Issuer() string {
	return a.cfg.Issuer
}

// Close ends calls with [purlin.ErrClosed]. It leaves the client open, and the
// sessions in Redis.
func (a *Auth) Close() error {
	return errors.Join(a.redis.Close(), a.checks.Close())
}

// ownerOf stands for a subject in Redis's keys and in refresh tokens.
func ownerOf(subject string) string {
	return secret.Hash(subject)
}

func (a *Auth) key(owner string) []string {
	return []string{a.keys.Key(owner)}
}

func report(ctx context.Context, op observe.Op, err error) {
	if outcome := refusal(err); outcome != "" {
		op.End(ctx, outcome, nil)
	} else {
		op.End(ctx, "ok", err)
	}
}
