package cache

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"time"

	"github.com/purlin/purlin/internal/rediscall"
)

const (
	leaseLife = 3 * time.Second        // a dead loader's lease passes on this soon
	pollEvery = 250 * time.Millisecond // in case a notice is missed
)

var (
	//go:embed lease.lua
	leaseSource string
	leaseScript = rediscall.NewScript(rediscall.Repeatable, leaseSource)
)

// loader reads keys from the source, and leaves out those that do not exist.
type loader[V any] func(ctx context.Context, keys []string) (map[string]V, error)

// filling is one caller's work on its misses.
type filling[V any] struct {
	*Cache[V]
	keep func(string, answer[V])
	load loader[V]

	again    []*miss // to ask about in the next round
	heldKey  *miss   // one of them that another process is loading
	watching *miss
	wake     <-chan struct{}
	unwatch  func()
}

// fill gets each miss loaded, by this caller or another, and hands it to keep.
func (c *Cache[V]) fill(ctx context.Context, misses []*miss, keep func(string, answer[V]), load loader[V]) error {
	f := &filling[V]{Cache: c, keep: keep, load: load, unwatch: func() {}}
	defer func() { f.unwatch() }()
	for len(misses) > 0 {
		f.again, f.heldKey = nil, nil
		wanted, err := f.ask(ctx, misses)
		if err != nil {
			return err
		}
		if err := f.join(ctx, wanted); err != nil {
			return err
		}
		f.pause(ctx)
		misses = f.again
	}
	return nil
}

// ask finds out who is to load each key, and returns those that this process is.
func (f *filling[V]) ask(ctx context.Context, misses []*miss) (wanted []claim, err error) {
	var online []*miss
	var calls []rediscall.Call
	for _, m := range misses {
		if m.offline {
			wanted = append(wanted, claim{key: m.key})
			continue
		}
		online = append(online, m)
		calls = append(calls, leaseScript.Call(f.keys.guarded(m.key), f.id, rediscall.Millis(leaseLife), m.spoiled).Merge())
	}
	for i, result := range f.reads.DoEach(ctx, calls) {
		if ended(ctx, result.Err) {
			return nil, result.Err
		}
		switch m, reply := online[i], result.Reply; reply.At(0).Text() {
		case "hit":
			r, _ := readRecord(reply.At(1).Text(), reply.At(2).Text())
			if a, err := f.decode(r); err == nil {
				f.keep(m.key, a)
			} else {
				m.spoil(reply.At(1).Text())
				f.again = append(f.again, m)
			}
		case "wait":
			f.again, f.heldKey = append(f.again, m), m
		default: // with no lease if it is marked, or if Redis has failed
			wanted = append(wanted, claim{key: m.key, lease: reply.At(1).Text()})
		}
	}
	return wanted, nil
}

// join starts one load for the keys that have none to join, and waits for all.
func (f *filling[V]) join(ctx context.Context, wanted []claim) error {
	joined, mine := f.flights.board(wanted)
	if len(mine) > 0 {
		if err := f.reads.Go(ctx, func(ctx context.Context) { f.fly(ctx, mine, f.load) }); err != nil {
			f.flights.land(mine, nil, err)
		}
	}
	for _, fl := range joined {
		select {
		case <-fl.done:
		case <-ctx.Done():
			return fmt.Errorf("cache: %w", ctx.Err())
		}
		if errors.Is(fl.err, errLeaseGone) {
			f.again = append(f.again, &miss{key: fl.key})
			continue
		}
		if fl.err != nil {
			return fl.err
		}
		a, err := f.decode(fl.record)
		if err != nil {
			return err
		}
		f.keep(fl.key, a)
	}
	return nil
}

// pause waits for another process's load. The first time it only starts to
// listen, since the notice may have gone by.
func (f *filling[V]) pause(ctx context.Context) {
	if f.heldKey == nil {
		return
	}
	if f.watching != f.heldKey {
		f.unwatch()
		f.watching = f.heldKey
		f.wake, f.unwatch = f.notices.Watch(noticeKey + f.heldKey.key)
		return
	}
	select {
	case <-f.wake:
	case <-time.After(pollEvery):
	case <-ctx.Done():
	}
}
