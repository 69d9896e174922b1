package totp

import (
	"context"
	"crypto/cipher"
	"embed"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/pquerna/otp/hotp"
	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/internal/block"
	"github.com/purlin/purlin/internal/fold"
	"github.com/purlin/purlin/internal/redisx"
	"github.com/purlin/purlin/internal/secret"
)

const (
	pkg block.Package = "totp"
	// format is the version of the keys, which account.lua describes.
	format = 1

	period   = 30 * time.Second // of a time step
	maxTyped = 1024             // bytes of a code, as it was typed or pasted
)

var (
	// ErrMismatch means that the code is wrong. It counts towards a lock.
	ErrMismatch = pkg.Refusal("the code is wrong",
		http.StatusUnprocessableEntity, "The code is wrong.")

	// ErrUsed means that the code, or a later one from the same app, has been used. It does
	// not count towards a lock, since a double click causes it.
	ErrUsed = pkg.Refusal("the code has been used",
		http.StatusUnprocessableEntity, "The code has been used. Enter another.")

	// ErrBadSealed means that a sealed text is damaged, another account's, of the wrong
	// kind, or sealed with a secret that Config lacks. It is not the user's mistake.
	ErrBadSealed = errors.New("totp: the sealed text cannot be opened")

	// ErrInvalid means that an argument was refused, and nothing was done.
	ErrInvalid = pkg.ErrInvalid()

	errClock = pkg.Wrap(block.Unavailable(errors.New("the time step changed during every try")))
)

//go:embed *.lua
var lua embed.FS

var (
	verifyScript  = redisx.NewScript(lua, redisx.Deduplicated, "account", "verify")
	recoverScript = redisx.NewScript(lua, redisx.Deduplicated, "account", "recover")
	limitsScript  = redisx.NewScript(lua, redisx.Idempotent, "account", "limits")
	clearScript   = redisx.NewScript(lua, redisx.Deduplicated, "clear")
)

// Verifier checks the codes of an authenticator app.
type Verifier interface {
	// Verify returns nil, [ErrMismatch], [ErrUsed] or a [*LimitError].
	Verify(ctx context.Context, account, sealed, code string) error
}

// Authenticator enrols accounts and verifies their codes. An account is any text of 1 to
// 1,024 bytes that never changes, such as a user's id.
type Authenticator struct {
	cfg     Config
	base    *redisx.Block
	ciphers []cipher.AEAD // the first is Secret's
	skew    atomic.Int64  // is how far Redis's clock was last seen to be ahead, in ms
}

// New checks its arguments and does no I/O.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Authenticator, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	a := &Authenticator{cfg: cfg}
	for _, key := range append([][]byte{cfg.Secret}, cfg.OldSecrets...) {
		aead, err := secret.NewCipher(key, "purlin totp")
		if err != nil {
			return nil, pkg.Wrap(err)
		}
		a.ciphers = append(a.ciphers, aead)
	}
	if a.base, err = redisx.NewBlock(rdb, redisx.Config{Package: pkg, Name: name, Format: format, Observer: cfg.Observer, Logger: cfg.Logger}); err != nil {
		return nil, err
	}
	return a, nil
}

// Verify uses up the code if it is right. sealed is the account's [Enrollment.Sealed]. The
// code may hold spaces, dashes and invisible characters, and the decimal digits of any script.
//
// It refuses with [ErrMismatch], [ErrUsed] or a [*LimitError].
func (a *Authenticator) Verify(ctx context.Context, account, sealed, code string) (err error) {
	if err := a.check(ctx, account); err != nil {
		return err
	}
	op := a.base.Begin("verify")
	defer func() { report(ctx, op, err) }()
	seed, err := a.open(seedKind, account, sealed)
	if err != nil {
		return err
	}
	// The seed never goes to Redis. So the code is compared here, at an estimate of Redis's
	// time step, and the script has that done again if the estimate was wrong.
	key, code := base32Text.EncodeToString(seed), plainCode(code)
	for range 3 {
		step := (time.Now().UnixMilli() + a.skew.Load()) / period.Milliseconds()
		matched, err := matchingStep(key, code, step)
		if err != nil {
			return err
		}
		reply, err := a.guess(ctx, verifyScript, account, secret.Hash(key)[:12], redisx.Int(step), redisx.Int(matched))
		word, now := reply.Cut()
		if word != "clock" {
			return err
		}
		a.skew.Store(now.Int() - time.Now().UnixMilli())
	}
	return errClock
}

// matchingStep returns the latest time step within one of now that has this code, or -1.
func matchingStep(key, code string, now int64) (matched int64, err error) {
	matched = -1
	for step := now - 1; step <= now+1; step++ {
		right, err := hotp.GenerateCode(key, uint64(step))
		if err != nil {
			return 0, fmt.Errorf("%w: %w", ErrBadSealed, err)
		}
		if secret.Equal(right, code) {
			matched = step
		}
	}
	return matched, nil
}

// plainCode returns "" for a text that is too long to be a code.
func plainCode(typed string) string {
	if len(typed) > maxTyped {
		return ""
	}
	return fold.Code(typed)
}

// Close ends the calls with [purlin.ErrClosed]. It leaves the client open.
func (a *Authenticator) Close() error { return a.base.Close() }

func (a *Authenticator) check(ctx context.Context, account string) error {
	if err := pkg.RequireID("account", account); err != nil {
		return err
	}
	return a.base.CheckOpen(ctx)
}
