// Command authcode sends a code to the terminal, and lets you type it back:
//
//	go run ./examples/authcode
package main

import (
	"bufio"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"

	"github.com/purlin/purlin/authcode"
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
	codes, err := authcode.New(server.Client(), "shop", authcode.Config{
		Secret:  []byte(rand.Text() + rand.Text()), // a service keeps its secret
		Regions: []string{"CN"},
		Sender: authcode.SenderFunc(func(_ context.Context, m authcode.Message) error {
			_, err := fmt.Printf("SMS to %s: your code is %s. It works for %v.\n", m.To, m.Code, m.TTL)
			return err
		}),
	})
	if err != nil {
		return err
	}
	defer codes.Close()

	req := authcode.Request{To: "138 0013 8000", Purpose: "sign-in"}
	if err := codes.Send(ctx, req); err != nil {
		return err
	}
	fmt.Println("Asking again at once gives:", codes.Send(ctx, req))

	fmt.Println("Type the code:")
	typed := bufio.NewScanner(os.Stdin)
	for typed.Scan() {
		phone, err := codes.Verify(ctx, req.To, req.Purpose, typed.Text())
		if err == nil {
			fmt.Println("Signed in as", phone)
			return nil
		}
		if !errors.Is(err, authcode.ErrMismatch) {
			return err
		}
		fmt.Println("That is wrong. Try again:")
	}
	return typed.Err()
}
