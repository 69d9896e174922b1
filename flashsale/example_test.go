package flashsale_test

import (
	"context"
	"fmt"
	"time"

	"github.com/purlin/purlin/flashsale"
	"github.com/purlin/purlin/memredis"
)

func Example() {
	server, err := memredis.Start() // in production, your own Redis client
	if err != nil {
		panic(err)
	}
	defer server.Close()
	sales, err := flashsale.New(server.Client(), "shop", flashsale.Config{})
	if err != nil {
		panic(err)
	}
	defer sales.Close()
	ctx, stop := context.WithCancel(context.Background())
	defer stop()

	sale := flashsale.Sale{ID: "teapot", Stock: 1, Start: time.Now().Add(-time.Second), End: time.Now().Add(time.Hour)}
	ordersInDatabase := func(context.Context) ([]flashsale.Request, error) { return nil, nil }
	if err := sales.Prepare(ctx, sale, ordersInDatabase); err != nil {
		panic(err)
	}

	for _, buyer := range []string{"user:1", "user:2", "user:1"} { // the first clicks twice
		reservation, err := sales.Reserve(ctx, flashsale.Request{SaleID: "teapot", Buyer: buyer, RequestID: "form 1"})
		fmt.Printf("%s: %q %v\n", buyer, reservation.State, err)
	}

	err = sales.Run(ctx, func(_ context.Context, r flashsale.Reservation) error {
		fmt.Println("writing the order of", r.Buyer)
		stop()
		return nil
	})
	if err != nil {
		panic(err)
	}
	// Output:
	// user:1: "pending" <nil>
	// user:2: "" flashsale: sold out
	// user:1: "pending" <nil>
	// writing the order of user:1
}
