package cache

import (
	"cmp"
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/purlin/purlin/cache/internal/entryopts"
	"github.com/purlin/purlin/internal/redisx"
	"github.com/purlin/purlin/internal/secret"
)

const (
	// maxInline is the size of the largest entry that passes through a script, which takes
	// about 4 ms for each MiB. A larger one is written by a plain SET, and then renamed.
	maxInline  = 512 << 10
	uploadLife = time.Minute

	// These lifetimes store nothing, and say what becomes of an expired entry.
	deleteEntry = 0
	leaveEntry  = -1
)

// lifetime is how long an entry counts, and how much longer its key lingers.
type lifetime struct{ ms, linger int64 }

func newID() string { return secret.New()[:idLength] }

// store stores what a load has found, and ends its leases. Only callers who came
// before asOf may share the records: for a later caller, a tag may have been invalidated.
func (l *load[V]) store(ctx context.Context, records map[string]record, began moment) (asOf moment) {
	options := l.options.Take()
	tags, lag, asOf := "", time.Duration(0), notYet
	if n := len(options.Tags); n > maxTags || n*len(l.own) > maxLoadTags {
		asOf = began
		l.base.Note(ctx, "store", "too-large", fmt.Errorf("cache: the limit is %d tags for an entry, and %d for a load", maxTags, maxLoadTags))
	} else if n > 0 {
		longest := *cmp.Or(options.TTL, new(max(l.cfg.TTL, l.cfg.NotFoundTTL)))
		asOf = l.flights.now()
		if tags, lag = l.confirmTags(ctx, options.Tags, l.clock, max(longest, 0)+l.cfg.StaleIfError); tags == "" {
			asOf = began
		}
	}

	id := newID()
	l.endLeases(ctx, func(fl *flight) (entry, lifetime) {
		r := records[fl.key]
		life := l.lifetimeOf(r, &options, lag)
		if len(r.data) > maxValue {
			l.base.Note(ctx, "store", "too-large", fmt.Errorf("cache: a value has %d bytes, and the limit is %d", len(r.data), maxValue))
		}
		if len(r.data) > maxValue || asOf == began || life.ms <= 0 {
			return entry{}, lifetime{ms: deleteEntry}
		}
		return entry{record: r, id: cmp.Or(fl.firstID, id), fingerprint: l.fingerprint, tags: tags, lingers: life.linger > 0 || options.MaxTTL != nil}, life
	})
	return asOf
}

func (c *Cache[V]) lifetimeOf(r record, options *entryopts.Options, lag time.Duration) lifetime {
	life := lifetime{c.cfg.NotFoundTTL.Milliseconds(), 0}
	if r.found && !options.Negative {
		life = lifetime{c.cfg.TTL.Milliseconds(), c.cfg.StaleIfError.Milliseconds()}
	}
	if life.ms -= rand.Int64N(life.ms/10 + 1); options.TTL != nil {
		life.ms = options.TTL.Milliseconds()
	}
	if options.MaxTTL != nil {
		life.ms = min(life.ms, options.MaxTTL.Milliseconds())
	}
	if options.NeverStale {
		life.linger = 0
	}
	if lag > 0 { // the value may be one that has been invalidated
		return lifetime{min(life.ms, lag.Milliseconds()), 0}
	}
	return life
}

// endLeases ends the flights' leases, and stores the entries that have a lifetime.
func (l *load[V]) endLeases(ctx context.Context, entryOf func(*flight) (entry, lifetime)) {
	var calls []redisx.Call
	for _, fl := range l.own {
		if fl.lease == "" {
			continue
		}
		e, life := entryOf(fl)
		keys, rest := l.scriptKeys(&fl.lookup), e.afterExpiry()
		if len(rest) > maxInline {
			keys = append(keys, redisx.SubKey(keys[0], newID()))
			epoch := fl.lease[strings.LastIndexByte(fl.lease, ' ')+1:]
			if _, err := l.reads.Do(ctx, redisx.Write("SET", keys[3], epoch+";2;000000000000000"+rest, "PX", redisx.Millis(uploadLife))); err != nil {
				l.base.Note(ctx, "store", "error", err)
			}
			rest = ""
		}
		calls = append(calls, storeScript.Call(nil, l.channel).Batch(keys, fl.lease, keyMessage+fl.key, redisx.Int(life.ms), redisx.Int(life.linger), rest))
	}
	for _, result := range l.reads.DoEach(ctx, calls) {
		if reply := result.Reply; reply.At(reply.Index).Text() == "full" {
			result.Err = l.reads.Full()
		}
		if result.Err != nil {
			l.base.Note(ctx, "store", "error", result.Err)
		}
	}
}
