package idempotency

import (
	"errors"
	"regexp"
	"strings"
	"sync"
)

// maxKey is the length of the longest Idempotency-Key, once unquoted.
const maxKey = 255

var (
	// ErrKeyMissing means that a request lacks the Idempotency-Key that is required.
	ErrKeyMissing = errors.New("idempotency: the request has no Idempotency-Key")
	// ErrKeyInvalid means that a request's Idempotency-Key cannot be read.
	ErrKeyInvalid = errors.New("idempotency: the Idempotency-Key must be one text of 1 to 255 printable ASCII characters")
)

// quotedKey is a String of RFC 9651, as the draft asks for, with any parameters.
var quotedKey = sync.OnceValue(func() *regexp.Regexp {
	const text = `(?:[^"\\]|\\["\\])*`
	return regexp.MustCompile(`^"(` + text + `)"(?:; *[a-z*][a-z0-9_.*-]*(?:=(?:"` + text + `"|[^ ";,]+))?)*$`)
})

// parseKey reads the header's values. Most clients send the key bare, and that is
// the same key as the quoted one.
func parseKey(values []string) (string, error) {
	if len(values) != 1 || len(values[0]) > 4*maxKey {
		return "", ErrKeyInvalid
	}
	key := strings.Trim(values[0], " \t")
	if strings.HasPrefix(key, `"`) {
		match := quotedKey().FindStringSubmatch(key)
		if match == nil {
			return "", ErrKeyInvalid
		}
		key = strings.NewReplacer(`\"`, `"`, `\\`, `\`).Replace(match[1])
	}
	if key == "" || len(key) > maxKey || strings.ContainsFunc(key, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", ErrKeyInvalid
	}
	return key, nil
}
