// Package observe sends a block's events to its [purlin.Observer], and labels its log.
package observe

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/purlin/purlin"
)

// Reporter labels the events of one block instance. Without an Observer it
// costs nothing, not even a reading of the clock.
type Reporter struct {
	Block, Name string
	Observer    purlin.Observer
}

// Op is an operation under way.
type Op struct {
	reporter *Reporter
	name     string
	began    time.Time
}

// Begin starts timing an operation.
func (r *Reporter) Begin(op string) Op {
	if r.Observer == nil {
		return Op{}
	}
	return Op{reporter: r, name: op, began: time.Now()}
}

// End reports the operation. With a fault, the outcome is "error". A refusal is an
// outcome of its own, and no fault; nor is a caller who has left, as browsers do.
func (o Op) End(ctx context.Context, outcome string, fault error) {
	if o.reporter == nil {
		return
	}
	if errors.Is(fault, context.Canceled) && errors.Is(ctx.Err(), context.Canceled) {
		outcome, fault = "cancelled", nil
	} else if fault != nil {
		outcome = "error"
	}
	o.reporter.send(ctx, o.name, outcome, time.Since(o.began), fault)
}

// Note reports something that has no duration, such as a buffer overflowing.
func (r *Reporter) Note(ctx context.Context, op, outcome string, fault error) {
	if r.Observer != nil {
		r.send(ctx, op, outcome, 0, fault)
	}
}

func (r *Reporter) send(ctx context.Context, op, outcome string, took time.Duration, fault error) {
	r.Observer(ctx, purlin.Event{Block: r.Block, Name: r.Name, Op: op, Outcome: outcome, Duration: took, Err: fault})
}

// Logger returns a Config's logger, or the default, with the labels that events have.
func Logger(log *slog.Logger, block, name string) *slog.Logger {
	return cmp.Or(log, slog.Default()).With("block", block, "name", name)
}
