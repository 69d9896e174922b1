package ratelimit

import (
	"math"
	"sort"
	"time"

	"golang.org/x/time/rate"
)

// meter is a key's usage under the rules of one kind and period, in memory.
type meter interface {
	// peek says where the key stands for a call of cost n.
	peek(rule *Rule, n int, now time.Time) standing
	// take records a call that peek has found room for.
	take(rule *Rule, n int, now time.Time) standing
	// idle reports whether all that was taken has come back.
	idle(now time.Time) bool
}

func newMeter(k kind, now time.Time) meter {
	switch k {
	case bucket:
		return &bucketMeter{tokens: rate.NewLimiter(1, maxLimit), last: now}
	case sliding:
		return &slidingMeter{}
	default:
		return &fixedMeter{}
	}
}

// bucketMeter's bucket is as deep as any rule's can be, and measures only what
// is missing from it. So usage carries over when the burst changes.
type bucketMeter struct {
	tokens *rate.Limiter
	last   time.Time
}

// rounding is more than a float64 of the size of maxLimit can be off by.
const rounding = 1e-6

func (m *bucketMeter) peek(rule *Rule, n int, now time.Time) standing {
	each := float64(rule.period) / float64(rule.rate) // nanoseconds for one token
	if limit := rate.Limit(float64(time.Second) / each); limit != m.tokens.Limit() {
		m.tokens.SetLimitAt(m.last, limit)
	}
	used := maxLimit - m.tokens.TokensAt(now)
	s := standing{remaining: int(math.Floor(float64(rule.limit) - used + rounding)), reset: roundUp(used * each)}
	if s.remaining < n {
		s.wait = roundUp((used + float64(n-rule.limit)) * each)
	}
	return s
}

func (m *bucketMeter) take(rule *Rule, n int, now time.Time) standing {
	m.peek(rule, n, now) // sets the rate of a new meter
	m.tokens.ReserveN(now, n)
	m.last = now
	s := m.peek(rule, 0, now)
	s.wait = 0
	return s
}

func (m *bucketMeter) idle(now time.Time) bool {
	return m.tokens.TokensAt(now) >= maxLimit
}

type fixedMeter struct {
	used int
	ends time.Time
}

func (m *fixedMeter) peek(rule *Rule, n int, now time.Time) standing {
	if !now.Before(m.ends) {
		return standing{remaining: rule.limit}
	}
	s := standing{remaining: rule.limit - m.used, reset: m.ends.Sub(now)}
	if s.remaining < n {
		s.wait = s.reset
	}
	return s
}

func (m *fixedMeter) take(rule *Rule, n int, now time.Time) standing {
	if !now.Before(m.ends) {
		m.used, m.ends = 0, now.Add(rule.period)
	}
	m.used += n
	return m.peek(rule, 0, now)
}

func (m *fixedMeter) idle(now time.Time) bool {
	return !now.Before(m.ends)
}

type slidingMeter struct {
	log   []logged
	total int64 // of every call ever logged
}

type logged struct {
	leaves time.Time // the window
	before int64     // the total before this call
}

func (m *slidingMeter) peek(rule *Rule, n int, now time.Time) standing {
	for len(m.log) > 0 && !now.Before(m.log[0].leaves) {
		m.log = m.log[1:]
	}
	if len(m.log) == 0 {
		m.log = nil
		return standing{remaining: rule.limit}
	}
	s := standing{remaining: rule.limit - int(m.total-m.log[0].before), reset: m.log[len(m.log)-1].leaves.Sub(now)}
	if short := int64(n - s.remaining); short > 0 {
		stays := sort.Search(len(m.log), func(i int) bool { return m.log[i].before >= m.log[0].before+short })
		s.wait = m.log[stays-1].leaves.Sub(now)
	}
	return s
}

func (m *slidingMeter) take(rule *Rule, n int, now time.Time) standing {
	m.log = append(m.log, logged{leaves: now.Add(rule.period), before: m.total})
	m.total += int64(n)
	return m.peek(rule, 0, now)
}

func (m *slidingMeter) idle(now time.Time) bool {
	return len(m.log) == 0 || !now.Before(m.log[len(m.log)-1].leaves)
}
