package crowd

import (
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/purlin/purlin/examples/shop/sale"
)

// NoAnswer stands for the code of a request that got no envelope back.
const NoAnswer = "no_answer"

// Speed is measured over every buyer's first visit, in which nobody pauses.
type Speed struct {
	Requests             int
	Elapsed              time.Duration
	Median, P99, Slowest time.Duration
}

// PerSecond is how many requests were answered in a second.
func (s Speed) PerSecond() float64 { return float64(s.Requests) / s.Elapsed.Seconds() }

// Report is how a rush went.
type Report struct {
	Speed Speed
	Tries map[string]int // at the hidden address, by the answer's code
	Audit Audit
}

// Rush lets the crowd go, and returns when every buyer has an order or has given up.
func (c *Crowd) Rush(ctx context.Context) (report Report, err error) {
	var persisting sync.WaitGroup
	report.Speed = c.measure(func(b *buyer) []time.Duration {
		took := b.visit(ctx)
		persisting.Go(func() {
			b.persist(ctx)
			c.cfg.Progress("buying")
		})
		return took
	})
	persisting.Wait()

	// Units can come back after others were told "sold out", so some of those look again.
	for range 3 {
		left, _, err := c.settle(ctx)
		if err != nil {
			return report, err
		}
		hopeful := slices.DeleteFunc(slices.Clone(c.buyers), func(b *buyer) bool { return b.orderID != "" })
		for _, b := range hopeful[:min(len(hopeful), 10*left)] {
			b.turnedAway = false
			persisting.Go(func() { b.persist(ctx) })
		}
		persisting.Wait()
	}
	report.Tries = c.tally.all()
	report.Audit, err = c.audit(ctx)
	return report, err
}

// Baseline sends the first visits' requests to another server on loopback, which
// must answer each with 200.
func (c *Crowd) Baseline(ctx context.Context, server string) (speed Speed, failed int) {
	var failures tally
	speed = c.measure(func(b *buyer) (took []time.Duration) {
		defer c.cfg.Progress("baseline")
		for _, req := range b.script(true) {
			began := time.Now()
			if c.call(ctx, req.method, server+req.path, req.token).status != http.StatusOK {
				failures.count(NoAnswer)
			}
			took = append(took, time.Since(began))
		}
		return took
	})
	return speed, failures.all()[NoAnswer]
}

func (c *Crowd) measure(visit func(*buyer) []time.Duration) Speed {
	var group sync.WaitGroup
	took, began := make([][]time.Duration, len(c.buyers)), time.Now()
	for i, b := range c.buyers {
		c.turns <- struct{}{}
		group.Go(func() {
			took[i] = visit(b)
			<-c.turns
		})
	}
	group.Wait()
	elapsed, all := time.Since(began), slices.Concat(took...)
	slices.Sort(all)
	return Speed{len(all), elapsed, all[len(all)/2], all[len(all)*99/100], all[len(all)-1]}
}

func (c *Crowd) inTurn(do func()) {
	c.turns <- struct{}{}
	do()
	<-c.turns
}

type answer struct {
	status int
	code   string
	result sale.Result
}

func (c *Crowd) call(ctx context.Context, method, url, token string) answer {
	req, err := http.NewRequestWithContext(ctx, method, url, nil)
	if err != nil {
		return answer{code: NoAnswer}
	}
	if token != "" {
		req.Header.Set("Authorization", "Bearer "+token)
	}
	res, err := c.client.Do(req)
	if err != nil {
		return answer{code: NoAnswer}
	}
	defer res.Body.Close()
	var envelope struct {
		Code string
		Data sale.Result
	}
	if body, err := io.ReadAll(res.Body); err != nil || json.Unmarshal(body, &envelope) != nil {
		envelope.Code = NoAnswer
	}
	return answer{res.StatusCode, envelope.Code, envelope.Data}
}

type tally struct {
	mu     sync.Mutex
	counts map[string]int
}

func (t *tally) count(code string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.counts == nil {
		t.counts = map[string]int{}
	}
	t.counts[code]++
}

func (t *tally) all() map[string]int {
	t.mu.Lock()
	defer t.mu.Unlock()
	return maps.Clone(t.counts)
}
