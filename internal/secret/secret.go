// Package secret makes secrets, and the digests that are stored in their place.
package secret

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"encoding/binary"
	"hash"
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
	return digest(sha256.New(), parts)
}

// MAC returns the HMAC-SHA-256 of the parts, in unpadded base64url.
func MAC(key []byte, parts ...string) string {
	return digest(hmac.New(sha256.New, key), parts)
}

// Equal compares in constant time.
func Equal(a, b string) bool {
	return subtle.ConstantTimeCompare([]byte(a), []byte(b)) == 1
}

// digest puts each part's length before it, so that ("ab", "c") and ("a", "bc")
// differ.
func digest(h hash.Hash, parts []string) string {
	var buf []byte
	for _, part := range parts {
		buf = append(binary.AppendUvarint(buf, uint64(len(part))), part...)
	}
	h.Write(buf)
	return base64.RawURLEncoding.EncodeToString(h.Sum(nil))
}
