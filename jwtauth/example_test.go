package jwtauth_test

import (
	"context"
	"fmt"

	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/memredis"
)

func Example() {
	server, err := memredis.Start() // in production, your own Redis client
	if err != nil {
		panic(err)
	}
	defer server.Close()
	key, err := jwtauth.GenerateKey() // in production, ParseKeyPEM of a saved one
	if err != nil {
		panic(err)
	}
	auth, err := jwtauth.New(server.Client(), "shop", jwtauth.Config{
		Issuer: "https://shop.example.com", Audience: "shop", Keys: []jwtauth.Key{key},
	})
	if err != nil {
		panic(err)
	}
	defer auth.Close()

	ctx := context.Background()
	pair, err := auth.Login(ctx, jwtauth.Identity{Subject: "42", Roles: []string{"buyer"}})
	if err != nil {
		panic(err)
	}
	claims, err := auth.Verify(ctx, pair.Access)
	if err != nil {
		panic(err)
	}
	fmt.Println(claims.Subject, claims.HasRole("buyer"))

	if err := auth.Logout(ctx, claims.Subject, claims.Session); err != nil {
		panic(err)
	}
	_, err = auth.Verify(ctx, pair.Access)
	fmt.Println(err)
	// Output:
	// 42 true
	// jwtauth: the session has ended
}
