package flashsale

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/time/rate"

	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/worker"
)

const (
	// claimMargin is how long after the writer's time-out a claim ends.
	claimMargin = 5 * time.Second
	settleEvery = 100 * time.Millisecond
	maxReason   = 256 // bytes
)

// Run hands each reservation, of every sale, to write at least once. It may run in any
// number of processes. When ctx ends it lets the writers finish, and returns nil.
//
// nil from write confirms the reservation. [Reject] and [Discard] release it. Any other
// error, or a panic, has it written again after a wait that doubles from 0.1 to 30 s,
// without end. So write must return nil for a key whose order it has already written.
func (s *Sales) Run(ctx context.Context, write func(context.Context, Reservation) error) error {
	if write == nil {
		return errs.Invalid(block, "the order writer is nil")
	}
	return s.runs.Do(ctx, func(ctx context.Context) error {
		box := s.inboxes.open()
		defer s.inboxes.close(box)
		s.notices.Start()
		w := orderWriter{Sales: s, write: write, complain: rate.Sometimes{Interval: time.Minute}}
		worker.Poll(ctx, s.cfg.Workers, newClaimer(s, box), s.cfg.Logger, func(c *claim) { w.work(ctx, c) })
		return nil
	})
}

type orderWriter struct {
	*Sales
	write    func(context.Context, Reservation) error
	complain rate.Sometimes
}

func (w *orderWriter) work(ctx context.Context, c *claim) {
	verdict, detail := "confirmed", c.record
	op := w.events.Begin("write")
	err := worker.Policy{Timeout: w.cfg.Timeout, Log: w.cfg.Logger}.Try(ctx, 1, func(ctx context.Context) error {
		err := w.write(ctx, c.reservation)
		if refused, ok := errors.AsType[*refusal](err); ok {
			reason := refused.reason()
			verdict, detail = refused.verdict, strings.ToValidUTF8(reason[:min(len(reason), maxReason)], "")
			return nil
		}
		return err
	}).Err
	op.End(ctx, verdict, err)
	if err != nil {
		verdict, detail, c.retried = "retry", "", true
		w.complain.Do(func() {
			w.cfg.Logger.ErrorContext(ctx, "an order could not be written, and will be tried again", "error", err)
		})
	}

	// A verdict that Redis does not take in time is reached again when the claim ends.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), claimMargin)
	defer cancel()
	settle := settleScript.Call(w.keys(c.reservation.SaleID)).
		Merge(idOf(c.reservation.Key), c.deadline, verdict, detail)
	for {
		if _, err = w.claims.Do(ctx, settle); err == nil {
			return
		}
		if !worker.Sleep(ctx, settleEvery) {
			w.events.Note(ctx, "settle", "error", err)
			return
		}
	}
}
