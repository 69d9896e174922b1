package cache

import (
	"fmt"
	"hash/maphash"
	"strings"
	"sync/atomic"
	"time"

	"github.com/maypok86/otter/v2"
)

// localLife bounds the harm of a notice that is lost without any sign.
const localLife = time.Minute

// localLevel keeps decoded entries in the process.
//
// A notice can overtake the reply to a read of the old entry. So a reader notes
// the key's version before it asks Redis, and its entry is kept only if no notice
// has changed that.
type localLevel[V any] struct {
	entries *otter.Cache[string, localEntry[V]]
	seed    maphash.Seed
	drops   [1024]atomic.Uint64 // keys share these by their hashes
	clears  atomic.Uint64
}

type version struct {
	drops, clears uint64
}

type localEntry[V any] struct {
	answer[V]
	clears uint64
	ends   time.Time
}

func newLocalLevel[V any](size int) (*localLevel[V], error) {
	entries, err := otter.New(&otter.Options[string, localEntry[V]]{MaximumSize: size})
	if err != nil {
		return nil, fmt.Errorf("cache: %w", err)
	}
	return &localLevel[V]{entries: entries, seed: maphash.MakeSeed()}, nil
}

func (l *localLevel[V]) get(key string) (answer[V], bool) {
	e, ok := l.entries.GetIfPresent(key)
	return e.answer, ok && e.clears == l.clears.Load() && time.Until(e.ends) > 0
}

func (l *localLevel[V]) version(key string) version {
	return version{drops: l.dropsOf(key).Load(), clears: l.clears.Load()}
}

// put keeps an entry that had life left in Redis some time after asked.
func (l *localLevel[V]) put(key string, a answer[V], read version, asked time.Time, life time.Duration) {
	// Compute holds the key's lock, so a drop comes wholly before or after.
	l.entries.Compute(strings.Clone(key), func(old localEntry[V], _ bool) (localEntry[V], otter.ComputeOp) {
		if l.version(key) != read {
			return old, otter.CancelOp
		}
		return localEntry[V]{answer: a, clears: read.clears, ends: asked.Add(min(life, localLife))}, otter.WriteOp
	})
}

func (l *localLevel[V]) hear(notice string) {
	if key, ok := strings.CutPrefix(notice, noticeKey); ok {
		l.drop(key)
	} else {
		l.clear()
	}
}

func (l *localLevel[V]) drop(key string) {
	l.dropsOf(key).Add(1)
	l.entries.Invalidate(key)
}

func (l *localLevel[V]) clear() {
	l.clears.Add(1)
	l.entries.InvalidateAll()
}

func (l *localLevel[V]) dropsOf(key string) *atomic.Uint64 {
	return &l.drops[maphash.String(l.seed, key)%uint64(len(l.drops))]
}
