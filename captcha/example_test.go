package captcha_test

import (
	"context"
	"fmt"

	"github.com/purlin/purlin/captcha"
	"github.com/purlin/purlin/memredis"
)

func Example() {
	server, err := memredis.Start() // in production, your own Redis client
	if err != nil {
		panic(err)
	}
	defer server.Close()
	captchas, err := captcha.New(server.Client(), "sale", captcha.Config{})
	if err != nil {
		panic(err)
	}
	defer captchas.Close()
	ctx := context.Background()

	// The page shows challenge.PNG, and keeps challenge.ID in a hidden field.
	challenge, err := captchas.Issue(ctx, "user:42")
	if err != nil {
		panic(err)
	}
	// There is one try.
	fmt.Println(captchas.Verify(ctx, "user:42", challenge.ID, "no idea"))
	fmt.Println(captchas.Verify(ctx, "user:42", challenge.ID, "17"))
	// Output:
	// captcha: the answer is wrong
	// captcha: there is no such question
}
