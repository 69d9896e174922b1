package main

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"
	"go.opentelemetry.io/otel/trace/noop"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/console"
	"github.com/purlin/purlin/contrib/purlinotel"
	"github.com/purlin/purlin/cron"
	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/saga"
)

// counter makes an observer for a round, and what gives its count afterwards.
type counter func() (observe purlin.Observer, total func() int64)

func benchMeter(b *bench) {
	rdb := b.client()
	b.observerRows("the meter counts an event", func() (purlin.Observer, func() int64) {
		b.flush()
		meter := must(console.NewMeter(rdb, "bench", console.MeterConfig{}))
		return meter.Observe, func() (total int64) {
			check(meter.Close())
			// The day's chart has a hash of counts for each 1,800,000 ms.
			for _, key := range must(rdb.Keys(b.ctx, "*1800000:*").Result()) {
				for _, count := range must(rdb.HVals(b.ctx, key).Result()) {
					total += must(strconv.ParseInt(count, 10, 64))
				}
			}
			return total
		}
	})
}

func benchOTel(b *bench) {
	b.observerRows("purlinotel counts an event", func() (purlin.Observer, func() int64) {
		meters, metrics, err := purlinotel.NewPrometheus()
		check(err)
		return must(purlinotel.NewObserver(meters, noop.NewTracerProvider())), func() (total int64) {
			for line := range strings.Lines(b.page(metrics, "/", "")) {
				if fields := strings.Fields(line); strings.HasPrefix(line, "purlin_events_total{") {
					total += int64(must(strconv.ParseFloat(fields[len(fields)-1], 64)))
				}
			}
			return total
		}
	})
	b.serial("a scrape of a queue through `Watch`", func() func(int) {
		meters, metrics, err := purlinotel.NewPrometheus()
		check(err)
		b.later(must(purlinotel.Watch(meters, purlinotel.Sources{Queues: b.troubledQueue()})).Unregister)
		return func(int) { b.page(metrics, "/", "} 100\n") }
	})
}

func benchTracing(b *bench) {
	tracer := sdktrace.NewTracerProvider().Tracer("bench")
	sender, _ := tracer.Start(b.ctx, "send")
	inTrace := func(ctx context.Context) error {
		if trace.SpanContextFromContext(ctx).TraceID() != trace.SpanContextFromContext(sender).TraceID() {
			return errors.New("the trace was broken")
		}
		return nil
	}
	traced := func(work string, op func() error) {
		b.rates(work, "a bare span", func() (side, side) {
			return b.rate(callers, func(int) { check(op()) }), b.rate(callers, func(int) {
				ctx, span := tracer.Start(sender, "bench")
				check(inTrace(ctx))
				span.End()
			})
		})
	}
	handle := purlinotel.Traced(tracer, "bench", func(ctx context.Context, _ delayqueue.Delivery) error { return inTrace(ctx) })
	traced("a message sent by `WithTrace` and handled through `Traced`", func() error {
		return handle(b.ctx, delayqueue.Delivery{Headers: purlinotel.WithTrace(sender, delayqueue.Message{}).Headers})
	})
	// Work that runs later has the sender's headers, and not its span.
	carried := func() context.Context { return purlin.WithHeaders(b.ctx, purlin.Headers(purlinotel.Carry(sender))) }
	job := purlinotel.TracedJobs(tracer, cron.Job{Name: "bench", Func: func(ctx context.Context, _ cron.Tick) error { return inTrace(ctx) }})[0]
	traced("`Carry`, `Headers`, `WithHeaders` and a job of `TracedJobs`", func() error { return job.Func(carried(), cron.Tick{}) })
	step := purlinotel.TracedSteps(tracer, saga.Step[int]{Name: "bench", Do: func(ctx context.Context, _ *int) error { return inTrace(ctx) }})[0]
	traced("`Carry`, `Headers`, `WithHeaders` and a step of `TracedSteps`", func() error { return step.Do(carried(), nil) })
}

func hit(cache string) purlin.Event {
	return purlin.Event{Block: "cache", Name: cache, Op: "get", Outcome: "hit", Duration: time.Millisecond}
}

func (b *bench) observerRows(work string, newCounter counter) {
	const kinds = 20
	names := numbered("cache:", 10*kinds)
	ours := func(kinds int) side {
		return func() float64 {
			observe, total := newCounter()
			return b.counted(func(n int) { observe(b.ctx, hit(names[n%kinds])) }, total)
		}
	}
	b.rates(work+", 20 kinds", "a Prometheus HistogramVec", func() (side, side) {
		return ours(kinds), func() float64 {
			took, registry := prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: "took"}, []string{"block", "name", "op", "outcome"}), prometheus.NewRegistry()
			check(registry.Register(took))
			return b.counted(func(n int) { took.WithLabelValues("cache", names[n%kinds], "get", "hit").Observe(0.001) }, func() (total int64) {
				for _, series := range must(registry.Gather())[0].GetMetric() {
					total += int64(series.GetHistogram().GetSampleCount())
				}
				return total
			})
		}
	})
	b.rates(work+", 200 kinds", itself, func() (side, side) { return ours(10 * kinds), ours(kinds) })
}

// counted gives a round's events a second, all of which total must find.
func (b *bench) counted(event func(n int), total func() int64) float64 {
	sent, took := b.repeat(firstNumbers(callers), event)
	found := total()
	expect(found == sent, "%d of %d events were counted", found, sent)
	return float64(sent) / took
}
