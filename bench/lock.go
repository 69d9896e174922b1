package main

import (
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/bsm/redislock"
	"github.com/go-redsync/redsync/v4"
	syncredis "github.com/go-redsync/redsync/v4/redis"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	"github.com/redis/go-redis/v9"
	"github.com/redis/rueidis"
	"github.com/redis/rueidis/rueidislock"
	"golang.org/x/sync/errgroup"

	"github.com/purlin/purlin/lock"
)

const lockTTL = 30 * time.Second // Purlin's default

// tryLock takes a key, and returns what frees it; or nil, if another has the key.
type tryLock func(key string) (unlock func(context.Context) error)

func benchLock(b *bench) {
	newLocks := func() *lock.Locks {
		locks := must(lock.New(b.client(), "bench", lock.Config{}))
		b.later(locks.Close)
		return locks
	}
	locks, client := newLocks(), redislock.New(b.client())
	ours := b.trying(locks)
	theirs := func(key string) func(context.Context) error {
		held, err := client.Obtain(b.ctx, key, lockTTL, nil)
		if errors.Is(err, redislock.ErrNotObtained) {
			return nil
		}
		return must(held, err).Release
	}
	b.compare(row{work: "lock and unlock, 10,000 keys", peer: "bsm/redislock", unit: perSecond},
		b.cycles(ours, 10_000), b.cycles(theirs, 10_000))
	b.rates("lock and unlock, 10,000 keys", "rueidislock", func() (side, side) {
		peer := must(rueidislock.NewLocker(rueidislock.LockerOption{
			ClientOption: rueidis.ClientOption{InitAddress: []string{b.server.Addr}}, KeyMajority: 1, KeyValidity: lockTTL, NoLoopTracking: true, TryNextAfter: time.Second,
		}))
		b.later(func() error { peer.Close(); return nil })
		return b.cycles(ours, 10_000), b.cycles(func(key string) func(context.Context) error {
			held, release, err := peer.TryWithContext(b.ctx, key)
			if errors.Is(err, rueidislock.ErrNotLocked) {
				return nil
			}
			check(err)
			return func(context.Context) error {
				defer release()
				return held.Err()
			}
		}, 10_000)
	})
	b.compare(row{work: "lock and unlock, 100,000 keys", peer: itself, unit: perSecond}, b.cycles(ours, 100_000), b.cycles(ours, 10_000))
	b.rates("a semaphore of one permit, 10,000 keys", "bsm/redislock", func() (side, side) {
		permits := must(lock.NewSemaphore(b.client(), "permits", 1, lock.Config{}))
		b.later(permits.Close)
		return b.cycles(b.trying(permits), 10_000), b.cycles(theirs, 10_000)
	})
	b.rates("a quorum of three servers, 10,000 keys", "redsync", b.quorums)
	b.rateAlone("`Do`, a new key", func() side {
		return b.rate(callers, func(n int) {
			ran := false
			check(lock.Do(b.request(n), locks, strconv.Itoa(n), func(context.Context, lock.Lease) error { ran = true; return nil }))
			expect(ran, "the work did not run")
		})
	})
	if work := "`RunOn`, 3 processes: from a tick to its job"; b.wants(work) {
		b.report(row{work: work, unit: milliseconds, ours: b.alone(b.ticking(newLocks(), newLocks(), newLocks()))})
	}

	purlinClient := func() func() func() {
		locks := newLocks()
		return func() func() {
			lease := must(locks.Lock(b.ctx, "handed"))
			return func() { check(lease.Unlock(b.ctx)) }
		}
	}
	redsyncClient := func() func() func() {
		mutex := redsync.New(goredis.NewPool(b.client())).NewMutex("handed")
		return func() func() {
			check(mutex.LockContext(b.ctx))
			return func() { expect(must(mutex.UnlockContext(b.ctx)), "redsync did not hold its lock") }
		}
	}
	b.compare(row{work: "hand-over to a waiter in another client", peer: "redsync", unit: milliseconds},
		handOvers(purlinClient(), purlinClient()), handOvers(redsyncClient(), redsyncClient()))
}

func (b *bench) trying(locks lock.Locker) tryLock {
	return func(key string) func(context.Context) error {
		lease, err := locks.TryLock(b.ctx, key)
		if errors.Is(err, lock.ErrHeld) {
			return nil
		}
		return must(lease, err).Unlock
	}
}

func (b *bench) quorums() (ours, theirs side) {
	var nodes []redis.UniversalClient
	var pools []syncredis.Pool
	for range 3 {
		server := must(startRedis())
		b.later(func() error { server.Stop(); return nil })
		nodes, pools = append(nodes, b.clientOf(server.Addr)), append(pools, goredis.NewPool(b.clientOf(server.Addr)))
	}
	quorum, peer := must(lock.NewQuorum(nodes, "bench", lock.Config{})), redsync.New(pools...)
	b.later(quorum.Close)
	return b.cycles(b.trying(quorum), 10_000), b.cycles(func(key string) func(context.Context) error {
		mutex := peer.NewMutex(key, redsync.WithExpiry(lockTTL))
		if mutex.TryLockContext(b.ctx) != nil {
			return nil
		}
		return func(ctx context.Context) error {
			_, err := mutex.UnlockContext(ctx)
			return err
		}
	}, 10_000)
}

// cycles locks and unlocks keys. Both libraries' unlock fails unless the lock was held.
func (b *bench) cycles(try tryLock, n int) side {
	keys := numbered("key:", n)
	unlock := try(keys[0])
	expect(unlock != nil && try(keys[0]) == nil, "a lock did not exclude a second holder")
	check(unlock(b.ctx))
	return b.rate(callers, func(n int) {
		// Two goroutines seldom meet on a key; a refusal is not counted as work.
		for ; ; n += len(keys)/2 + 1 {
			if unlock := try(keys[n%len(keys)]); unlock != nil {
				check(unlock(b.ctx))
				return
			}
		}
	})
}

// handOvers gives the median time, in ms, from the start of an unlock until a waiter
// has the lock. Each function waits for the lock, and returns what frees it.
func handOvers(holder, waiter func() (unlock func())) side {
	return func() float64 {
		delays := make([]float64, 5)
		for i := range delays {
			unlock := holder()
			var got time.Time
			var waiting errgroup.Group
			waiting.Go(func() (err error) {
				defer catch(&err)
				unlock := waiter()
				got = time.Now()
				unlock()
				return nil
			})
			// The hold varies, so that it is not in step with a waiter that polls.
			time.Sleep(20*time.Millisecond + rand.N(200*time.Millisecond))
			freed := time.Now()
			unlock()
			check(waiting.Wait())
			expect(got.After(freed), "a waiter got a lock that was held")
			delays[i] = got.Sub(freed).Seconds() * 1000
		}
		return median(delays)
	}
}

// ticking gives the median time, in ms, from a tick until one of the processes has begun its job.
func (b *bench) ticking(fleet ...*lock.Locks) side {
	const every, ticks = 30 * time.Millisecond, 5
	return func() float64 {
		began, runs := time.Now(), make(chan time.Time, 100)
		for _, locks := range fleet {
			defer b.background(func(ctx context.Context) error {
				return locks.RunOn(ctx, "ticking", lock.Every(every), func(context.Context) error { runs <- time.Now(); return nil })
			})()
		}
		delays := make([]float64, ticks)
		for i := range delays {
			at := awaited(b, runs)
			delays[i] = at.Sub(at.Truncate(every)).Seconds() * 1000
		}
		expect(time.Since(began) > (ticks-2)*every, "a tick ran more than once")
		return median(delays)
	}
}
