package jwtauth

import (
	"bytes"
	"cmp"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/golang-jwt/jwt/v5"

	"github.com/purlin/purlin/internal/secret"
)

const (
	tokenType = "at+jwt" // RFC 9068
	maxToken  = 8 << 10
)

var errPublicKey = errors.New("jwtauth: the first of Keys is a public key, which cannot sign")

// identity is an Identity as it is stored, and as it appears in a token.
type identity struct {
	Subject string          `json:"sub"`
	Device  string          `json:"device,omitempty"`
	Roles   []string        `json:"roles,omitempty"`
	Extra   json.RawMessage `json:"extra,omitempty"` // in a token, its members are claims
	Scope   string          `json:"scope,omitempty"` // is empty but for a site's session

	// Service is a digest of the Issuer and Audience that began the session, under which
	// alone it counts. A session of the first release has none until it is refreshed.
	Service string `json:"service,omitempty"`

	// Grace is the RefreshGrace of the process that last rotated the session. A process
	// with a shorter one must not take a retry for reuse.
	Grace time.Duration `json:"grace,omitempty"`
}

func newIdentity(id Identity) (identity, error) {
	if err := pkg.RequireID("subject", id.Subject); err != nil {
		return identity{}, err
	}
	// JSON would turn bytes that are not UTF-8 into one character, and so two users into one.
	if slices.ContainsFunc(append([]string{id.Subject}, id.Roles...), func(s string) bool { return !utf8.ValidString(s) }) {
		return identity{}, pkg.Invalid("the subject and roles must be UTF-8")
	}
	extra, err := marshalExtra(id.Extra)
	if err != nil {
		return identity{}, err
	}
	return identity{Subject: id.Subject, Device: id.Device, Roles: id.Roles, Extra: extra}, nil
}

// marshalExtra returns a JSON object with at least one member, or nil. It refuses the
// registered claims, and any that are reserved.
func marshalExtra(extra any, reserved ...string) (json.RawMessage, error) {
	data, err := json.Marshal(extra)
	if err != nil {
		return nil, pkg.Invalid("marshalling Extra: %w", err)
	}
	if !utf8.Valid(data) { // a json.RawMessage goes through unchecked, and Verify would refuse it
		return nil, pkg.Invalid("Extra must be UTF-8")
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(data, &members) != nil {
		return nil, pkg.Invalid("Extra must marshal to a JSON object")
	}
	for name := range members {
		for _, ours := range append(reserved, "iss", "sub", "aud", "exp", "nbf", "iat", "jti", "sid", "device", "roles") {
			// Go's decoder, among others, would let "Roles" stand for "roles".
			if strings.EqualFold(name, ours) {
				return nil, pkg.Invalid("Extra must not have the registered claim %q", name)
			}
		}
	}
	if len(members) == 0 {
		return nil, nil
	}
	return data, nil
}

// tokenHeader is the JOSE header that this package writes.
type tokenHeader struct {
	Algorithm string `json:"alg"`
	KeyID     string `json:"kid"`
	LowS      bool   `json:"lows,omitempty"` // see lowSHeader
	Type      string `json:"typ"`
}

// ownClaims is the claims that this package writes.
type ownClaims struct {
	jwt.RegisteredClaims
	Session string   `json:"sid"`
	Client  string   `json:"client_id,omitempty"`
	Scope   string   `json:"scope,omitempty"`
	Device  string   `json:"device,omitempty"`
	Roles   []string `json:"roles,omitempty"`
}

// draft returns an access token without its signature, which expires in the second of expires.
func (s *Site) draft(id identity, session string, now, expires time.Time) (string, error) {
	cfg := &s.auth.cfg
	if !cfg.canSign() {
		return "", errPublicKey
	}
	claims := ownClaims{Session: session, Client: s.audience, Scope: id.Scope, Device: id.Device, Roles: id.Roles, RegisteredClaims: jwt.RegisteredClaims{
		Issuer: cfg.Issuer, Audience: jwt.ClaimStrings{s.audience}, Subject: id.Subject, ID: secret.New(),
		IssuedAt: jwt.NewNumericDate(now), ExpiresAt: jwt.NewNumericDate(expires),
	}}
	// Extra may give these two, and no claim may be there twice.
	var extra map[string]json.RawMessage
	_ = json.Unmarshal(id.Extra, &extra) // fails only if there is no Extra
	if extra["client_id"] != nil {
		claims.Client = ""
	}
	if extra["scope"] != nil {
		claims.Scope = ""
	}
	return cfg.Keys[0].k.draft(tokenType, claims, id.Extra)
}

// draft returns a token of the type typ without its signature, if the whole is not too
// large. Its claims are the members of own and of extra.
func (k *key) draft(typ string, own any, extra json.RawMessage) (string, error) {
	encode, es256 := base64.RawURLEncoding.EncodeToString, k.method == jwt.SigningMethodES256
	header, headerErr := json.Marshal(tokenHeader{k.method.Alg(), k.id, es256 && typ == tokenType, typ})
	claims, claimsErr := json.Marshal(own)
	if extra != nil { // both are objects, and become one
		claims = slices.Concat(bytes.TrimSuffix(claims, []byte("}")), []byte(","), extra[1:])
	}
	text := encode(header) + "." + encode(claims)
	size := len(text) + 1 + base64.RawURLEncoding.EncodedLen(k.signatureSize())
	return text, cmp.Or(pkg.Wrap(cmp.Or(headerErr, claimsErr)), pkg.CheckSize("token", size, maxToken))
}

func (k *key) signatureSize() int {
	if public, ok := k.public.(*rsa.PublicKey); ok {
		return public.Size()
	} else if k.method == jwt.SigningMethodHS256 {
		return 32
	}
	return 64
}

// sign completes a draft.
func (k *key) sign(draft string) (string, error) {
	signature, err := k.method.Sign(draft, k.private)
	if err != nil {
		return "", fmt.Errorf("jwtauth: signing: %w", err)
	}
	if k.method == jwt.SigningMethodES256 {
		signature, _ = lowS(signature)
	}
	return draft + "." + base64.RawURLEncoding.EncodeToString(signature), nil
}

func readIdentity(stored string) (who identity, err error) {
	if err := json.Unmarshal([]byte(stored), &who); err != nil {
		return who, fmt.Errorf("jwtauth: a session in Redis is damaged: %w", err)
	}
	return who, nil
}
