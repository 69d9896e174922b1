package main

import (
	"bytes"
	"errors"
	"strings"

	"golang.org/x/crypto/argon2"
	"golang.org/x/crypto/bcrypt"

	"github.com/purlin/purlin/passhash"
)

func benchPasshash(b *bench) {
	const password, signIns = "correct horse", 4
	old := string(must(bcrypt.GenerateFromPassword([]byte(password), bcrypt.DefaultCost)))
	hasher := must(passhash.New(passhash.Config{OtherHashes: []string{old}}))
	hash := must(hasher.Hash(b.ctx, password))
	verify := func(int) { must(hasher.Verify(b.ctx, password, hash)) }
	bare := func() []byte { return argon2.IDKey([]byte(password), make([]byte, 16), 2, 19<<10, 1, 32) }
	digest := bare()
	b.rates("verify, 4 goroutines", "x/crypto/argon2, with no bounds", func() (side, side) {
		return b.rate(signIns, verify), b.rate(signIns, func(int) { expect(bytes.Equal(bare(), digest), "argon2 gave another digest") })
	})
	b.rates("verify, 40 goroutines", itself, func() (side, side) { return b.rate(10*signIns, verify), b.rate(signIns, verify) })
	b.serial("`Hash`, and `Wrap` of a `Legacy` hash, in turn", func() func(int) {
		legacy := must(passhash.Legacy(strings.Repeat("0", 32), "salt"))
		return func(n int) {
			hashing, text := hasher.Hash, password
			if n%2 == 1 {
				hashing, text = hasher.Wrap, legacy
			}
			expect(strings.Contains(must(hashing(b.ctx, text)), "argon2id"), "the hash is not argon2id")
		}
	})

	refusal := func(hash string) side {
		return b.rate(1, func(int) {
			_, err := hasher.Verify(b.ctx, "wrong", hash)
			expect(errors.Is(err, passhash.ErrMismatch), "a wrong password gave %v", err)
		}).inverse()
	}
	b.compare(row{work: "refuse an unknown user, one goroutine", peer: "itself, a user with bcrypt", unit: milliseconds}, refusal(""), refusal(old))
}
