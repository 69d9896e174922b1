package jwtauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"
)

// errChanged means that another caller got to the session first.
var errChanged = errors.New("jwtauth: the session has changed")

// storedSession is a live session, as Redis held it at the time now.
type storedSession struct {
	now, ends, login time.Time
	state            refreshState
	who              identity
}

// Refresh trades a refresh token for a new pair, and keeps its session alive.
//
// For [Config.RefreshGrace] the old token gives the same successor again, or a
// later one if that has been traded too (up to 16 times). So it is safe to retry, and
// to refresh from several tabs. A later use means that two parties hold the token, so
// the session ends with [ErrRevoked] (reuse detection). A forged token ends nothing.
func (a *Auth) Refresh(ctx context.Context, refresh string) (Pair, error) {
	return a.own.Refresh(ctx, refresh)
}

// Refresh is [Auth.Refresh] for the site's tokens. It keeps the parent alive too.
func (s *Site) Refresh(ctx context.Context, refresh string) (Pair, error) {
	pair, _, err := s.RefreshGrant(ctx, refresh)
	return pair, err
}

// RefreshGrant is [Site.Refresh] that also describes the session.
func (s *Site) RefreshGrant(ctx context.Context, refresh string) (_ Pair, _ Grant, err error) {
	op := s.auth.base.Begin("refresh")
	defer func() { report(ctx, op, err) }()
	token, err := parseRefreshToken(refresh)
	if err != nil || siteOf(token.session) != s.tag {
		return Pair{}, Grant{}, ErrInvalid
	}
	// After errChanged the token is no longer the latest, so the second attempt writes nothing.
	for {
		found, err := s.auth.readSession(ctx, token.subjectHash, token.session)
		if err != nil {
			return Pair{}, Grant{}, err
		}
		switch pair, err := s.refresh(ctx, token, found); {
		case err == nil:
			return pair, found.grant(token.session), nil
		case !errors.Is(err, errChanged):
			return Pair{}, Grant{}, err
		}
	}
}

func (s *Site) refresh(ctx context.Context, token refreshToken, found storedSession) (Pair, error) {
	a := s.auth
	latest, err := found.state.latest(token, found.now.Add(-max(a.cfg.RefreshGrace, found.who.Grace)))
	if errors.Is(err, errReused) {
		a.base.Note(ctx, "reuse", "revoked", nil)
		return Pair{}, a.revoke(ctx, token, ErrRevoked)
	} else if err != nil {
		return Pair{}, err
	}
	who, err := a.renewIdentity(ctx, found.who)
	if errors.Is(err, ErrRevoked) {
		return Pair{}, a.revoke(ctx, token, err)
	} else if err != nil {
		return Pair{}, err
	}
	if latest.number > token.number {
		return s.pair(who, latest, found.now, found.ends)
	}
	next := token.successor(found.state.salt)
	who.Grace = a.cfg.RefreshGrace
	return s.save(ctx, rotateScript, who, next, found.state.rotatedTo(next, found.now), found.state.String())
}

func (a *Auth) readSession(ctx context.Context, subjectHash, session string) (s storedSession, err error) {
	if _, err := a.pendingLogout(subjectHash, session); err != nil {
		return s, err
	}
	reply, err := a.read(ctx, &a.base.Caller, subjectHash, readScript.Call(a.key(subjectHash), session))
	if err := cmp.Or(err, statusError(reply.At(0).Int())); err != nil {
		return s, err
	}
	s.now, s.ends, s.login = time.UnixMilli(reply.At(1).Int()), time.UnixMilli(reply.At(2).Int()), time.UnixMicro(reply.At(5).Int())
	if s.state, err = parseRefreshState(reply.At(3).Text()); err != nil {
		return s, err
	}
	if s.who, err = readIdentity(reply.At(4).Text()); err == nil && cmp.Or(s.who.Service, a.service) != a.service {
		return storedSession{}, ErrInvalid
	}
	return s, err
}

func (a *Auth) renewIdentity(ctx context.Context, who identity) (identity, error) {
	if a.cfg.OnRefresh == nil {
		return who, nil
	}
	id := Identity{Subject: who.Subject, Device: who.Device, Roles: who.Roles}
	if who.Extra != nil {
		id.Extra = who.Extra
	}
	id, err := a.cfg.OnRefresh(ctx, id)
	if err != nil {
		return who, fmt.Errorf("jwtauth: the refresh was refused: %w", err)
	}
	if id.Subject != who.Subject {
		return who, errors.New("jwtauth: OnRefresh must not change the subject")
	}
	id.Device = who.Device
	renewed, err := newIdentity(id)
	renewed.Scope = who.Scope
	return renewed, err
}

// revoke ends the token's session, even if the caller has left, and returns reason
// once that is certain.
func (a *Auth) revoke(ctx context.Context, token refreshToken, reason error) error {
	return cmp.Or(a.end(ctx, endings(token.subjectHash, revoked, token.session)), reason)
}
