// Package meter counts the blocks' events, for the merchant's charts. Each instance
// leaves its counts in Redis, so any of them can show the sum of all.
//
// It stands in for a metrics system, whose labels an event's fields would fill likewise.
package meter

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
)

// What is kept is Slots spans of time, each a Step long.
const (
	Step  = 2 * time.Second
	Slots = 60

	maxKinds = 1000 // far more than the blocks have
	lateness = Step / 4
)

// Kind is what events are counted by.
type Kind struct{ Block, Name, Op, Outcome string }

// tally is one instance's count of a kind in one slot.
type tally struct {
	Kind
	Count int64
	Took  time.Duration
}

// Meter is one instance's counter.
type Meter struct {
	rdb      redis.UniversalClient
	name     string
	instance string

	mu      sync.Mutex
	tallies map[Kind]*tally // of the present slot
}

// New returns a meter whose keys start with name. Keep Run going.
func New(rdb redis.UniversalClient, name string) *Meter {
	return &Meter{rdb: rdb, name: name, instance: rand.Text(), tallies: map[Kind]*tally{}}
}

// Observe is a [purlin.Observer]. It runs within every request, so it only counts.
func (m *Meter) Observe(_ context.Context, e purlin.Event) {
	kind := Kind{e.Block, e.Name, e.Op, e.Outcome}
	m.mu.Lock()
	defer m.mu.Unlock()
	t := m.tallies[kind]
	if t == nil {
		if len(m.tallies) == maxKinds {
			return
		}
		t = &tally{Kind: kind}
		m.tallies[kind] = t
	}
	t.Count++
	t.Took += e.Duration
}

// Run stores each slot as it ends, until ctx does.
func (m *Meter) Run(ctx context.Context) error {
	for slot := time.Now().Truncate(Step); ; slot = time.Now().Add(lateness).Truncate(Step) {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(slot.Add(Step))):
		}
		_ = m.store(ctx, slot) // it leaves a gap in the charts, and the blocks report the outage
	}
}

func (m *Meter) key(slot time.Time) string {
	return fmt.Sprintf("%s:meter:v1:%d", m.name, slot.Unix())
}

// store sets a field of this instance's own, so a command that is resent counts once.
func (m *Meter) store(ctx context.Context, slot time.Time) error {
	m.mu.Lock()
	tallies := make([]tally, 0, len(m.tallies))
	for _, t := range m.tallies {
		tallies = append(tallies, *t)
	}
	clear(m.tallies)
	m.mu.Unlock()

	encoded, err := json.Marshal(tallies)
	if err != nil {
		return err
	}
	_, err = m.rdb.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.HSet(ctx, m.key(slot), m.instance, encoded)
		tx.Expire(ctx, m.key(slot), (Slots+2)*Step)
		return nil
	})
	return err
}

// Series is the events of one kind, at all instances.
type Series struct {
	Counts [Slots]int64 // the oldest first
	Total  int64
	Took   time.Duration // by all of them together
}

// Reading is the latest slots that have ended.
type Reading struct {
	Series    map[Kind]*Series
	Instances int // that are in the last slot
}

// Read adds up what every instance had stored by a time.
func (m *Meter) Read(ctx context.Context, now time.Time) (Reading, error) {
	var slots [Slots]*redis.StringSliceCmd
	if _, err := m.rdb.Pipelined(ctx, func(pipe redis.Pipeliner) error {
		for i := range slots {
			slots[i] = pipe.HVals(ctx, m.key(now.Add(-lateness-time.Duration(Slots-i)*Step).Truncate(Step)))
		}
		return nil
	}); err != nil {
		return Reading{}, fmt.Errorf("meter: %w: %w", purlin.ErrUnavailable, err)
	}
	reading := Reading{Series: map[Kind]*Series{}, Instances: len(slots[Slots-1].Val())}
	for i, slot := range slots {
		for _, encoded := range slot.Val() {
			var tallies []tally
			if err := json.Unmarshal([]byte(encoded), &tallies); err != nil {
				return Reading{}, fmt.Errorf("meter: %w", err)
			}
			for _, t := range tallies {
				if reading.Series[t.Kind] == nil {
					reading.Series[t.Kind] = new(Series)
				}
				series := reading.Series[t.Kind]
				series.Counts[i] += t.Count
				series.Total += t.Count
				series.Took += t.Took
			}
		}
	}
	return reading, nil
}
