package resilience_test

import (
	"context"
	"errors"
	"fmt"

	"github.com/purlin/purlin/resilience"
)

// Falling back on best sellers while the recommender is down.
func Example() {
	guard, err := resilience.New("recommender", resilience.Config{MinCalls: 2})
	if err != nil {
		panic(err)
	}
	recommend := func(context.Context) ([]string, error) {
		return nil, errors.New("connection refused")
	}

	for range 3 {
		products, err := resilience.Do(context.Background(), guard, recommend)
		if err != nil {
			products = []string{"best sellers"}
		}
		fmt.Println(products, err)
	}
	// Output:
	// [best sellers] connection refused
	// [best sellers] connection refused
	// [best sellers] resilience: the breaker is open
}
