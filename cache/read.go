package cache

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/redisx"
)

// lookup is a caller's search for one key. It takes one round trip, and another if the entry
// has tags or another shape.
type lookup struct {
	key     string
	offline bool   // says that Redis did not answer for the key, or cannot be trusted to
	timed   bool   // says that the reply has Redis's time
	firstID string // is the id of the first entry, if that has another shape
	seen    string // is the head of the entry that a load is to replace

	entry     entry            // is set while its tags are being checked
	versions  []redisx.Version // are those of the key and its tags, if a local copy is wanted
	rollbacks int64
}

// step is what a reply makes of a lookup.
type step int

const (
	missed step = iota
	askAgain
	arrived
)

// read looks in Redis. It hands each hit to keep, and returns the misses. An entry counts
// until grace after its expiry.
func (c *Cache[V]) read(ctx context.Context, lookups []*lookup, grace time.Duration, keep func(string, answer[V])) (misses []*lookup, err error) {
	for len(lookups) > 0 {
		var again []*lookup
		calls := slices.Grow(make([]redisx.Call, 0, 1), len(lookups)) // one call stays on the stack
		for _, l := range lookups {
			calls = append(calls, c.ask(l))
		}
		for i, result := range c.reads.DoEach(ctx, calls) {
			if result.Err != nil && ended(ctx, result.Err) {
				return nil, result.Err
			}
			l := lookups[i]
			if next := c.advance(ctx, l, result, grace); next == askAgain {
				again = append(again, l)
			} else if next == missed || !c.deliver(l, keep) {
				l.entry, misses = entry{}, append(misses, l)
			}
		}
		lookups = again
	}
	return misses, nil
}

// ask returns the lookup's next call.
func (c *Cache[V]) ask(l *lookup) redisx.Call {
	if l.entry.tags != "" {
		return c.askForTags(l)
	}
	l.rollbacks, l.versions = c.log.Rollbacks(), nil
	if c.local != nil {
		if version := c.log.Version(l.key); c.log.Current(&version) {
			l.versions = []redisx.Version{version}
		}
	}
	// This follows the version, so that an invalidation which fails now shows in one of the two.
	l.offline = c.log.IsPending(l.key)
	first, epoch := c.entryKeys(l.key)
	call := redisx.Read("MGET", first, epoch)
	if l.firstID != "" {
		call = redisx.Read("MGET", first, epoch, secondKey(first))
	}
	if l.timed = l.versions != nil || c.needsTime.Load(); l.timed {
		return call.Timed()
	}
	return call
}

// advance takes the reply to the lookup's call.
func (c *Cache[V]) advance(ctx context.Context, l *lookup, result redisx.Result, grace time.Duration) step {
	if result.Err != nil {
		c.base.Note(ctx, "read", "error", result.Err)
	}
	reply := result.Reply
	if l.offline = l.offline || result.Err != nil || l.rollbacks != c.log.Rollbacks(); l.offline {
		return missed
	} else if l.entry.tags != "" {
		return checkTags(l.entry.tags, reply)
	}

	text, epoch := reply.At(0).Text(), reply.At(1).Text()
	e, ok := parseEntry(text, epoch)
	if l.firstID = ""; ok && e.expiry != 0 && e.fingerprint != c.fingerprint {
		if l.firstID = e.id; reply.Len() == 2 {
			return askAgain
		}
		text = reply.At(2).Text()
		e, ok = parseEntry(text, epoch)
		ok = ok && e.id == l.firstID && e.fingerprint == c.fingerprint
	}
	l.seen = text[:min(len(text), headLength)]

	left := time.Duration(e.expiry*1000-reply.Now) * time.Microsecond
	switch {
	case !ok:
		return missed
	case e.lingers && !l.timed:
		c.needsTime.Store(true)
		return askAgain
	case e.lingers && (reply.Now == 0 || left <= -grace):
		return missed
	case reply.Now == 0 || e.expiry == 0:
		l.versions = nil // a copy needs an expiry
	case l.versions != nil:
		l.versions[0] = l.versions[0].ExpireAfter(left)
	}
	if l.entry = e; e.tags != "" {
		return askAgain
	}
	return arrived
}

// deliver reports false if the lookup's entry is undecodable.
func (c *Cache[V]) deliver(l *lookup, keep func(string, answer[V])) bool {
	a, err := c.decode(l.entry.record)
	if err != nil || l.entry.expiry == 0 && !c.fitsType(l.entry.record, a.value) {
		return false
	}
	c.keepLocally(l, a)
	keep(l.key, a)
	return true
}

// ended reports whether a failed call leaves no point in asking the source.
func ended(ctx context.Context, err error) bool {
	return ctx.Err() != nil && errors.Is(err, ctx.Err()) || errors.Is(err, purlin.ErrClosed) || errors.Is(err, ErrInvalid)
}
