package secret_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/purlin/purlin/internal/secret"
)

func TestSealedTextOpensOnlyWithAllItsParts(t *testing.T) {
	sealed, err := secret.Seal(nil, []byte("a token"), "scope", "key")
	require.NoError(t, err)
	assert.NotContains(t, string(sealed), "a token")
	plain, err := secret.Open(sealed, "scope", "key")
	require.NoError(t, err)
	assert.Equal(t, "a token", string(plain))
	for _, parts := range [][]string{{"scope"}, {"scope", "other"}, {"scopek", "ey"}} {
		_, err := secret.Open(sealed, parts...)
		assert.Error(t, err)
	}
}

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func TestNewSecretsDiffer(t *testing.T) {
	a, b := secret.New(), secret.New()
	assert.Regexp(t, "^[A-Z2-7]{26}$", a)
	assert.False(t, secret.Equal(a, b))
	assert.True(t, secret.Equal(a, a))
}

// Digests are stored, so they must never change. These come from OpenSSL, over
// the bytes "\x02ab\x01c".
func TestDigestsAreStable(t *testing.T) {
	assert.Equal(t, "wVC1NqDXRQ9dBA2NrI9pJM4I5fAVxZTjQ-nkhUY-87s", secret.Hash("ab", "c"))
	assert.Equal(t, "sAkpBNBond4233XS5ieVBWFvYUlGwlwcFvq9MV_ZVwg", secret.MAC([]byte("key"), "ab", "c"))
	assert.NotEqual(t, secret.Hash("ab", "c"), secret.Hash("a", "bc"))
}
