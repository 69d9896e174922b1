package cache

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/purlin/purlin/internal/redisx"
	"github.com/purlin/purlin/internal/secret"
	"github.com/purlin/purlin/internal/task"
)

// markerLife is how long a write may still commit after its caller has failed.
const markerLife = 30 * time.Second

// Invalidate forgets up to 10,000 keys, and keeps the loads that are under way
// from storing them. Call it after the source has changed. If the process dies in
// between, the old value stays for its TTL; Update closes that gap.
//
// Invalidate takes effect even if ctx has ended. After an error it is retried in the
// background, and until that succeeds this process reads the keys from the source.
func (c *Cache[V]) Invalidate(ctx context.Context, keys ...string) error {
	if err := checkKeys(keys...); err != nil {
		return err
	}
	return c.change(ctx, "invalidate", changesTo(keys))
}

// Update sets a write-in-progress marker on the keys, runs write, and then invalidates
// them. It returns write's error as it is. If the marker cannot be set, write does not run.
//
// Nothing is stored under a marker, which stands while write runs and for 30 s
// after an error or a crash, so a late commit leaves nothing stale. write must
// commit before it returns. Its context ends if the marker cannot be renewed. An error
// that is wrapped in [NothingDone] ends the marker at once.
func (c *Cache[V]) Update(ctx context.Context, keys []string, write func(context.Context) error) (err error) {
	op := c.base.Begin("update")
	defer func() { op.End(ctx, "ok", err) }()
	if err := checkKeys(keys...); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil {
		return pkg.Wrap(err)
	}
	changes, marker, asked := changesTo(keys), "m"+secret.New(), time.Now()
	var marked []redisx.Change // has the keys on which the marker may stand
	err = c.log.Write(ctx, func(ctx context.Context, calls *redisx.Caller) (_ []redisx.Change, err error) {
		for i, result := range calls.DoEach(ctx, c.invalidations(changes, marker, markerLife)) {
			if err = cmp.Or(err, result.Err); result.Err == nil || result.Reply.Uncertain {
				marked = append(marked, changes[i])
			}
		}
		if err != nil {
			return nil, err // the source will not change, so there is nothing to retry
		}
		return changes, nil
	})
	if err = cmp.Or(err, pkg.Wrap(ctx.Err())); err != nil {
		// The marker would keep the keys uncached for a write that never ran.
		for _, lift := range c.invalidations(marked, marker, 0) {
			c.base.Retry(redisx.Retry{Optional: true}, lift)
		}
		return err
	}

	// Renewal goes on for a write that outlasts its caller's context.
	held, stop := task.KeepLease(context.WithoutCancel(ctx), markerLife, asked, func(ctx context.Context) (bool, error) {
		return true, c.invalidate(ctx, &c.base.Caller, changes, marker, markerLife)
	})
	writing, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(held, cancel)()

	life := markerLife // unless write is known to have committed, or to have done nothing
	defer func() {
		stood := held.Err() == nil
		stop()
		if failure := c.endUpdate(ctx, changes, marker, life, stood); life == 0 && err == nil && !stood && failure != nil {
			err = ErrStale
		}
	}()
	if err = write(writing); err == nil || errors.As(err, new(*nothingDoneError)) {
		life = 0
	}
	return err
}

// NothingDone wraps an error of Update's write to say that the source has not changed and
// will not, as when the input was refused. The keys are then cached again at once. The
// result matches err, and NothingDone(nil) is nil.
func NothingDone(err error) error {
	if err == nil {
		return nil
	}
	return &nothingDoneError{err}
}

type nothingDoneError struct{ error }

func (e *nothingDoneError) Unwrap() error { return e.error }

// endUpdate invalidates the keys again, since Redis may have lost the marker. While the
// marker stands nothing is stale, even if this fails.
func (c *Cache[V]) endUpdate(ctx context.Context, changes []redisx.Change, marker string, life time.Duration, stood bool) error {
	return c.log.Write(c.base.Tasks.Adopt(ctx), func(ctx context.Context, calls *redisx.Caller) ([]redisx.Change, error) {
		err := calls.FinishAll(ctx, redisx.Retry{What: "invalidations", For: markerLife, Optional: true}, c.invalidations(changes, marker, life))
		if err != nil && stood {
			return nil, err
		}
		return changes, err
	})
}

// Clear forgets every entry at once, in every process, without a scan. Their
// memory comes back as they expire. It is retried as Invalidate is.
func (c *Cache[V]) Clear(ctx context.Context) error {
	op := c.base.Begin("clear")
	err := c.log.Write(ctx, c.clear)
	op.End(ctx, "ok", err)
	return err
}

func (c *Cache[V]) change(ctx context.Context, name string, changes []redisx.Change) error {
	op := c.base.Begin(name)
	err := c.log.WriteAll(ctx, c.invalidations(changes, "", 0), changes)
	op.End(ctx, "ok", err)
	return err
}

// changesTo returns the change log's entries for invalidated keys.
func changesTo(keys []string) []redisx.Change {
	changes := make([]redisx.Change, len(keys))
	for i, key := range keys {
		changes[i].Key = key
	}
	return changes
}

// replay makes invalidations in Redis. Repeating one costs only a load.
func (c *Cache[V]) replay(ctx context.Context, calls *redisx.Caller, changes []redisx.Change) ([]redisx.Change, error) {
	if slices.ContainsFunc(changes, func(change redisx.Change) bool { return change.Data == clearMessage }) {
		return c.clear(ctx, calls)
	}
	return changes, c.invalidate(ctx, calls, changes, "", 0)
}

func (c *Cache[V]) clear(ctx context.Context, calls *redisx.Caller) ([]redisx.Change, error) {
	clears := make([]redisx.Call, shards)
	for i := range clears {
		clears[i] = clearScript.Call([]string{c.base.Key(strconv.Itoa(i))}, redisx.Millis(c.cfg.ReplicaLag))
	}
	err := writeAll(ctx, calls, clears)
	if err == nil {
		_, err = calls.Do(ctx, notifyScript.Call([]string{c.channel}, clearMessage))
	}
	return []redisx.Change{{Data: clearMessage}}, err
}

// invalidate also sets a write-in-progress marker for its life, or with no life lifts it.
func (c *Cache[V]) invalidate(ctx context.Context, calls *redisx.Caller, changes []redisx.Change, marker string, life time.Duration) error {
	return writeAll(ctx, calls, c.invalidations(changes, marker, life))
}

func (c *Cache[V]) invalidations(changes []redisx.Change, marker string, life time.Duration) []redisx.Call {
	shared := invalidateScript.Call(nil, c.channel, redisx.Millis(c.cfg.ReplicaLag), marker, redisx.Millis(life))
	calls := make([]redisx.Call, len(changes), len(changes)+1) // the change log may add its own
	for i, change := range changes {
		if change.Data == tagChange {
			calls[i] = c.tagInvalidation(change.Key)
		} else {
			entry, _ := c.entryKeys(change.Key)
			calls[i] = shared.Batch([]string{entry, secondKey(entry), guardKey(entry)}, keyMessage+change.Key)
		}
	}
	return calls
}

// writeAll makes every call that it can, and returns the first error.
func writeAll(ctx context.Context, calls *redisx.Caller, all []redisx.Call) (err error) {
	for _, result := range calls.DoEach(ctx, all) {
		err = cmp.Or(err, result.Err)
	}
	return err
}
