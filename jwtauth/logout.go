package jwtauth

import (
	"cmp"
	"context"
	"strings"

	"github.com/purlin/purlin/internal/redisx"
)

// The Data of a change in the change log starts with one of these. A change with no Data
// only has processes ask Redis again about the subject.
const (
	revoked  = "r" // is followed by a session's id
	replaced = "x" // is followed by a session's id

	// allBefore stands for the sessions that began before the change's time. It is for a
	// LogoutAll that has failed, and so has not learned their ids.
	allBefore = "*"
)

// Logout ends one session, and returns once no instance accepts its tokens. One that has
// ended already is no error.
//
// Logout takes effect even if ctx has ended. After an error it is retried in the
// background, and this process refuses the session meanwhile.
func (a *Auth) Logout(ctx context.Context, subject, session string) error {
	if err := cmp.Or(pkg.RequireID("subject", subject), pkg.RequireID("session", session)); err != nil {
		return err
	}
	op := a.base.Begin("logout")
	err := a.end(ctx, endings(hashSubject(subject), revoked, session))
	op.End(ctx, "ok", err)
	return err
}

// LogoutAll ends every session that the subject has now, as Logout does. A later Login
// works, however soon.
func (a *Auth) LogoutAll(ctx context.Context, subject string) error {
	if err := pkg.RequireID("subject", subject); err != nil {
		return err
	}
	op, subjectHash := a.base.Begin("logout-all"), hashSubject(subject)
	err := a.log.Write(ctx, func(ctx context.Context, calls *redisx.Caller) ([]redisx.Change, error) {
		reply, err := calls.Do(ctx, logoutAllScript.Call(a.key(subjectHash)))
		if err != nil {
			return []redisx.Change{{Key: subjectHash, Data: allBefore}}, err
		}
		if ended := strings.Fields(reply.Text()); len(ended) > 0 {
			return endings(subjectHash, revoked, ended...), nil
		}
		// Another call may have ended the sessions, and not yet have told every process.
		return []redisx.Change{{Key: subjectHash}}, nil
	})
	op.End(ctx, "ok", err)
	return err
}

// endings describes the ends of sessions. how is revoked or replaced.
func endings(subjectHash, how string, sessions ...string) []redisx.Change {
	changes := make([]redisx.Change, len(sessions))
	for i, session := range sessions {
		changes[i] = redisx.Change{Key: subjectHash, Data: how + session}
	}
	return changes
}

// end makes the changes in Redis, and has every process follow them.
func (a *Auth) end(ctx context.Context, changes []redisx.Change) error {
	return a.log.WriteAll(ctx, a.logouts(changes), changes)
}

// replay ends sessions in Redis. It undoes no later login, since that has another id and
// a later time.
func (a *Auth) replay(ctx context.Context, calls *redisx.Caller, changes []redisx.Change) ([]redisx.Change, error) {
	_, err := calls.DoAll(ctx, a.logouts(changes))
	return changes, err
}

func (a *Auth) logouts(changes []redisx.Change) (writes []redisx.Call) {
	for _, c := range changes {
		switch how, session := cutChange(c); how {
		case revoked, replaced:
			writes = append(writes, logoutScript.Call(a.key(c.Key), session, redisx.Flag(how == replaced)))
		case allBefore:
			writes = append(writes, logoutBeforeScript.Call(a.key(c.Key), redisx.Int(c.At)))
		}
	}
	return writes
}

func cutChange(c redisx.Change) (how, session string) {
	n := min(len(c.Data), 1)
	return c.Data[:n], c.Data[n:]
}

// pendingLogout looks among the logouts that Redis may lack. It returns the refusal if one
// has ended the session, and otherwise reports whether a LogoutAll may have.
func (a *Auth) pendingLogout(subjectHash, session string) (maybe bool, refused error) {
	parent, _, _ := strings.Cut(session, "~")
	for _, c := range a.log.Pending(subjectHash) {
		switch how, ended := cutChange(c); {
		case how == allBefore:
			maybe = true
		case ended != session && ended != parent:
		case how == revoked:
			return false, ErrRevoked
		case how == replaced:
			return false, ErrReplaced
		}
	}
	return maybe, nil
}
