package hotsearch

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/worker"
)

const (
	// flushDelay is how long a vote waits for company.
	flushDelay = 250 * time.Millisecond

	// drainPause is how long Close waits between tries.
	drainPause = 100 * time.Millisecond

	// batchVotes keeps one script to a few milliseconds of Redis's time.
	batchVotes = 1000
)

// batch is the votes of one script call. It never changes, and batches are
// stored in the order of their numbers: that is how Redis knows one sent twice.
type batch struct {
	number  int64
	cast    time.Time
	tallies []tally
	votes   int
}

// outbox holds the batches that Redis has not confirmed.
type outbox struct {
	turn    chan struct{} // a lock that a caller can give up on
	batches []batch
	last    int64
}

func (o *outbox) add(v ballots) {
	var open *batch
	for _, t := range v.tallies {
		for len(t.voters) > 0 {
			if open == nil || open.votes == batchVotes {
				o.last++
				o.batches = append(o.batches, batch{number: o.last, cast: v.cast()})
				open = &o.batches[len(o.batches)-1]
			}
			n := min(len(t.voters), batchVotes-open.votes)
			open.tallies = append(open.tallies, tally{t.term, t.voters[:n]})
			open.votes += n
			t.voters = t.voters[n:]
		}
	}
}

// send stores every vote that was recorded before it began.
func (b *Board) send(ctx context.Context) error {
	o := &b.outbox
	select {
	case o.turn <- struct{}{}:
		defer func() { <-o.turn }()
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", block, ctx.Err())
	}
	for o.add(b.buffer.take()); len(o.batches) > 0; o.batches = o.batches[1:] {
		op := b.events.Begin("flush")
		forgot, err := b.store.record(ctx, o.batches[0])
		if op.End(ctx, "ok", err); err != nil {
			return err
		}
		if forgot {
			b.events.Note(ctx, "flush", "voters-forgotten", nil)
		}
		b.buffer.release(o.batches[0].votes)
		o.batches[0] = batch{}
	}
	return nil
}

// keepFlushing stores votes soon after they come, until the board is closed.
func (b *Board) keepFlushing() {
	outage := worker.Outage{Log: b.cfg.Logger}
	for b.await(nil, b.buffer.begun) && b.await(time.After(flushDelay), b.buffer.filling) {
		for err := b.send(b.life); err != nil; err = b.send(b.life) {
			if b.life.Err() != nil || !b.await(time.After(outage.Failed(err)), nil) {
				return
			}
		}
		outage.Over()
	}
}

// await waits for either channel, and returns false if the board closes first.
func (b *Board) await(timer <-chan time.Time, wake <-chan struct{}) bool {
	select {
	case <-timer:
	case <-wake:
	case <-b.life.Done():
		return false
	}
	return true
}

// drain sends what is left, for as long as Redis keeps taking it.
func (b *Board) drain() error {
	for left := b.buffer.len(); left > 0; {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		err := b.send(ctx)
		for errors.Is(err, purlin.ErrUnavailable) && worker.Sleep(ctx, drainPause) {
			err = b.send(ctx)
		}
		if ctx.Err() != nil {
			err = purlin.ErrUnavailable
		}
		cancel()
		before := left
		if left = b.buffer.len(); left == before {
			return fmt.Errorf("%s: closed with %d votes not stored: %w", block, left, err)
		}
	}
	return nil
}
