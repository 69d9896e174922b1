package hotsearch_test

import (
	"context"
	"fmt"
	"log"

	"github.com/purlin/purlin/hotsearch"
	"github.com/purlin/purlin/memredis"
)

func Example() {
	ctx := context.Background()
	server, err := memredis.Start() // or any go-redis client
	if err != nil {
		log.Fatal(err)
	}
	defer server.Close()

	board, err := hotsearch.New(server.Client(), "shop", hotsearch.Config{})
	if err != nil {
		log.Panic(err)
	}
	defer board.Close()

	for _, search := range [][2]string{
		{"Green Tea", "u1"}, {"green  tea", "u2"}, {"ＧＲＥＥＮ ＴＥＡ", "u3"},
		{"my own shop", "u4"}, {"my own shop", "u4"}, {"my own shop", "u4"},
	} {
		if err := board.Record(ctx, search[0], search[1]); err != nil {
			log.Panic(err)
		}
	}
	if err := board.Flush(ctx); err != nil { // or wait a second
		log.Panic(err)
	}
	top, err := board.Top(ctx, 10)
	if err != nil {
		log.Panic(err)
	}
	for _, term := range top {
		fmt.Printf("%s: %.0f\n", term.Text, term.Score)
	}
	// Output: green tea: 3
}
