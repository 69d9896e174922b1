package main

import (
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"path"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"golang.org/x/oauth2"

	"github.com/purlin/purlin/oauthlogin"
)

// cannedProvider answers within the process, by the last element of a request's path.
type cannedProvider map[string]string

func (p cannedProvider) RoundTrip(r *http.Request) (*http.Response, error) {
	w := httptest.NewRecorder()
	w.Header().Set("Content-Type", "application/json")
	fmt.Fprint(w, p[path.Base(r.URL.Path)])
	return w.Result(), nil
}

func benchProviders(b *bench) {
	key := must(rsa.GenerateKey(rand.Reader, 2048))
	idToken := must(jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.MapClaims{
		"iss": issuer, "aud": "shop", "sub": "7", "nonce": "nonce", "name": "Ann", "email": "ann@example.com", "exp": time.Now().Add(time.Hour).Unix(),
	}).SignedString(key))
	attempt := oauthlogin.Attempt{
		RedirectURL: "https://shop.example.com/callback", State: rand.Text(), Nonce: "nonce", Verifier: oauth2.GenerateVerifier(),
		Client: &http.Client{Transport: cannedProvider{
			"openid-configuration": fmt.Sprintf(`{"issuer":"%s","authorization_endpoint":"%[1]s/authorize","token_endpoint":"%[1]s/token","jwks_uri":"%[1]s/keys"}`, issuer),
			"keys":                 `{"keys":[{"kty":"RSA","e":"AQAB","n":"` + base64.RawURLEncoding.EncodeToString(key.N.Bytes()) + `"}]}`,
			"token":                `{"access_token":"token","token_type":"bearer","id_token":"` + idToken + `"}`,
			"access_token":         `{"access_token":"token","token_type":"bearer","openid":"1"}`,
			"user":                 `{"id":7,"login":"ann"}`,
			"emails":               `[{"email":"ann@example.com","primary":true,"verified":true}]`,
			"userinfo":             `{"openid":"1","unionid":"7","nickname":"Ann"}`,
		}},
	}
	identifying := func(name string, p oauthlogin.Provider) {
		b.serial(name+": `AuthURL` and `Identify`", func() func(int) {
			return func(int) {
				expect(strings.Contains(must(p.AuthURL(b.ctx, attempt)), attempt.State), "the URL lacks the state")
				expect(must(p.Identify(b.ctx, attempt, url.Values{"code": {"code"}})).Subject == "7", "the user is another")
			}
		})
	}
	identifying("GitHub", &oauthlogin.GitHub{ClientID: "shop", ClientSecret: "secret"})
	identifying("WeChat", &oauthlogin.WeChat{AppID: "shop", Secret: "secret"})
	identifying("OIDC", &oauthlogin.OIDC{Issuer: issuer, ClientID: "shop", ClientSecret: "secret"})
}
