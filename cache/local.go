package cache

import (
	"cmp"
	"context"
	"reflect"
	"strings"

	"github.com/purlin/purlin/internal/exactjson"
	"github.com/purlin/purlin/internal/localcache"
	"github.com/purlin/purlin/internal/redisx"
)

const (
	defaultLocalBytes = 16 << 20
	sharedEntryBytes  = 4 << 10 // is the default room for each entry of Config.LocalSize
	slack             = 96      // is for the header before an entry's value, and for rounding by the allocator
)

// localLevel keeps entries in the process, under the change log's read lease.
type localLevel[V any] struct {
	localcache.Table[string, *localEntry[V]]
	leastBytes int // is what an entry counts for at least, which bounds the number of entries

	// copyOf gives a caller its value from a decoded one. If it is nil, entries stay encoded.
	copyOf func(V) V
}

type localEntry[V any] struct {
	version redisx.Version
	tags    []redisx.Version
	answer  answer[V] // is set if the level keeps decoded values, and record if it does not
	record  record
	bytes   int
}

func (e *localEntry[V]) Bytes() int { return e.bytes }

// newLocalLevel returns nil if the Config wants none.
func newLocalLevel[V any](cfg *Config) *localLevel[V] {
	if cfg.LocalBytes < 0 && cfg.LocalSize == 0 {
		return nil
	}
	l := &localLevel[V]{}
	if cfg.LocalSize > 0 {
		l.copyOf = func(shared V) V { return shared }
	} else if cfg.Codec == (jsonCodec{}) {
		l.copyOf = exactjson.Copier[V]()
	}
	l.MaxBytes = cmp.Or(max(cfg.LocalBytes, 0), max(defaultLocalBytes, min(cfg.LocalSize, 1<<18)*sharedEntryBytes))
	if cfg.LocalSize > 0 {
		l.leastBytes = l.MaxBytes/cfg.LocalSize - localcache.Overhead
	}
	return l
}

func (c *Cache[V]) fromLocal(ctx context.Context, key string) (answer[V], bool) {
	if c.local == nil {
		return answer[V]{}, false
	}
	e, ok := c.local.Get(key)
	switch {
	case !ok || !c.log.Valid(&e.version) && !c.log.AwaitValid(ctx, &e.version):
		c.log.Follow()
		return answer[V]{}, false
	case !c.allCurrent(e.tags):
		return answer[V]{}, false
	case c.local.copyOf != nil:
		return answer[V]{c.local.copyOf(e.answer.value), e.answer.found}, true
	}
	a, err := c.decode(e.record)
	return a, err == nil
}

func (c *Cache[V]) allCurrent(versions []redisx.Version) bool {
	for i := range versions {
		if !c.log.Current(&versions[i]) {
			return false
		}
	}
	return true
}

// keepLocally stores the entry that a lookup has found, and that has been decoded as a.
func (c *Cache[V]) keepLocally(l *lookup, a answer[V]) {
	if l.versions == nil || !c.allCurrent(l.versions) {
		return
	}
	size := int(reflect.TypeFor[localEntry[V]]().Size()) + len(l.key) + 2*len(l.entry.tags) + slack
	if c.cfg.LocalSize == 0 && c.local.copyOf != nil {
		size += exactjson.Size(new(a.value))
	} else {
		size += len(l.entry.data)
	}
	e := &localEntry[V]{version: l.versions[0], tags: l.versions[1:], bytes: max(size, c.local.leastBytes)}
	if c.local.copyOf != nil {
		e.answer = answer[V]{c.local.copyOf(a.value), a.found}
	} else {
		e.record = l.entry.record
	}
	c.local.Set(strings.Clone(l.key), e)
}
