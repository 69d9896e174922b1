package jwtauth

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/maypok86/otter/v2"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/rediscall"
)

var (
	//go:embed read.lua
	readSource string
	readScript = rediscall.NewScript(rediscall.Repeatable, readSource)
)

// checkedBytes bounds the memory of tokens whose signatures have been checked:
// about 40,000 usual ones.
const checkedBytes = 32 << 20

// checkedTokens saves the 100 µs of an ES256 check on a token's later uses. It
// holds the tokens' hashes, not the tokens.
type checkedTokens = otter.Cache[[sha256.Size]byte, *checkedToken]

type checkedToken struct {
	claims *Claims
	check  rediscall.Call // reads its session
}

func newCheckedTokens() (*checkedTokens, error) {
	tokens, err := otter.New(&otter.Options[[sha256.Size]byte, *checkedToken]{
		MaximumWeight: checkedBytes,
		Weigher:       func(_ [sha256.Size]byte, t *checkedToken) uint32 { return uint32(512 + 2*len(t.claims.json)) },
	})
	if err != nil {
		return nil, fmt.Errorf("jwtauth: %w", err)
	}
	return tokens, nil
}

// Verify checks an access token, and that its session still exists. It refuses
// with [ErrInvalid], [ErrExpired], [ErrRevoked] or [ErrReplaced].
func (a *Auth) Verify(ctx context.Context, token string) (_ *Claims, err error) {
	op := a.events.Begin("verify")
	defer func() { report(ctx, op, err) }()
	t, err := a.checkSignature(token)
	if err != nil {
		return nil, err
	}
	if err := a.checkSession(ctx, t); err != nil {
		return nil, err
	}
	claims := *t.claims
	claims.Roles = slices.Clone(claims.Roles)
	return &claims, nil
}

func (a *Auth) checkSignature(token string) (*checkedToken, error) {
	if len(token) > maxToken {
		return nil, ErrInvalid
	}
	digest := sha256.Sum256([]byte(token))
	if t, ok := a.checked.GetIfPresent(digest); ok {
		return t, nil
	}
	claims, err := a.cfg.parse(token)
	if err != nil {
		return nil, err
	}
	t := &checkedToken{claims: claims, check: readScript.Call(a.key(ownerOf(claims.Subject)), "s"+claims.Session, "x"+claims.Session)}
	a.checked.Set(digest, t)
	return t, nil
}

// checkSession need not look at when the session ends, since no token outlives it.
func (a *Auth) checkSession(ctx context.Context, t *checkedToken) error {
	if !time.Now().Before(t.claims.Expires) {
		return ErrExpired
	}
	reply, err := a.checks.Do(ctx, t.check)
	switch fields := reply.At(1); {
	case a.cfg.TrustSignatures && errors.Is(err, purlin.ErrUnavailable):
		return nil
	case err != nil:
		return err
	case reply.At(0).Int() >= t.claims.Expires.UnixMilli():
		return ErrExpired
	default:
		return ended(fields.At(0), fields.At(1))
	}
}

// ended says why a session is gone, from its s and x fields, or nil if it is not.
func ended(session, replaced rediscall.Reply) error {
	switch {
	case !session.IsNil():
		return nil
	case !replaced.IsNil():
		return ErrReplaced
	default:
		return ErrRevoked
	}
}
