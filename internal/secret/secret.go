// Package secret makes secrets, and the digests that are stored in their place.
package secret

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
)

// Len is the length of what New returns.
const Len = 26

// New returns 130 random bits as capital letters and digits.
func New() string {
	return rand.Text()[:Len]
}

// Hash returns the SHA-256 of the parts, in unpadded base64url. It is for
// secrets too long to guess; anything shorter needs MAC.
func Hash(parts ...string) string {
	sum := sha256.Sum256(join(make([]byte, 0, 128), parts))
	return encode(sum[:])
}

// MAC returns the HMAC-SHA-256 of the parts, in unpadded base64url.
func MAC(key []byte, parts ...string) string {
	mac := hmac.New(sha256.New, key)
	mac.Write(join(nil, parts))
	return encode(mac.Sum(nil))
}

// Equal compares in constant time.
func Equal(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1
}

// join puts each part's length before it, so that ("ab", "c") and ("a", "bc")
// differ.
func join(buf []byte, parts []string) []byte {
	for _, part := range parts {
		buf = append(binary.AppendUvarint(buf, uint64(len(part))), part...)
	}
	return buf
}

func encode(sum []byte) string {
	return string(base64.RawURLEncoding.AppendEncode(make([]byte, 0, 64), sum))
}
