package jwtauth

import (
	"crypto/elliptic"
	"math/big"

	"github.com/golang-jwt/jwt/v5"
)

// Anyone can turn an ES256 signature (r, s) into its twin (r, n−s), which verifies
// too. Other issuers emit either, so neither can be refused outright. Ours emits the
// lower, and says so in this member of the header, which the signature covers.
const lowSHeader = "lows"

// lowS returns the twin with the lower s, and whether that is another than sig.
func lowS(sig []byte) (low []byte, changed bool) {
	s := new(big.Int).SetBytes(sig[32:])
	twin := new(big.Int).Sub(elliptic.P256().Params().N, s)
	if twin.Cmp(s) > 0 {
		return sig, false
	}
	return append(sig[:32:32], twin.FillBytes(make([]byte, 32))...), true
}

// isTwin reports whether a verified token is a second spelling of the one issued.
func isTwin(token *jwt.Token) bool {
	if promised, _ := token.Header[lowSHeader].(bool); !promised || token.Method != jwt.SigningMethodES256 {
		return false
	}
	_, high := lowS(token.Signature)
	return high
}
