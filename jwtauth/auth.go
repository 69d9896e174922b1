package jwtauth

import (
	"cmp"
	"context"
	"embed"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/internal/block"
	"github.com/purlin/purlin/internal/redisx"
	"github.com/purlin/purlin/internal/secret"
)

const (
	pkg block.Package = "jwtauth"
	// format is the version of the keys, which session.lua describes.
	format = 1
)

//go:embed *.lua
var lua embed.FS

var (
	loginScript        = redisx.NewScript(lua, redisx.Deduplicated, "session", "store", "login")
	logoutScript       = redisx.NewScript(lua, redisx.Idempotent, "session", "store", "logout")
	logoutAllScript    = redisx.NewScript(lua, redisx.Deduplicated, "logoutall")
	logoutBeforeScript = redisx.NewScript(lua, redisx.Idempotent, "session", "store", "logoutbefore")
	listScript         = redisx.NewScript(lua, redisx.Idempotent, "session", "store", "list")
	rotateScript       = redisx.NewScript(lua, redisx.Idempotent, "session", "store", "rotate")
	readScript         = redisx.NewScript(lua, redisx.Idempotent, "session", "read")
	siteLoginScript    = redisx.NewScript(lua, redisx.Deduplicated, "session", "store", "sitelogin")
	verifyScript       = redisx.NewScript(lua, redisx.Idempotent, "session", "verify")
)

// Auth keeps sessions in Redis. It is a [Verifier] and a [Refresher].
type Auth struct {
	cfg        Config
	base       *redisx.Block
	checks     *redisx.Caller    // is for Verify, and fails fast if signatures are trusted
	log        *redisx.ChangeLog // has the hashes of subjects as its keys
	trusted    *keySet
	signatures signatureCache
	service    string // is the Service of its sessions' identities
	own        Site   // has the Auth's own audience, and no tag
}

// New returns the sessions of one service. It does no I/O.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Auth, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	base, err := redisx.NewBlock(rdb, redisx.Config{Package: pkg, Name: name, Format: format, Observer: cfg.Observer, Logger: cfg.Logger})
	if err != nil {
		return nil, err
	}
	a := &Auth{cfg: cfg, base: base, checks: &base.Caller, trusted: &keySet{keys: cfg.Keys}}
	a.own, a.service = Site{auth: a, audience: cfg.Audience}, secret.Hash(cfg.Issuer, cfg.Audience)[:16]
	a.signatures.init(cmp.Or(max(cfg.LocalBytes, 0), signatureCacheBytes), a.parse)
	if cfg.TrustSignatures {
		a.checks = base.FailFast(time.Second, func(cause error) {
			base.Log().Warn("Redis is unavailable, so signatures are trusted", "error", cause)
			base.Note(context.Background(), "outage", "error", cause)
		})
	}
	a.log = base.NewChangeLog(redisx.LogConfig{What: "logouts", Reads: a.checks, Replay: a.replay})
	return a, nil
}

// Issuer returns [Config.Issuer].
func (a *Auth) Issuer() string {
	return a.cfg.Issuer
}

// Close ends calls with [purlin.ErrClosed], and gives the logouts that are being retried
// 5 s. It leaves the client open, and the sessions in Redis.
func (a *Auth) Close() error {
	return a.base.Close()
}

// hashSubject returns what represents a subject in Redis's keys and in refresh tokens.
func hashSubject(subject string) string {
	return secret.Hash(subject)
}

func (a *Auth) key(subjectHash string) []string {
	return []string{a.base.Key(subjectHash)}
}

func report(ctx context.Context, op block.Op, err error) {
	if outcome := refusal(err); outcome != "" {
		op.End(ctx, outcome, nil)
	} else {
		op.End(ctx, "ok", err)
	}
}
