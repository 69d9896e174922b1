package passhash_test

import (
	"context"
	"fmt"

	"github.com/purlin/purlin/passhash"
)

func Example() {
	hasher, err := passhash.New(passhash.Config{})
	if err != nil {
		panic(err)
	}
	ctx := context.Background()
	hash, err := hasher.Hash(ctx, "correct horse")
	if err != nil {
		panic(err)
	}
	fmt.Println(hash[:31])

	fmt.Println(hasher.Verify(ctx, "correct horse", hash))
	fmt.Println(hasher.Verify(ctx, "wrong horse", hash))
	fmt.Println(hasher.Verify(ctx, "correct horse", "")) // an unknown user
	// Output:
	// $argon2id$v=19$m=19456,t=2,p=1$
	// false <nil>
	// false passhash: the password is wrong
	// false passhash: the password is wrong
}
