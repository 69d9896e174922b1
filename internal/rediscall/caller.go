package rediscall

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/errs"
)

const (
	// defaultPatience leaves room for a resend after go-redis's default read
	// time-out, and is far below the life of a receipt.
	defaultPatience = 10 * time.Second

	// CloseGrace bounds Close. A read cannot be interrupted without closing the
	// client, so on a client with no time-outs it may outlast even this.
	CloseGrace = 10 * time.Second
)

// Config describes the block that a Caller serves.
type Config struct {
	// Block is the package's name, which starts every error.
	Block string

	// Patience is how long a server may leave a call unanswered before the call
	// fails with [purlin.ErrUnavailable]. Time spent behind batches that are
	// being answered does not count. Default: 10 s.
	Patience time.Duration

	// OnOutage, if set, gives each server a breaker, for a block that has
	// something better to do than wait. Once a server has failed to answer, its
	// calls fail at once until it answers a probe. OnOutage is told when that
	// begins, and once a minute while a server refuses calls.
	OnOutage func(cause error)
}

// Caller sends one block instance's calls. Its errors start with the block's
// name and are fit to return as they are.
type Caller struct {
	rdb      redis.UniversalClient
	cluster  *redis.ClusterClient // nil for a single server
	block    string
	patience time.Duration
	onOutage func(error)

	// The only line of a single server. In a cluster, calls wait here while
	// their node is unknown, since learning it takes I/O.
	front  *line
	nodes  sync.Map    // *redis.Client to *line
	mapped atomic.Bool // the client holds a map of the cluster
	slots  atomic.Bool // the keys of one command must share a slot

	senders senders
	workers *workers
}

// New checks the client. It does no I/O and starts no goroutine.
func New(rdb redis.UniversalClient, cfg Config) (*Caller, error) {
	c := &Caller{
		rdb: rdb, block: cfg.Block, patience: cmp.Or(cfg.Patience, defaultPatience), onOutage: cfg.OnOutage,
		workers: newWorkers(),
	}
	c.front = &line{caller: c}
	errNoClient := errs.Invalid(c.block, "the Redis client is nil")
	switch client := rdb.(type) {
	case nil:
		return nil, errNoClient
	case *redis.Client:
		if client == nil {
			return nil, errNoClient
		}
	case *redis.ClusterClient:
		if client == nil {
			return nil, errNoClient
		}
		if client.Options().ReadOnly {
			return nil, errs.Invalid(c.block, "a client that reads from replicas gives stale answers: "+
				"use one without ReadOnly, RouteByLatency and RouteRandomly")
		}
		c.cluster = client
		c.slots.Store(true)
	default:
		return nil, errs.Invalid(c.block, "a %T cannot keep the guarantees: use a *redis.Client (also for Sentinel) "+
			"or a *redis.ClusterClient", rdb)
	}
	return c, nil
}

// Do makes the call. It fails with the context's error, [purlin.ErrClosed],
// [purlin.ErrUnavailable], or the error that a script raised.
func (c *Caller) Do(ctx context.Context, call Call) (Reply, error) {
	if err := ctx.Err(); err != nil {
		return Reply{}, c.wrap(err)
	}
	l := c.lineFor(ctx, &call)
	t := l.add(&call)
	if t.first {
		l.flush()
	}
	return c.await(ctx, t)
}

// Result is how one of several calls ended.
type Result struct {
	Reply Reply
	Err   error
}

// DoEach makes the calls together, in no promised order, and yields their results
// in order, with their indexes. Those that are not ranged over may not be made.
func (c *Caller) DoEach(ctx context.Context, calls []Call) iter.Seq2[int, Result] {
	const window = 4 * maxCommands // keeps one caller from filling the line
	return func(yield func(int, Result) bool) {
		var tickets []ticket
		defer func() {
			for _, t := range tickets {
				t.leave()
			}
		}()
		for i := range calls {
			if len(tickets) == 0 && ctx.Err() == nil {
				tickets = c.start(ctx, calls[i:min(i+window, len(calls))])
			}
			var result Result
			if len(tickets) == 0 {
				result.Err = c.wrap(ctx.Err())
			} else {
				result.Reply, result.Err = c.await(ctx, tickets[0])
				tickets = tickets[1:]
			}
			if !yield(i, result) {
				return
			}
		}
	}
}

// DoAll is DoEach up to the first error, after which any of the calls may have run.
func (c *Caller) DoAll(ctx context.Context, calls []Call) ([]Reply, error) {
	replies := make([]Reply, len(calls))
	for i, result := range c.DoEach(ctx, calls) {
		if result.Err != nil {
			return nil, result.Err
		}
		replies[i] = result.Reply
	}
	return replies, nil
}

func (c *Caller) start(ctx context.Context, calls []Call) []ticket {
	tickets := make([]ticket, len(calls))
	var used []*line
	for i := range calls {
		call := calls[i]
		l := c.lineFor(ctx, &call)
		tickets[i] = l.add(&call)
		if !slices.Contains(used, l) {
			used = append(used, l)
		}
	}
	for _, l := range used {
		l.flush()
	}
	return tickets
}

func (c *Caller) await(ctx context.Context, t ticket) (Reply, error) {
	defer t.leave()
	select {
	case <-t.command.done:
	case <-ctx.Done():
		return Reply{}, c.wrap(ctx.Err())
	}
	switch err := t.command.err; {
	case err != nil && t.command.pooled() && redis.HasErrorPrefix(err, "CROSSSLOT"):
		// Some hosted servers take a plain client, and still mind slots.
		c.slots.Store(true)
		return c.Do(ctx, t.pooledCall())
	case err != nil:
		return Reply{}, c.wrap(err)
	case t.command.pooled() && t.command.script == nil:
		values, _ := t.command.value.([]any)
		from := min(t.group*len(t.command.own), len(values))
		return Reply{items: values[from:min(from+len(t.command.own), len(values))]}, nil
	}
	reply := newReply(t.command.value)
	reply.Group, reply.Index, reply.Resent = t.group, t.index, t.command.resends > 0
	return reply, nil
}

// Closed returns [purlin.ErrClosed] after Close, for calls that a block answers
// without Redis, and nil before.
func (c *Caller) Closed() error {
	if c.workers.ctx.Err() != nil {
		return c.wrap(purlin.ErrClosed)
	}
	return nil
}

// Close fails every call with [purlin.ErrClosed], those under way too, and
// waits for the Caller's goroutines. It leaves the client open.
func (c *Caller) Close() error {
	c.workers.stop(CloseGrace)
	return nil
}

func (c *Caller) wrap(err error) error {
	return fmt.Errorf("%s: %w", c.block, err)
}
