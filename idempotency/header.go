package idempotency

import (
	"regexp"
	"strings"
	"sync"
)

// maxKey is the length of the longest Idempotency-Key, once unquoted.
const maxKey = 255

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
