package jwtauth_test

import (
	"strconv"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin/internal/test/testserver"
	"github.com/purlin/purlin/jwtauth"
)

func TestSmallerMaxSessionsReplacesOnlyItsOwnSessions(t *testing.T) {
	t.Parallel()
	eachRedis(t, func(t *testing.T, r *testserver.Redis) {
		usual, strict := newAuth(t, r.Client(), jwtauth.Config{MaxSessions: 3}), newAuth(t, r.Client(), jwtauth.Config{MaxSessions: 1})
		first, second := login(t, usual), login(t, usual)
		second = refresh(t, strict, second.Refresh)
		replaced, latest := login(t, strict), login(t, strict)
		refused(t, usual, replaced.Access, jwtauth.ErrReplaced)
		for _, pair := range []jwtauth.Pair{first, second, latest} {
			claimsOf(t, usual, pair.Access)
		}
		login(t, usual)
		refused(t, usual, latest.Access, jwtauth.ErrReplaced)
		assert.Len(t, sessions(t, usual), 3)
	})
}

func TestSessionCountsOnlyUnderTheIssuerAndAudienceOfItsLogin(t *testing.T) {
	t.Parallel()
	r := testserver.Embedded(t)
	production := newAuth(t, r.Client(), jwtauth.Config{})
	for _, cfg := range []jwtauth.Config{{Issuer: "https://staging.example.com"}, {Audience: "staging"}} {
		staging := newAuth(t, r.Client(), cfg)
		pair := refresh(t, staging, login(t, staging).Refresh)
		refused(t, production, pair.Access, jwtauth.ErrInvalid)
		refreshRefused(t, production, pair.Refresh, jwtauth.ErrInvalid)
		site, err := production.Site("forum")
		require.NoError(t, err)
		_, _, err = site.Login(t.Context(), user, claimsOf(t, staging, pair.Access).Session)
		require.ErrorIs(t, err, jwtauth.ErrInvalid)
		refresh(t, staging, pair.Refresh)
	}
}

func TestShorterMaxIdleDoesNotShortenASession(t *testing.T) {
	t.Parallel()
	r := testserver.Embedded(t)
	usual, strict := newAuth(t, r.Client(), jwtauth.Config{}), newAuth(t, r.Client(), jwtauth.Config{MaxIdle: time.Minute})
	pair := refresh(t, strict, login(t, usual).Refresh)
	r.Advance(time.Hour)
	login(t, strict) // sweeps out expired sessions
	refresh(t, usual, pair.Refresh)
}

func TestShorterMaxAgeRefusesASessionAndLeavesItToOthers(t *testing.T) {
	t.Parallel()
	r := testserver.Embedded(t)
	usual, strict := newAuth(t, r.Client(), jwtauth.Config{}), newAuth(t, r.Client(), jwtauth.Config{MaxAge: day})
	pair := login(t, usual)
	r.Advance(2 * day)
	refreshRefused(t, strict, pair.Refresh, jwtauth.ErrExpired)
	r.Advance(time.Hour) // past the grace period, had the token been rotated
	refresh(t, usual, pair.Refresh)
}

func TestShorterRefreshGraceDoesNotTakeARetryForReuse(t *testing.T) {
	t.Parallel()
	r := testserver.Embedded(t)
	usual, strict := newAuth(t, r.Client(), jwtauth.Config{}), newAuth(t, r.Client(), jwtauth.Config{RefreshGrace: time.Second})
	first := login(t, usual)
	latest := refresh(t, usual, first.Refresh)
	r.Advance(10 * time.Second)
	assert.Equal(t, latest.Refresh, refresh(t, strict, first.Refresh).Refresh)

	for range 2 {
		latest = refresh(t, strict, latest.Refresh)
		r.Advance(10 * time.Second)
	}
	assert.Equal(t, latest.Refresh, refresh(t, usual, first.Refresh).Refresh)
}

func TestSubjectKeepsAThousandSessionsAtSites(t *testing.T) {
	if testing.Short() {
		t.Skip("makes a thousand logins")
	}
	t.Parallel()
	r := testserver.RealRedis(t)
	a := newAuth(t, r.Client(), jwtauth.Config{})
	parent := claimsOf(t, a, login(t, a).Access).Session
	var sites []*jwtauth.Site
	var pairs []jwtauth.Pair
	for i := range 1001 {
		site, err := a.Site(strconv.Itoa(i))
		require.NoError(t, err)
		pair, _, err := site.Login(t.Context(), user, parent)
		require.NoError(t, err)
		sites, pairs = append(sites, site), append(pairs, pair)
		if i == 0 {
			r.Advance(2 * time.Millisecond) // makes the first the least recently used
		}
	}
	refused(t, sites[0], pairs[0].Access, jwtauth.ErrRevoked)
	claimsOf(t, sites[1], pairs[1].Access)
	claimsOf(t, sites[1000], pairs[1000].Access)
}
