package main

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/jwtauth"
)

// benchSessions has jwtauth's rows other than Verify and Logout.
func benchSessions(b *bench) {
	const users = 1000
	b.rates("Login that replaces the oldest of ten sessions", "golang-jwt ES256 and a SET", func() (side, side) {
		return b.loggingIn(users, true), b.newBareSessions().loggingIn(users)
	})
	b.rates("Login, new users", "golang-jwt ES256 and a SET", func() (side, side) {
		return b.loggingIn(users, false), b.newBareSessions().loggingIn(users)
	})
	b.rates("Refresh, 1,000 sessions", "golang-jwt ES256, GETDEL and SET", func() (side, side) {
		return b.refreshing(users), b.newBareSessions().refreshing(users)
	})
	b.rates("Refresh, 10,000 sessions", itself, func() (side, side) { return b.refreshing(10 * users), b.refreshing(users) })
	b.rates("middleware, a cookie, 1,000 live tokens", "golang-jwt ES256 and a GET", func() (side, side) {
		return b.guarding(users), b.newBareSessions().guarding(users)
	})
	b.rates("middleware, a cookie, 10,000 live tokens", itself, func() (side, side) { return b.guarding(10 * users), b.guarding(users) })
	b.rates("`KeyVerifier` and `RequireRole`, 1,000 live tokens", "golang-jwt ES256 and a GET", func() (side, side) {
		key := must(jwtauth.GenerateKey())
		auth, verifier := b.auth(rand.Text(), key), must(jwtauth.NewKeyVerifier(jwtauth.KeyVerifierConfig{Issuer: issuer, Audience: audience, Keys: []jwtauth.Key{key.Public()}}))
		b.later(verifier.Close)
		done := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
		guarded := must(jwtauth.Middleware(verifier, jwtauth.MiddlewareConfig{}))(jwtauth.RequireRole("buyer")(done))
		return b.visiting(users, func(user string) string { return b.login(auth, user).Access }, guarded), b.newBareSessions().guarding(users)
	})
	b.rateAlone("log in, a `Site`'s `Login`, `Refresh` and `Verify`, and `Decode`, new users", func() side {
		auth := b.auth(rand.Text(), must(jwtauth.GenerateKey()))
		site := must(auth.Site("blog"))
		return b.rate(callers, func(int) {
			user := must(auth.Verify(b.ctx, b.login(auth, rand.Text()).Access))
			pair, _, err := site.Login(b.ctx, user.Subject, user.Session)
			pair = must(site.Refresh(b.ctx, must(pair, err).Refresh))
			var claims struct{ Sub string }
			check(must(site.Verify(b.ctx, pair.Access)).Decode(&claims))
			expect(claims.Sub == user.Subject, "the site has another user")
		})
	})
	b.serial("a key to PEM and back", func() func(int) {
		key := must(jwtauth.GenerateKey())
		return func(int) {
			pem := must(key.MarshalPEM())
			expect(bytes.Equal(must(must(jwtauth.ParseKeyPEM(pem)).MarshalPEM()), pem), "the key has changed")
		}
	})
	b.serial("`Cookies`: `Set`, `RefreshToken` and `Clear`", func() func(int) {
		var cookies jwtauth.Cookies
		pair := b.login(b.auth(rand.Text(), must(jwtauth.GenerateKey())), "user")
		return func(int) {
			w := httptest.NewRecorder()
			check(cookies.Set(w, pair))
			refresh, _, _ := strings.Cut(w.Header()["Set-Cookie"][1], ";")
			expect(cookies.RefreshToken(&http.Request{Header: http.Header{"Cookie": {refresh}}}) == pair.Refresh, "the cookie lacks the token")
			cookies.Clear(w)
			expect(len(w.Header()["Set-Cookie"]) == 4, "the cookies were not cleared")
		}
	})
	b.rateAlone("`Login`, `Sessions` and `LogoutAll`, new users", func() side {
		auth := b.auth(rand.Text(), must(jwtauth.GenerateKey()))
		return b.rate(callers, func(int) {
			user := rand.Text()
			b.login(auth, user)
			expect(len(must(auth.Sessions(b.ctx, user))) == 1, "the session is not listed")
			check(auth.LogoutAll(b.ctx, user))
		})
	})
}

func (b *bench) login(auth *jwtauth.Auth, subject string) jwtauth.Pair {
	return must(auth.Login(b.ctx, jwtauth.Identity{Subject: subject, Roles: []string{"buyer"}}))
}

// loggingIn signs in the same users again and again, so that each is at MaxSessions, or else new ones.
func (b *bench) loggingIn(count int, again bool) side {
	auth, users := b.auth(rand.Text(), must(jwtauth.GenerateKey())), numbered("user:", count)
	if again {
		spread(10*count, func(i int) { b.login(auth, users[i%count]) })
	}
	return b.rate(callers, func(n int) {
		user := users[n%count]
		if !again {
			user = rand.Text()
		}
		expect(b.login(auth, user).Access != "", "Purlin gave no token")
	})
}

// rotating has each of a number of tokens traded for its successor, by one goroutine at a time.
func (b *bench) rotating(count int, first func(user string) string, trade func(token string) string) side {
	users, tokens := numbered("user:", count), make(chan string, count)
	spread(count, func(i int) { tokens <- first(users[i]) })
	return b.rate(callers, func(int) {
		old := <-tokens
		next := trade(old)
		expect(next != old, "the refresh token was not rotated")
		tokens <- next
	})
}

func (b *bench) refreshing(count int) side {
	auth := b.auth(rand.Text(), must(jwtauth.GenerateKey()))
	return b.rotating(count, func(user string) string { return b.login(auth, user).Refresh },
		func(token string) string { return must(auth.Refresh(b.ctx, token)).Refresh })
}

// visiting sends requests with a session's cookie to a handler that answers 204 to a known user.
func (b *bench) visiting(count int, accessToken func(user string) string, handler http.Handler) side {
	users, requests := numbered("user:", count), make([]*http.Request, count)
	spread(count, func(i int) {
		requests[i] = httptest.NewRequestWithContext(b.ctx, http.MethodGet, "/", nil)
		requests[i].Header.Set("Cookie", "__Host-session="+accessToken(users[i])+"; __Host-session-refresh="+strings.Repeat("r", 150))
	})
	visit := func(n int) {
		w := httptest.NewRecorder()
		handler.ServeHTTP(w, requests[n%count])
		expect(w.Code == http.StatusNoContent, "the status is %d", w.Code)
	}
	for range 2 {
		spread(count, visit)
	}
	return b.rate(callers, visit)
}

func (b *bench) guarding(count int) side {
	auth := b.auth(rand.Text(), must(jwtauth.GenerateKey()))
	guard := must(jwtauth.Middleware(auth, jwtauth.MiddlewareConfig{}))
	return b.visiting(count, func(user string) string { return b.login(auth, user).Access },
		guard(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })))
}

// bareSessions is what a service writes by hand. It has no limit on sessions, no grace period
// and no reuse detection.
type bareSessions struct {
	*bench
	rdb *redis.Client
	key *ecdsa.PrivateKey
}

func (b *bench) newBareSessions() bareSessions {
	return bareSessions{b, b.client(), must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))}
}

func (s bareSessions) begin(user string) (access, session string) {
	c := newPeerClaims(user)
	check(s.rdb.Set(s.ctx, "session:"+c.ID, user, time.Hour).Err())
	return must(jwt.NewWithClaims(jwt.SigningMethodES256, c).SignedString(s.key)), c.ID
}

func (s bareSessions) loggingIn(count int) side {
	users := numbered("user:", count)
	return s.rate(callers, func(n int) { s.begin(users[n%count]) })
}

func (s bareSessions) refreshing(count int) side {
	begin := func(user string) string { _, session := s.begin(user); return session }
	return s.rotating(count, begin, func(token string) string { return begin(must(s.rdb.GetDel(s.ctx, "session:"+token).Result())) })
}

func (s bareSessions) guarding(count int) side {
	parser := newParser(jwt.SigningMethodES256)
	return s.visiting(count, func(user string) string { access, _ := s.begin(user); return access },
		http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			var c peerClaims
			must(parser.ParseWithClaims(must(r.Cookie("__Host-session")).Value, &c, func(*jwt.Token) (any, error) { return &s.key.PublicKey, nil }))
			if must(s.rdb.Get(r.Context(), "session:"+c.ID).Result()) == c.Subject {
				w.WriteHeader(http.StatusNoContent)
			}
		}))
}
