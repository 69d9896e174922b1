package idempotency

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/secret"
)

var (
	// ErrTokenUsed means that the form has been submitted already.
	ErrTokenUsed = errors.New("idempotency: the token has been used")
	// ErrTokenInvalid means that the token has expired, is another scope's, or
	// was never issued.
	ErrTokenInvalid = errors.New("idempotency: the token is not valid")
)

var (
	//go:embed issue.lua
	issueSource string
	//go:embed consume.lua
	consumeSource string

	issueScript   = rediscall.NewScript(rediscall.Receipted, issueSource)
	consumeScript = rediscall.NewScript(rediscall.Receipted, consumeSource)
)

// TokenStore issues one-time tokens and consumes them.
type TokenStore interface {
	// Issue returns a new token for a scope.
	Issue(ctx context.Context, scope string) (string, error)
	// Consume returns nil once for a token, and otherwise [ErrTokenUsed] or
	// [ErrTokenInvalid].
	Consume(ctx context.Context, scope, token string) error
}

// TokenConfig describes a store of one-time tokens.
type TokenConfig struct {
	// TTL is how long a form may stay open, from a millisecond up. Default: 30 minutes.
	TTL time.Duration

	// Observer gets the ops "issue" and "consume", with the outcome "ok", "used"
	// or "invalid".
	Observer purlin.Observer
}

// Tokens is a [TokenStore] on Redis, which holds only the tokens' hashes.
type Tokens struct {
	ttl    time.Duration
	keys   keyspace.Space
	redis  *rediscall.Caller
	events observe.Reporter
}

// NewTokens returns a token store. It does no I/O.
func NewTokens(rdb redis.UniversalClient, name string, cfg TokenConfig) (*Tokens, error) {
	ttl := cmp.Or(cfg.TTL, 30*time.Minute)
	if ttl < time.Millisecond {
		return nil, errs.Invalid(block, "TTL is %v, and must be a millisecond or more", ttl)
	}
	keys, err := keyspace.New(block, name, format)
	if err != nil {
		return nil, err
	}
	caller, err := rediscall.New(rdb, rediscall.Config{Block: block})
	if err != nil {
		return nil, err
	}
	return &Tokens{ttl: ttl, keys: keys, redis: caller, events: observe.Reporter{Block: block, Name: name, Observer: cfg.Observer}}, nil
}

// Issue returns a new token of 26 letters and digits. The scope names the user
// and the form, in 1 to 1,024 bytes; the token is worth nothing in another. A
// scope can hold several tokens, one for each tab.
func (t *Tokens) Issue(ctx context.Context, scope string) (string, error) {
	if err := checkScope(scope); err != nil {
		return "", err
	}
	op := t.events.Begin("issue")
	token := secret.New()
	_, err := t.redis.Do(ctx, issueScript.Call(t.key(scope, token), rediscall.Millis(t.ttl)))
	op.End(ctx, "ok", err)
	if err != nil {
		return "", err
	}
	return token, nil
}

// Consume uses up a token. Of any number of calls with it, one gets nil and the
// others [ErrTokenUsed], until it expires. Anything else is [ErrTokenInvalid].
func (t *Tokens) Consume(ctx context.Context, scope, token string) error {
	if err := checkScope(scope); err != nil {
		return err
	}
	op := t.events.Begin("consume")
	if len(token) != secret.Len {
		op.End(ctx, "invalid", nil)
		return ErrTokenInvalid
	}
	reply, err := t.redis.Do(ctx, consumeScript.Call(t.key(scope, token)))
	op.End(ctx, reply.Text(), err)
	switch {
	case err != nil:
		return err
	case reply.Text() == "ok":
		return nil
	case reply.Text() == "used":
		return ErrTokenUsed
	default:
		return ErrTokenInvalid
	}
}

// Close ends the store's calls with [purlin.ErrClosed]. It leaves the client open.
func (t *Tokens) Close() error {
	return t.redis.Close()
}

func (t *Tokens) key(scope, token string) []string {
	return []string{t.keys.Key(secret.Hash(scope, token), "token")}
}
