package main

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"

	"golang.org/x/oauth2"

	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/jwtauth/sso"
)

type siteTokens struct {
	Access  string `json:"access_token"`
	Refresh string `json:"refresh_token"`
	ID      string `json:"id_token"`
}

func benchSSO(b *bench) {
	auth := b.auth("sso", must(jwtauth.GenerateKey()))
	site := sso.Client{ID: "blog", Secret: rand.Text(), RedirectURIs: []string{"https://blog.example.org/callback"}}
	server := must(sso.New(b.client(), "bench", sso.Config{Auth: auth, SignInURL: "/sign-in", Clients: []sso.Client{site}}))
	b.later(server.Close)
	authorize, token, introspect := server.Authorize(), server.Token(), server.Introspect()

	post := func(endpoint http.Handler, form url.Values) []byte {
		w, r := httptest.NewRecorder(), must(http.NewRequestWithContext(b.ctx, http.MethodPost, "/", strings.NewReader(form.Encode())))
		r.Header.Set("Content-Type", "application/x-www-form-urlencoded")
		r.SetBasicAuth(site.ID, site.Secret)
		endpoint.ServeHTTP(w, r)
		expect(w.Code == http.StatusOK, "the answer was %d: %s", w.Code, w.Body)
		return w.Body.Bytes()
	}
	signOn := func(session, scope string) (got siteTokens) {
		verifier := oauth2.GenerateVerifier()
		query := url.Values{"response_type": {"code"}, "client_id": {site.ID}, "scope": {scope}, "code_challenge_method": {"S256"}, "code_challenge": {oauth2.S256ChallengeFromVerifier(verifier)}}
		w, r := httptest.NewRecorder(), must(http.NewRequestWithContext(b.ctx, http.MethodGet, "/authorize?"+query.Encode(), nil))
		r.Header.Set("Cookie", "__Host-session="+session)
		authorize.ServeHTTP(w, r)
		code := must(url.Parse(w.Header().Get("Location"))).Query().Get("code")
		check(json.Unmarshal(post(token, url.Values{"grant_type": {"authorization_code"}, "code": {code}, "code_verifier": {verifier}}), &got))
		return got
	}
	newSession := func() string { return b.login(auth, rand.Text()).Access }
	active := func(token string) bool {
		return strings.Contains(string(post(introspect, url.Values{"token": {token}})), `"active":true`)
	}
	get := func(endpoint http.Handler, query, header, value string) int {
		w, r := httptest.NewRecorder(), must(http.NewRequestWithContext(b.ctx, http.MethodGet, "/?"+query, nil))
		r.Header.Set(header, value)
		endpoint.ServeHTTP(w, r)
		return w.Code
	}

	b.rateAlone("log in, authorize and trade the code, new users", func() side {
		return b.rate(callers, func(int) { expect(signOn(newSession(), "").Access != "", "the site got no token") })
	})
	b.rateAlone("introspect, 1,000 live tokens", func() side {
		tokens := make([]string, 1000)
		spread(len(tokens), func(i int) { tokens[i] = signOn(newSession(), "").Access })
		return b.rate(callers, func(n int) { expect(active(tokens[n%len(tokens)]), "a live token is not active") })
	})
	b.rateAlone("sign on with OpenID Connect, refresh, `UserInfo` and `Revoke`, new users", func() side {
		userInfo, revoke := server.UserInfo(), server.Revoke()
		return b.rate(callers, func(int) {
			got := signOn(newSession(), "openid")
			check(json.Unmarshal(post(token, url.Values{"grant_type": {"refresh_token"}, "refresh_token": {got.Refresh}}), &got))
			expect(get(userInfo, "", "Authorization", "Bearer "+got.Access) == http.StatusOK, "the site was told nothing of the user")
			post(revoke, url.Values{"token": {got.Refresh}})
			expect(!active(got.Access), "a revoked token is active")
		})
	})
	b.rateAlone("sign on with OpenID Connect and `EndSession`, new users", func() side {
		endSession := server.EndSession()
		return b.rate(callers, func(int) {
			session := newSession()
			got := signOn(session, "openid")
			status := get(endSession, "id_token_hint="+got.ID, "Cookie", "__Host-session="+session)
			expect(!active(got.Access), "the answer was %d, and the site's token is still active", status)
		})
	})
	b.serial("`Metadata`, `OpenIDConfiguration` and `JWKS`", func() func(int) {
		metadata, configuration, keys := server.Metadata(), server.OpenIDConfiguration(), auth.JWKS()
		return func(int) {
			b.page(metadata, "/", "token_endpoint")
			b.page(configuration, "/", "userinfo_endpoint")
			b.page(keys, "/", "P-256")
		}
	})
}
