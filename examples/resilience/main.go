// Command resilience calls a service that hangs for a while, and prints how the
// guard cuts the waiting short and finds out when it is back:
//
//	go run ./examples/resilience
package main

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/purlin/purlin/resilience"
)

func main() {
	guard, err := resilience.New("rates", resilience.Config{Timeout: 200 * time.Millisecond, MinCalls: 4, OpenFor: time.Second})
	if err != nil {
		log.Fatal(err)
	}
	start := time.Now()
	askService := func(ctx context.Context) (string, error) {
		if since := time.Since(start); since > 400*time.Millisecond && since < 2*time.Second {
			<-ctx.Done()
			return "", ctx.Err()
		}
		return "today's rate", nil
	}

	for range 10 {
		began := time.Now()
		rate, err := resilience.Do(context.Background(), guard, askService)
		if err != nil {
			rate = fmt.Sprintf("yesterday's rate (%v)", err)
		}
		fmt.Printf("%3d ms  %s\n", time.Since(began).Milliseconds(), rate)
		time.Sleep(300 * time.Millisecond)
	}
}
