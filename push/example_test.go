package push_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"

	"github.com/coder/websocket"

	"github.com/purlin/purlin/memredis"
	"github.com/purlin/purlin/push"
)

func Example() {
	ctx := context.Background()
	redis, err := memredis.Start()
	if err != nil {
		panic(err)
	}
	defer redis.Close()
	hub, err := push.New(redis.Client(), "shop", push.Config{})
	if err != nil {
		panic(err)
	}
	defer hub.Close()
	site := httptest.NewServer(hub.Handler(func(*http.Request) ([]string, error) {
		return []string{"user:7"}, nil // in a real service, from the request's session
	}))
	defer site.Close()

	page, _, err := websocket.Dial(ctx, site.URL, nil) //nolint:bodyclose // the connection owns it
	if err != nil {
		panic(err)
	}
	defer page.CloseNow() //nolint:errcheck // nothing is left to send

	for _, user := range []string{"user:8", "user:7"} {
		if err := hub.Publish(ctx, user, []byte("an order of "+user+" has shipped")); err != nil {
			panic(err)
		}
	}
	_, message, err := page.Read(ctx)
	fmt.Println(string(message), err)
	// Output: an order of user:7 has shipped <nil>
}
