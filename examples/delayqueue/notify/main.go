// Notify tells a merchant's URL of a payment, again and again until it answers,
// on the schedule that payment providers use. The merchant is a local server that
// is down three times, and a minute passes in 50 ms.
//
//	go run ./examples/delayqueue/notify
package main

import (
	"bytes"
	"context"
	"fmt"
	"log"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"time"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/delayqueue/redisqueue"
	"github.com/purlin/purlin/memredis"
)

func main() {
	if err := run(50 * time.Millisecond); err != nil {
		log.Fatal(err)
	}
}

func run(minute time.Duration) error {
	server, err := memredis.Start()
	if err != nil {
		return err
	}
	defer server.Close()
	hour := 60 * minute
	queue, err := redisqueue.New(server.Client(), "payment-notices", delayqueue.Config{
		Retries: []time.Duration{4 * minute, 10 * minute, 10 * minute, hour, 2 * hour, 6 * hour, 15 * hour},
		Timeout: 10 * time.Second,
	})
	if err != nil {
		return err
	}
	defer queue.Close()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	merchant := startMerchant(stop)
	defer merchant.Close()

	_, err = queue.Schedule(ctx, delayqueue.Message{
		ID:      "payment-77",
		Body:    []byte(`{"order": "1001", "status": "paid"}`),
		Headers: map[string]string{"url": merchant.URL},
	})
	if err != nil {
		return err
	}
	return queue.Run(ctx, notify)
}

// notify trusts the URL. Where merchants enter their own, use a client that
// refuses to dial addresses inside your network.
func notify(ctx context.Context, d delayqueue.Delivery) error {
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, d.Headers["url"], bytes.NewReader(d.Body))
	if err != nil {
		return delayqueue.Permanent(err) // waiting will not mend a URL
	}
	req.Header.Set("Content-Type", "application/json")
	req.Header.Set("Idempotency-Key", d.ID) // the merchant may hear of a payment twice
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	fmt.Printf("%s, attempt %d: %s\n", d.ID, d.Attempt, resp.Status)
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the merchant answered %s", resp.Status)
	}
	return nil
}

func startMerchant(notified func()) *httptest.Server {
	var calls atomic.Int64
	return httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if calls.Add(1) <= 3 {
			w.WriteHeader(http.StatusServiceUnavailable)
			return
		}
		notified()
	}))
}
