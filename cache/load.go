package cache

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime/debug"
	"slices"
	"time"

	"github.com/purlin/purlin/internal/lease"
	"github.com/purlin/purlin/internal/rediscall"
)

var (
	//go:embed renew.lua
	renewSource string
	//go:embed store.lua
	storeSource string

	renewScript = rediscall.NewScript(rediscall.Repeatable, renewSource)
	storeScript = rediscall.NewScript(rediscall.Repeatable, storeSource)
)

var (
	// errLeaseGone sends a flight's callers back to ask again.
	errLeaseGone = errors.New("cache: the lease is gone")
	errNoReturn  = errors.New("cache: the loader did not return")
)

// fly runs one load for the flights, stores what it finds, and lands them.
func (c *Cache[V]) fly(ctx context.Context, all []*flight, load loader[V]) {
	limited, cancel := context.WithTimeout(ctx, c.cfg.LoadTimeout)
	defer cancel()
	// Callers are let go in time even if the loader ignores its context.
	defer context.AfterFunc(limited, func() { c.flights.land(all, nil, c.interrupted(limited)) })()

	// A caller may come with a lease whose load has just finished.
	asked := time.Now()
	flights, gone := c.renew(limited, all)
	c.flights.land(gone, nil, errLeaseGone)
	if len(flights) == 0 {
		return
	}
	// Losing a lease does not end the load: its callers began before the
	// invalidation, and may have its value.
	_, stop := lease.Keep(limited, leaseLife, asked, func(ctx context.Context) (bool, error) {
		held, _ := c.renew(ctx, flights)
		return len(held) > 0, nil
	})

	records, err := map[string]record(nil), errNoReturn
	defer func() {
		stop()
		// Stored first, so that a caller's next Get is a hit.
		c.store(ctx, flights, records, err)
		c.flights.land(flights, records, err)
	}()
	records, err = c.run(limited, flights, load)
}

// run waits for its turn, and calls the loader.
func (c *Cache[V]) run(ctx context.Context, flights []*flight, load loader[V]) (records map[string]record, err error) {
	keys := make([]string, len(flights))
	for i, fl := range flights {
		keys[i] = fl.key
		if fl.after != nil {
			select {
			case <-fl.after:
			case <-ctx.Done():
			}
		}
	}
	place := &place{places: c.places}
	defer place.end()
	if place.take(ctx); ctx.Err() != nil {
		return nil, c.interrupted(ctx)
	}
	ctx = context.WithValue(ctx, c.places, place)
	c.flights.begin(flights)

	op := c.events.Begin("load")
	defer func() {
		if p := recover(); p != nil {
			records, err = nil, fmt.Errorf("cache: the loader panicked: %v", p)
			c.cfg.Logger.ErrorContext(ctx, "a loader panicked", "panic", p, "stack", string(debug.Stack()))
		}
		op.End(ctx, "ok", err)
	}()
	values, err := load(ctx, keys)
	switch {
	case errors.Is(err, ErrNotFound): // of which key, nobody can tell
		return nil, errors.New("cache: GetMany's loader must leave out what does not exist, not return ErrNotFound")
	case err != nil:
		return nil, cmp.Or(c.reads.Closed(), fmt.Errorf("cache: loading: %w", err))
	}
	return c.encode(flights, values)
}

func (c *Cache[V]) encode(flights []*flight, values map[string]V) (map[string]record, error) {
	records := make(map[string]record, len(flights))
	for _, fl := range flights {
		if value, ok := values[fl.key]; ok {
			data, err := c.cfg.Codec.Marshal(&value)
			if err != nil {
				return nil, fmt.Errorf("cache: encoding the value: %w", err)
			}
			records[fl.key] = record{data: string(data), found: true}
		}
	}
	return records, nil
}

func (c *Cache[V]) interrupted(ctx context.Context) error {
	return cmp.Or(c.reads.Closed(), fmt.Errorf("cache: the load took over %v: %w", c.cfg.LoadTimeout, ctx.Err()))
}

// renew extends the flights' leases, and sorts out those that are known to be gone.
func (c *Cache[V]) renew(ctx context.Context, flights []*flight) (rest, gone []*flight) {
	leased := withLease(flights)
	calls := make([]rediscall.Call, len(leased))
	for i, fl := range leased {
		calls[i] = renewScript.Call(c.keys.guarded(fl.key), fl.lease, rediscall.Millis(leaseLife))
	}
	for i, result := range c.reads.DoEach(ctx, calls) {
		if result.Err == nil && result.Reply.Int() == 0 {
			gone = append(gone, leased[i])
		} else {
			rest = append(rest, leased[i])
		}
	}
	for _, fl := range flights {
		if fl.lease == "" {
			rest = append(rest, fl)
		}
	}
	return rest, gone
}

// store ends the flights' leases, and stores their records unless the load failed.
func (c *Cache[V]) store(ctx context.Context, flights []*flight, records map[string]record, failure error) {
	var calls []rediscall.Call
	for _, fl := range withLease(flights) {
		life, entry := c.cfg.NotFoundTTL, ""
		switch r := records[fl.key]; {
		case failure != nil:
			life = 0
		case len(r.data) > maxValue:
			life = 0
			c.events.Note(ctx, "store", "too-large", fmt.Errorf("cache: a value has %d bytes, and the limit is %d", len(r.data), maxValue))
		case r.found:
			life, entry = c.cfg.TTL, " "+r.data
		}
		ms := life.Milliseconds()
		ms -= rand.Int64N(ms/10 + 1)
		calls = append(calls, storeScript.Call(c.keys.guarded(fl.key), fl.lease, c.keys.channel, noticeKey+fl.key, rediscall.Int(ms), entry))
	}
	for _, result := range c.reads.DoEach(ctx, calls) {
		if result.Err != nil {
			c.events.Note(ctx, "store", "error", result.Err)
		}
	}
}

func withLease(flights []*flight) []*flight {
	return slices.DeleteFunc(slices.Clone(flights), func(fl *flight) bool { return fl.lease == "" })
}
