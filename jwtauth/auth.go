package jwtauth

import (
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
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
			a.events.Note(context.Background(), "outage", "error", cause)
		}})
		if err != nil {
			return nil, err
		}
	}
	return a, nil
}

// Login begins a session for someone whom the caller has authenticated.
func (a *Auth) Login(ctx context.Context, id Identity) (pair Pair, err error) {
	op := a.events.Begin("login")
	defer func() { report(ctx, op, err) }()
	who, err := newIdentity(id)
	if err != nil {
		return Pair{}, err
	}
	return a.own.begin(ctx, loginScript, who, secret.New(), a.cfg.MaxSessions)
}

// begin runs one of the two login scripts.
func (s *Site) begin(ctx context.Context, script *rediscall.Script, who identity, session string, limit int) (Pair, error) {
	a := s.auth
	token, state := firstRefreshToken(ownerOf(who.Subject), session)
	stored, err := s.storable(who, token.session)
	if err != nil {
		return Pair{}, err
	}
	reply, err := a.redis.Do(ctx, script.Call(a.key(token.owner), token.session, state.String(), stored,
		rediscall.Millis(a.cfg.MaxIdle), rediscall.Millis(a.cfg.MaxAge), rediscall.Int(limit)))
	if err != nil {
		return Pair{}, err
	}
	if reply.Text() == "ended" {
		return Pair{}, ErrRevoked
	}
	var now, ends int64
	if _, err := fmt.Sscan(reply.Text(), &now, &ends); err != nil {
		return Pair{}, fmt.Errorf("jwtauth: reading Redis's reply: %w", err)
	}
	if ends <= now { // MaxAge has been lowered
		return Pair{}, ErrExpired
	}
	return s.pair(who, token, time.UnixMilli(now), time.UnixMilli(ends))
}

// Logout ends one session, at once and on every instance. One that has ended
// already is no error.
func (a *Auth) Logout(ctx context.Context, subject, session string) error {
	if subject == "" || session == "" {
		return errors.New("jwtauth: the subject or the session is empty")
	}
	if err := keyspace.CheckID(block, "session", session); err != nil {
		return err
	}
	op := a.events.Begin("logout")
	_, err := a.redis.Do(ctx, logoutScript.Call(a.key(ownerOf(subject)), session))
	op.End(ctx, "ok", err)
	return err
}

// LogoutAll ends every session that the subject has now. A later Login works,
// however soon.
func (a *Auth) LogoutAll(ctx context.Context, subject string) error {
	if subject == "" {
		return errors.New("jwtauth: the subject is empty")
	}
	op := a.events.Begin("logout-all")
	_, err := a.redis.Do(ctx, logoutAllScript.Call(a.key(ownerOf(subject))))
	op.End(ctx, "ok", err)
	return err
}

// Sessions lists the subject's sessions, newest first.
func (a *Auth) Sessions(ctx context.Context, subject string) ([]Session, error) {
	reply, err := a.redis.Do(ctx, listScript.Call(a.key(ownerOf(subject))))
	if err != nil {
		return nil, err
	}
	sessions := make([]Session, reply.Len())
	for i := range sessions {
		row := reply.At(i)
		who, err := readIdentity(row.At(1).Text())
		if err != nil {
			return nil, err
		}
		sessions[i] = Session{
			ID: row.At(0).Text(), Device: who.Device,
			Created: time.UnixMicro(row.At(2).Int()), Refreshed: time.UnixMilli(row.At(3).Int()), Expires: time.UnixMilli(row.At(4).Int()),
		}
	}
	slices.SortFunc(sessions, func(a, b Session) int { return b.Created.Compare(a.Created) })
	return sessions, nil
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

// storable encodes an identity, once it is sure that its tokens can be signed.
func (s *Site) storable(who identity, session string) (string, error) {
	if _, err := s.sign(who, session, time.Now(), time.Now()); err != nil {
		return "", err
	}
	stored, err := json.Marshal(who)
	if err != nil {
		return "", fmt.Errorf("jwtauth: %w", err)
	}
	return string(stored), nil
}

func readIdentity(stored string) (who identity, err error) {
	if err := json.Unmarshal([]byte(stored), &who); err != nil {
		return who, fmt.Errorf("jwtauth: a session in Redis is damaged: %w", err)
	}
	return who, nil
}

// pair signs an access token that does not outlive its session, which ends at ends.
func (s *Site) pair(who identity, refresh refreshToken, now, ends time.Time) (Pair, error) {
	expires := now.Add(min(s.auth.cfg.AccessTTL, ends.Sub(now))).Truncate(time.Second)
	access, err := s.sign(who, refresh.session, now, expires)
	if err != nil {
		return Pair{}, err
	}
	return Pair{Access: access, Refresh: refresh.String(), AccessExpires: expires, RefreshExpires: ends}, nil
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
