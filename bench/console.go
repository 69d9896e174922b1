package main

import (
	"crypto/rand"
	"net/http"
	"net/http/httptest"
	"strings"

	"github.com/purlin/purlin/console"
	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/delayqueue/redisqueue"
)

func benchConsole(b *bench) {
	open := func(cfg console.Config) http.Handler {
		cfg.Authorize = func(*http.Request) (console.Operator, error) { return console.Operator{Name: "ann"}, nil }
		return must(console.New(cfg))
	}
	b.serial("the overview page, 200 kinds of event from the meter's `Run`", func() func(int) {
		meter := must(console.NewMeter(b.client(), "shown", console.MeterConfig{}))
		b.later(meter.Close)
		for _, name := range numbered("cache:", 200) {
			meter.Observe(b.ctx, hit(name))
		}
		pages := open(console.Config{Meter: meter})
		defer b.background(meter.Run)()
		b.until("the events are shown", func() bool { return strings.Contains(b.page(pages, "/", ""), "cache:0") })
		return func(int) { b.page(pages, "/", "cache:0") }
	})
	b.serial("a queue's page, 100 dead letters", func() func(int) {
		pages := open(console.Config{Queues: b.troubledQueue()})
		return func(int) { b.page(pages, "/?page=queues", "refused") }
	})
	b.serial("the forms that pause and resume a queue", func() func(int) {
		queues := b.troubledQueue()
		pages := open(console.Config{Queues: queues, Logger: quiet})
		return func(n int) {
			w, action := httptest.NewRecorder(), [...]string{"pause", "resume"}[n%2]
			pages.ServeHTTP(w, must(http.NewRequestWithContext(b.ctx, http.MethodPost, "/?page=queues&name=orders&do="+action, http.NoBody)))
			expect(w.Code == http.StatusSeeOther && must(queues["orders"].Stats(b.ctx)).Paused == (n%2 == 0), "the form did not %s the queue", action)
		}
	})
}

// troubledQueue returns a queue with 100 dead letters, under a name.
func (b *bench) troubledQueue() map[string]delayqueue.Inspector {
	q := must(redisqueue.New(b.client(), rand.Text(), delayqueue.Config{Logger: quiet}))
	b.later(q.Close)
	b.kill(q, 100)
	return map[string]delayqueue.Inspector{"orders": q}
}
