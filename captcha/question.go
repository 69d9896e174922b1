package captcha

import (
	cryptorand "crypto/rand"
	"fmt"
	"math/rand/v2"
)

// alphabet is all that a question is written in.
const alphabet = "0123456789+−="

// newRandom returns a cryptographically strong generator for one question.
func newRandom() *rand.Rand {
	var seed [32]byte
	cryptorand.Read(seed[:])
	return rand.New(rand.NewChaCha8(seed))
}

// newQuestion draws the answer first. The sum of two random numbers would crowd
// round the middle, and reward guessing it.
func newQuestion(random *rand.Rand) (question string, answer int) {
	answer = random.IntN(100)
	small := 1 + random.IntN(19)
	if answer+small > 99 || answer >= small && random.IntN(2) == 0 {
		return fmt.Sprintf("%d+%d=", answer-small, small), answer
	}
	return fmt.Sprintf("%d−%d=", answer+small, small), answer
}
