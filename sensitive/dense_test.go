package sensitive_test

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin/sensitive"
)

func TestEnglishListWithMoreStatesThanTheDenseTableFindsEveryWord(t *testing.T) {
	random, words := rand.New(rand.NewPCG(6, 6)), make([]string, 20_000)
	for i := range words {
		letters := make([]byte, 8+random.IntN(8))
		for j := range letters {
			letters[j] = 'a' + byte(random.IntN(26))
		}
		words[i] = string(letters)
	}
	f, err := sensitive.New(sensitive.Words(append(words, "green tea")...), sensitive.Config{})
	require.NoError(t, err)
	assert.Len(t, f.Find(strings.Join(words, " and ")), len(words))
	assert.Empty(t, f.Find(strings.Join(words, "x ")+"x"))
	assert.Equal(t, "some ********* now", f.Mask("some green tea now"))
}
