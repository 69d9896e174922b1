// Command passhash moves a user off MD5: first without the password, and then for
// good at the next sign-in:
//
//	go run ./examples/passhash
package main

import (
	"context"
	"fmt"

	"github.com/purlin/purlin/passhash"
)

func main() {
	if err := run(context.Background()); err != nil {
		panic(err)
	}
}

func run(ctx context.Context) error {
	hasher, err := passhash.New(passhash.Config{LegacySalt: "1a2b3c4d"})
	if err != nil {
		return err
	}
	stored, err := passhash.Legacy("922932e28ce795a58da3b07df78d79cf", "x7Qp") // the old table's two columns
	if err != nil {
		return err
	}
	fmt.Println("as it was:    ", stored)

	if stored, err = hasher.Wrap(ctx, stored); err != nil {
		return err
	}
	fmt.Println("wrapped:      ", stored)

	const typed = "correct horse"
	rehash, err := hasher.Verify(ctx, typed, stored)
	if err != nil {
		return err
	}
	if rehash {
		if stored, err = hasher.Hash(ctx, typed); err != nil {
			return err
		}
	}
	fmt.Println("after sign-in:", stored)
	return nil
}
