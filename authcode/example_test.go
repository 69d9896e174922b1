package authcode_test

import (
	"context"
	"crypto/rand"
	"fmt"

	"github.com/purlin/purlin/authcode"
	"github.com/purlin/purlin/memredis"
)

func Example() {
	server, err := memredis.Start() // in production, your own Redis client
	if err != nil {
		panic(err)
	}
	defer server.Close()

	var onPhone string
	codes, err := authcode.New(server.Client(), "shop", authcode.Config{
		Secret:  []byte(rand.Text() + rand.Text()), // in production, from your secret store
		Regions: []string{"CN"},
		Sender: authcode.SenderFunc(func(_ context.Context, m authcode.Message) error {
			onPhone = m.Code // in production, call your SMS gateway
			return nil
		}),
	})
	if err != nil {
		panic(err)
	}
	defer codes.Close()

	ctx := context.Background()
	if err := codes.Send(ctx, authcode.Request{To: "138 0013 8000", Purpose: "sign-in", Client: "192.0.2.1"}); err != nil {
		panic(err)
	}
	fmt.Println(codes.Verify(ctx, "138 0013 8000", "sign-in", onPhone))
	_, err = codes.Verify(ctx, "138 0013 8000", "sign-in", onPhone)
	fmt.Println(err)
	// Output:
	// +8613800138000 <nil>
	// authcode: there is no code to check
}
