package idempotency

import (
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

// spellings maps a header to its key, or to "" if it is refused.
var spellings = map[string]string{
	`8e03978e-40d5`: "8e03978e-40d5", `"8e03978e-40d5"`: "8e03978e-40d5", " a b\t": "a b", `a"b`: `a"b`, `a;b=1`: `a;b=1`,
	`"a\"b\\"`: `a"b\`, `"a";v=1;w="x;y"`: "a", `" a"`: " a",
	``: "", `""`: "", `"a`: "", `"a"b`: "", `"a\n"`: "", `"a", "b"`: "", `"a";`: "", "a\x00": "", "é": "", "\"\xff\"": "",
	strings.Repeat("k", 255): strings.Repeat("k", 255), strings.Repeat("k", 256): "",
	`"` + strings.Repeat(`\\`, 255) + `"`: strings.Repeat(`\`, 255),
}

func TestKeysMayBeQuotedOrBare(t *testing.T) {
	for header, want := range spellings {
		key, err := parseKey([]string{header})
		assert.Equal(t, want, key, "%q", header)
		assert.Equal(t, want == "", err != nil, "%q", header)
	}
}

// Go quotes printable ASCII just as RFC 9651 does, so it is the model.
func FuzzKey(f *testing.F) {
	for header := range spellings {
		f.Add(header)
	}
	f.Fuzz(func(t *testing.T, header string) {
		key, err := parseKey([]string{header})
		if err != nil {
			require.ErrorIs(t, err, ErrKeyInvalid)
			return
		}
		require.Regexp(t, `^[ -~]{1,255}$`, key)
		header = strings.Trim(header, " \t")
		require.True(t, header == key || strings.HasPrefix(header, strconv.Quote(key)))
		again, err := parseKey([]string{strconv.Quote(key)})
		require.NoError(t, err)
		require.Equal(t, key, again)
	})
}
