package cache

import (
	"cmp"
	"context"
	_ "embed"
	"slices"
	"time"

	"github.com/purlin/purlin/internal/lease"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/secret"
)

// markLife is how long a write may still commit after its caller has failed.
const markLife = 30 * time.Second

var (
	//go:embed invalidate.lua
	invalidateSource string
	//go:embed clear.lua
	clearSource string
	//go:embed notify.lua
	notifySource string

	invalidateScript = rediscall.NewScript(rediscall.Repeatable, invalidateSource)
	clearScript      = rediscall.NewScript(rediscall.Repeatable, clearSource)
	notifyScript     = rediscall.NewScript(rediscall.Repeatable, notifySource)
)

// Invalidate forgets up to 10,000 keys, and keeps the loads that are under way
// from storing them. Call it after the source has changed. If the process dies in
// between, the old value stays for its TTL; Update closes that gap.
func (c *Cache[V]) Invalidate(ctx context.Context, keys ...string) error {
	if err := checkKeys(keys...); err != nil {
		return err
	}
	op := c.events.Begin("invalidate")
	err := c.invalidate(ctx, keys, "", 0)
	op.End(ctx, "ok", err)
	return err
}

// Update marks the keys, runs write, and then invalidates them. It returns
// write's error as it is. If the keys cannot be marked, write does not run.
//
// Nothing is stored under a mark, which stands while write runs and for 30 s
// after an error or a crash, so a late commit leaves nothing stale. write must
// commit before it returns. Its context ends if the mark cannot be renewed.
func (c *Cache[V]) Update(ctx context.Context, keys []string, write func(context.Context) error) (err error) {
	op := c.events.Begin("update")
	defer func() { op.End(ctx, "ok", err) }()
	if err := checkKeys(keys...); err != nil {
		return err
	}
	keys, mark, asked := slices.Clone(keys), "m"+secret.New(), time.Now()
	if err := c.invalidate(ctx, keys, mark, markLife); err != nil {
		return err
	}

	// Renewal goes on for a write that outlasts its caller's context.
	marked, stop := lease.Keep(context.WithoutCancel(ctx), markLife, asked, func(ctx context.Context) (bool, error) {
		return true, c.invalidate(ctx, keys, mark, markLife)
	})
	writing, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(marked, cancel)()

	life := markLife // unless write is known to have committed
	defer func() {
		stood := marked.Err() == nil
		stop()
		failure := make(chan error, 1)
		c.writes.Finish(ctx, func(ctx context.Context) { failure <- c.invalidate(ctx, keys, mark, life) })
		// While the mark stands nothing is stale, even if this fails.
		if life == 0 && !stood && (len(failure) == 0 || <-failure != nil) {
			err = ErrStale
		}
	}()
	if err = write(writing); err == nil {
		life = 0
	}
	return err
}

// Clear forgets every entry at once, in every process, without a scan. Their
// memory comes back as they expire.
func (c *Cache[V]) Clear(ctx context.Context) (err error) {
	op := c.events.Begin("clear")
	defer func() { op.End(ctx, "ok", err) }()
	calls := make([]rediscall.Call, shards)
	for i := range calls {
		calls[i] = clearScript.Call(c.keys.epochs[i:i+1], rediscall.Millis(c.cfg.ReplicaLag))
	}
	err = c.writeAll(ctx, calls)
	if c.local != nil {
		c.local.clear()
	}
	return cmp.Or(err, c.writeAll(ctx, []rediscall.Call{notifyScript.Call([]string{c.keys.channel}, noticeClear)}))
}

func (c *Cache[V]) invalidate(ctx context.Context, keys []string, mark string, markLife time.Duration) error {
	calls := make([]rediscall.Call, len(keys))
	for i, key := range keys {
		calls[i] = invalidateScript.Call(c.keys.guarded(key), c.keys.channel, noticeKey+key,
			rediscall.Millis(c.cfg.ReplicaLag), mark, rediscall.Millis(markLife))
	}
	err := c.writeAll(ctx, calls)
	if c.local != nil {
		// This process's own next Get must not have to wait for the notice.
		for _, key := range keys {
			c.local.drop(key)
		}
	}
	return err
}

// writeAll makes every call that it can, and returns the first error.
func (c *Cache[V]) writeAll(ctx context.Context, calls []rediscall.Call) (err error) {
	for _, result := range c.writes.DoEach(ctx, calls) {
		err = cmp.Or(err, result.Err)
	}
	return err
}
