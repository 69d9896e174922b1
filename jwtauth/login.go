package jwtauth

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/purlin/purlin/internal/redisx"
	"github.com/purlin/purlin/internal/secret"
)

// Login begins a session for someone whom the caller has authenticated.
func (a *Auth) Login(ctx context.Context, id Identity) (pair Pair, err error) {
	op := a.base.Begin("login")
	defer func() { report(ctx, op, err) }()
	who, err := newIdentity(id)
	if err != nil {
		return Pair{}, err
	}
	token, state := firstRefreshToken(hashSubject(who.Subject), secret.New())
	return a.own.save(ctx, loginScript, who, token, state, redisx.Int(a.cfg.MaxSessions))
}

// save runs a script that stores a session, with any further arguments that it takes,
// and returns the session's tokens.
func (s *Site) save(ctx context.Context, script *redisx.Script, who identity, token refreshToken, state refreshState, more ...string) (Pair, error) {
	a := s.auth
	// A session whose tokens cannot be signed must not replace another.
	if _, err := s.draft(who, token.session, time.Now(), time.Now()); err != nil {
		return Pair{}, err
	}
	who.Service = a.service
	stored, err := json.Marshal(who)
	if err != nil {
		return Pair{}, pkg.Wrap(err)
	}
	args := []string{token.session, state.String(), string(stored), redisx.Millis(a.cfg.MaxIdle), redisx.Millis(a.cfg.MaxAge)}
	reply, err := a.base.Do(ctx, script.Call(a.key(token.subjectHash), append(args, more...)...))
	if err != nil {
		// A login whose caller has left may still have ended sessions. Failing the write has
		// the subject's local copies dropped in the background.
		if reply.Uncertain && ctx.Err() != nil && script != rotateScript {
			_ = a.log.Write(ctx, func(context.Context, *redisx.Caller) ([]redisx.Change, error) {
				return []redisx.Change{{Key: token.subjectHash}}, err
			})
		}
		return Pair{}, err
	}
	first, rest := reply.Cut()
	switch first {
	case "revoked":
		return Pair{}, ErrRevoked
	case "changed":
		return Pair{}, errChanged
	}
	second, ended := rest.Cut()
	if err := s.madeRoom(ctx, token.subjectHash, strings.Fields(ended.Text())); err != nil {
		return Pair{}, err
	}
	now, _ := strconv.ParseInt(first, 10, 64)
	ends, _ := strconv.ParseInt(second, 10, 64)
	if ends <= now { // a process with a longer MaxAge has begun the session
		return Pair{}, ErrExpired
	}
	return s.pair(who, token, time.UnixMilli(now), time.UnixMilli(ends))
}

// madeRoom has every process follow the ends of the sessions that a login has displaced.
// They are ended a second time through the change log, so that other logins need no log.
func (s *Site) madeRoom(ctx context.Context, subjectHash string, ended []string) error {
	if len(ended) == 0 {
		return nil
	}
	how := replaced
	if s.tag != "" {
		how = revoked
	}
	return s.auth.end(ctx, endings(subjectHash, how, ended...))
}

// pair signs an access token that does not outlive its session, which ends at ends.
func (s *Site) pair(who identity, refresh refreshToken, now, ends time.Time) (Pair, error) {
	expires := now.Add(min(s.auth.cfg.AccessTTL, ends.Sub(now))).Truncate(time.Second)
	draft, err := s.draft(who, refresh.session, now, expires)
	if err != nil {
		return Pair{}, err
	}
	access, err := s.auth.cfg.Keys[0].k.sign(draft)
	if err != nil {
		return Pair{}, err
	}
	return Pair{Access: access, Refresh: refresh.String(), AccessExpires: expires, RefreshExpires: ends}, nil
}
