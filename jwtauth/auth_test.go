package jwtauth_test

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/test/faultproxy"
	"github.com/purlin/purlin/internal/test/testserver"
	"github.com/purlin/purlin/jwtauth"
)

func TestMain(m *testing.M) { testserver.Main(m) }

const user = "user {7}"

var testKey = sync.OnceValues(jwtauth.GenerateKey)

func newAuth(t *testing.T, rdb redis.UniversalClient, cfg jwtauth.Config) *jwtauth.Auth {
	t.Helper()
	cfg.Issuer, cfg.Audience = cmp.Or(cfg.Issuer, "https://id.example.com"), cmp.Or(cfg.Audience, "shop")
	if cfg.Keys == nil {
		key, err := testKey()
		require.NoError(t, err)
		cfg.Keys = []jwtauth.Key{key}
	}
	a, err := jwtauth.New(rdb, "test", cfg)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, a.Close()) })
	return a
}

func login(t *testing.T, a *jwtauth.Auth) jwtauth.Pair {
	t.Helper()
	pair, err := a.Login(t.Context(), jwtauth.Identity{Subject: user, Device: "phone", Roles: []string{"buyer"}})
	require.NoError(t, err)
	return pair
}

func claimsOf(t *testing.T, v jwtauth.Verifier, token string) *jwtauth.Claims {
	t.Helper()
	claims, err := v.Verify(t.Context(), token)
	require.NoError(t, err)
	return claims
}

func refused(t *testing.T, v jwtauth.Verifier, token string, want error) {
	t.Helper()
	claims, err := v.Verify(t.Context(), token)
	assert.ErrorIs(t, err, want)
	assert.Nil(t, claims)
}

func sessions(t *testing.T, a *jwtauth.Auth) []jwtauth.Session {
	t.Helper()
	all, err := a.Sessions(t.Context(), user)
	require.NoError(t, err)
	return all
}

// subjectKeys leaves out the keys of the change log, whose lives and sizes are its own.
func subjectKeys(r *testserver.Redis) map[string]time.Duration {
	keys := r.Keys()
	maps.DeleteFunc(keys, func(key string, ttl time.Duration) bool { return !isSubjectKey(key) && ttl > 0 })
	return keys
}

func isSubjectKey(key string) bool {
	return strings.HasPrefix(key, "test:jwtauth:") && !strings.HasSuffix(key, ":log") && !strings.Contains(key, "{watermark-")
}

// eachRedis leaves out the cluster's node with -short, since that takes seconds to start.
func eachRedis(t *testing.T, test func(*testing.T, *testserver.Redis)) {
	t.Helper()
	if !testing.Short() {
		testserver.EachRedis(t, test)
		return
	}
	t.Run("embedded", func(t *testing.T) { test(t, testserver.Embedded(t)) })
	t.Run("redis", func(t *testing.T) { test(t, testserver.RealRedis(t)) })
}

func TestEachCallerGetsItsOwnClaims(t *testing.T) {
	eachRedis(t, func(t *testing.T, r *testserver.Redis) {
		a := newAuth(t, r.Client(), jwtauth.Config{})
		pair := login(t, a)
		assert.WithinDuration(t, time.Now().Add(15*time.Minute), pair.AccessExpires, 5*time.Second)
		assert.WithinDuration(t, time.Now().Add(14*24*time.Hour), pair.RefreshExpires, 5*time.Second)
		for range 2 {
			c := claimsOf(t, a, pair.Access)
			assert.Equal(t, []string{user, "phone", sessions(t, a)[0].ID}, []string{c.Subject, c.Device, c.Session})
			assert.True(t, c.HasRole("buyer") && !c.HasRole("admin") && c.Expires.Equal(pair.AccessExpires))
			c.Subject, c.Roles[0] = "another", "admin"
		}
		for key, ttl := range subjectKeys(r) {
			assert.InDelta(t, 14*24, ttl.Hours(), 1)
			assert.NotContains(t, fmt.Sprint(r.Admin().HGetAll(t.Context(), key).Val()), strings.Split(pair.Refresh, ".")[4])
		}
	})
}

func TestLogoutTakesEffectAtOnceOnEveryInstance(t *testing.T) {
	eachRedis(t, func(t *testing.T, r *testserver.Redis) {
		a, other := newAuth(t, r.Client(), jwtauth.Config{}), newAuth(t, r.Client(), jwtauth.Config{})
		phone, laptop := login(t, a), login(t, a)
		session := claimsOf(t, other, phone.Access).Session
		require.NoError(t, a.Logout(t.Context(), "someone else", session))
		claimsOf(t, other, phone.Access)

		require.NoError(t, a.Logout(t.Context(), user, session))
		refused(t, other, phone.Access, jwtauth.ErrRevoked)
		refreshRefused(t, other, phone.Refresh, jwtauth.ErrRevoked)
		claimsOf(t, other, laptop.Access)

		require.NoError(t, a.LogoutAll(t.Context(), user))
		sameSecond := login(t, a)
		refused(t, other, laptop.Access, jwtauth.ErrRevoked)
		claimsOf(t, other, sameSecond.Access)

		r.Flush()
		refused(t, other, sameSecond.Access, jwtauth.ErrRevoked)
	})
}

func TestLoginBeyondTheLimitReplacesTheOldest(t *testing.T) {
	eachRedis(t, func(t *testing.T, r *testserver.Redis) {
		a := newAuth(t, r.Client(), jwtauth.Config{MaxSessions: 2})
		first, second, third := login(t, a), login(t, a), login(t, a)
		refused(t, a, first.Access, jwtauth.ErrReplaced)
		refreshRefused(t, a, first.Refresh, jwtauth.ErrReplaced)
		listed := sessions(t, a)
		require.Len(t, listed, 2)
		assert.Equal(t, claimsOf(t, a, third.Access).Session, listed[0].ID)
		assert.Equal(t, claimsOf(t, a, second.Access).Session, listed[1].ID)

		var wg sync.WaitGroup
		for range 4 {
			other := newAuth(t, r.Client(), jwtauth.Config{MaxSessions: 2})
			wg.Go(func() {
				for range 25 {
					_, err := other.Login(t.Context(), jwtauth.Identity{Subject: user})
					assert.NoError(t, err)
				}
			})
		}
		wg.Wait()
		assert.Len(t, sessions(t, a), 2)
		for key := range subjectKeys(r) {
			assert.Less(t, r.Admin().HLen(t.Context(), key).Val(), int64(60), "the hash stays small")
		}
	})
}

func TestLostRepliesAndDelayedDuplicatesNeitherReviveNorEndASession(t *testing.T) {
	eachRedis(t, func(t *testing.T, r *testserver.Redis) {
		rdb, proxy := r.Proxied()
		a := newAuth(t, rdb, jwtauth.Config{MaxSessions: 1})
		var pair jwtauth.Pair
		proxy.LoseReply(t, faultproxy.Scripts, func() { pair = login(t, a) })
		session := claimsOf(t, a, pair.Access).Session
		proxy.LoseReply(t, faultproxy.Scripts, func() { require.NoError(t, a.Logout(t.Context(), user, session)) })
		refused(t, a, pair.Access, jwtauth.ErrRevoked)

		logoutAll := func() { require.NoError(t, a.LogoutAll(t.Context(), user)) }
		deliver := proxy.HoldRequest(t, faultproxy.Scripts, func() { pair = login(t, a) })
		proxy.LoseReply(t, faultproxy.Scripts, logoutAll)
		deliver()
		refused(t, a, pair.Access, jwtauth.ErrRevoked)

		deliver = proxy.HoldRequest(t, faultproxy.Scripts, logoutAll)
		pair = login(t, a)
		deliver()
		claimsOf(t, a, pair.Access)
	})
}

func TestOutageIsUnavailableUnlessSignaturesAreTrusted(t *testing.T) {
	t.Parallel()
	rdb, proxy := testserver.Embedded(t).Proxied()
	a, trusting := newAuth(t, rdb, jwtauth.Config{}), newAuth(t, rdb, jwtauth.Config{TrustSignatures: true})
	pair := login(t, a)
	claimsOf(t, a, pair.Access)
	proxy.Down()
	refused(t, a, pair.Access, purlin.ErrUnavailable)
	refreshRefused(t, trusting, pair.Refresh, purlin.ErrUnavailable)
	claimsOf(t, trusting, pair.Access)
	refused(t, trusting, pair.Access+"A", jwtauth.ErrInvalid)
}

func Test64BitIDInExtraIsNotRounded(t *testing.T) {
	type extra struct {
		Tenant int64 `json:"tenant"`
	}
	a := newAuth(t, testserver.Embedded(t).Client(), jwtauth.Config{})
	pair, err := a.Login(t.Context(), jwtauth.Identity{Subject: user, Extra: extra{math.MaxInt64}})
	require.NoError(t, err)
	for _, token := range []string{pair.Access, refresh(t, a, pair.Refresh).Access} {
		var typed extra
		require.NoError(t, claimsOf(t, a, token).Decode(&typed))
		assert.Equal(t, extra{math.MaxInt64}, typed)
		var loose map[string]any
		require.NoError(t, claimsOf(t, a, token).Decode(&loose))
		assert.Equal(t, json.Number("9223372036854775807"), loose["tenant"])
	}
}

func TestBadIdentityBeginsNoSession(t *testing.T) {
	r := testserver.Embedded(t)
	a := newAuth(t, r.Client(), jwtauth.Config{})
	for want, id := range map[string]jwtauth.Identity{
		"subject is empty":         {},
		"limit is 1024":            {Subject: strings.Repeat("s", 1025)},
		"must be UTF-8":            {Subject: "\xff"},
		"Extra must be UTF-8":      {Subject: user, Extra: json.RawMessage("{\"name\":\"Ren\xe9\"}")},
		"a JSON object":            {Subject: user, Extra: []int{1}},
		`registered claim "exp"`:   {Subject: user, Extra: map[string]int{"exp": 1}},
		`registered claim "Roles"`: {Subject: user, Extra: struct{ Roles []string }{}},
		"limit is 8192":            {Subject: user, Device: strings.Repeat("d", 7000)},
	} {
		_, err := a.Login(t.Context(), id)
		assert.ErrorContains(t, err, want)
	}
	assert.Empty(t, r.Keys())
}

func TestBadConfigIsNamed(t *testing.T) {
	key, err := testKey()
	require.NoError(t, err)
	keys, rdb := []jwtauth.Key{key}, testserver.Embedded(t).Client()
	for want, cfg := range map[string]jwtauth.Config{
		"Issuer and Audience": {Issuer: "i", Keys: keys},
		"Keys are required":   {Issuer: "i", Audience: "a", Keys: []jwtauth.Key{{}}},
		"a second or more":    {Issuer: "i", Audience: "a", Keys: keys, AccessTTL: 900},
		"MaxSessions":         {Issuer: "i", Audience: "a", Keys: keys, MaxSessions: -1},
	} {
		_, err := jwtauth.New(rdb, "test", cfg)
		assert.ErrorContains(t, err, want)
	}
}

func TestLoginInTheSameSecondAsLogoutAllWorks(t *testing.T) {
	eachRedis(t, func(t *testing.T, r *testserver.Redis) {
		a := newAuth(t, r.Client(), jwtauth.Config{})
		before := login(t, a)
		for range 10 { // most of them within one second
			require.NoError(t, a.LogoutAll(t.Context(), user))
			after := login(t, a)
			refused(t, a, before.Access, jwtauth.ErrRevoked)
			claimsOf(t, a, after.Access)
			before = after
		}
	})
}

func TestErrRefusedMatchesEveryRefusalAndNoFault(t *testing.T) {
	for _, err := range []error{jwtauth.ErrInvalid, jwtauth.ErrExpired, jwtauth.ErrRevoked, jwtauth.ErrReplaced, jwtauth.ErrNoToken} {
		assert.ErrorIs(t, err, jwtauth.ErrRefused)
	}
	a := newAuth(t, testserver.Embedded(t).Client(), jwtauth.Config{})
	pair := login(t, a)
	require.NoError(t, a.Close())
	_, err := a.Refresh(t.Context(), pair.Refresh)
	assert.ErrorIs(t, err, purlin.ErrClosed)
	assert.NotErrorIs(t, err, jwtauth.ErrRefused)
}
