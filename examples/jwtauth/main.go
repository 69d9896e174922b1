// Command jwtauth follows a session: its token expires, it is refreshed, and it
// ends when a stolen refresh token is used:
//
//	go run ./examples/jwtauth
package main

import (
	"context"
	"fmt"
	"time"

	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/memredis"
)

func main() {
	if err := run(context.Background()); err != nil {
		panic(err)
	}
}

func run(ctx context.Context) error {
	server, err := memredis.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	key, err := jwtauth.GenerateKey() // a service keeps its key
	if err != nil {
		return err
	}
	auth, err := jwtauth.New(server.Client(), "shop", jwtauth.Config{
		Issuer: "https://shop.example.com", Audience: "shop", Keys: []jwtauth.Key{key},
	})
	if err != nil {
		return err
	}
	defer auth.Close()
	show := func(when string, pair jwtauth.Pair) {
		if claims, err := auth.Verify(ctx, pair.Access); err != nil {
			fmt.Printf("%-18s %v\n", when, err)
		} else {
			fmt.Printf("%-18s user %s on %s\n", when, claims.Subject, claims.Device)
		}
	}

	first, err := auth.Login(ctx, jwtauth.Identity{Subject: "42", Device: "a phone"})
	if err != nil {
		return err
	}
	show("after signing in", first)
	server.Advance(20 * time.Minute)
	show("20 minutes later", first)

	second, err := auth.Refresh(ctx, first.Refresh)
	if err != nil {
		return err
	}
	show("after refreshing", second)

	server.Advance(5 * time.Minute)
	_, err = auth.Refresh(ctx, first.Refresh)
	fmt.Printf("%-18s %v\n", "a thief refreshes", err)
	show("the owner is told", second)
	return nil
}
