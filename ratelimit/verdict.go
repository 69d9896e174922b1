package ratelimit

import "time"

// verdict is where a key stands after a call. Both limiters find it, and it
// makes their Results alike.
type verdict struct {
	allowed bool
	ban     time.Duration // what is left of one
	rules   [maxRules]standing
}

// standing is where a key stands under one rule.
type standing struct {
	remaining int           // negative after the limit was lowered
	wait      time.Duration // until the rule lets the call pass; of a refused call only
	reset     time.Duration
}

// wouldAllow reports whether nothing makes the call wait.
func (v *verdict) wouldAllow() bool {
	for _, at := range v.rules {
		if at.wait > 0 {
			return false
		}
	}
	return v.ban <= 0
}

func (v *verdict) result(rules []Rule) Result {
	closest := 0
	for i := 1; i < len(rules); i++ {
		if v.rules[i].closerThan(v.rules[closest]) {
			closest = i
		}
	}
	rule, at := &rules[closest], v.rules[closest]
	res := Result{
		Allowed: v.allowed, Policy: rule.name, Limit: rule.limit, Remaining: max(at.remaining, 0),
		Window: rule.window(), ResetAfter: at.reset,
	}
	if !v.allowed {
		res.RetryAfter = max(at.wait, v.ban)
	}
	if !v.allowed && v.ban > 0 {
		res.Banned, res.Remaining, res.ResetAfter = true, 0, max(at.reset, v.ban)
	}
	return res
}

func (s standing) closerThan(other standing) bool {
	if s.wait != other.wait {
		return s.wait > other.wait
	}
	return s.remaining < other.remaining
}

// outcome labels the result's event.
func (r *Result) outcome() string {
	outcome := "refused"
	if r.Allowed {
		outcome = "allowed"
	} else if r.Banned {
		outcome = "banned"
	}
	if r.Degraded {
		return "degraded-" + outcome
	}
	return outcome
}
