package main

import (
	"context"
	"strconv"
	"sync"
	"time"

	"github.com/bsm/redislock"
	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/cron"
)

// fleetSize is how many schedulers compete for each tick.
const fleetSize = 3

func benchCron(b *bench) {
	b.rates("100 jobs due at once, 3 processes", "a bsm/redislock lock for each tick", func() (side, side) {
		return b.dueAtOnce(100, b.schedulers), b.dueAtOnce(100, b.lockedTimers)
	})
	b.rates("1,000 jobs due at once, 3 processes", itself, func() (side, side) {
		return b.dueAtOnce(1000, b.schedulers), b.dueAtOnce(100, b.schedulers)
	})
}

// fleetMember runs its share of some jobs, which tick every second, until ctx ends.
type fleetMember func(ctx context.Context, jobs []string, run func(job string, due time.Time)) error

// dueAtOnce gives the jobs started in a second, from a tick until the last of its n jobs.
func (b *bench) dueAtOnce(n int, member fleetMember) side {
	jobs := numbered("job", n)
	return func() float64 {
		b.flush()
		// The tick is far enough off for every process to have started.
		tick := time.Now().Add(1500 * time.Millisecond).Truncate(time.Second)
		var mu sync.Mutex
		runs, last := map[string]int{}, make(chan time.Time, 1)
		var stops []func()
		for range fleetSize {
			stops = append(stops, b.background(func(ctx context.Context) error {
				return member(ctx, jobs, func(job string, due time.Time) {
					mu.Lock()
					defer mu.Unlock()
					if due.Equal(tick) {
						if runs[job]++; runs[job] == 1 && len(runs) == n {
							last <- time.Now()
						}
					}
				})
			}))
		}
		took := awaited(b, last).Sub(tick)
		for _, stop := range stops {
			stop()
		}
		for job, count := range runs {
			expect(count == 1, "%s ran %d times for one tick", job, count)
		}
		return float64(n) / took.Seconds()
	}
}

func (b *bench) schedulers(ctx context.Context, names []string, run func(string, time.Time)) error {
	var jobs []cron.Job
	for _, name := range names {
		jobs = append(jobs, cron.Job{Name: name, Spec: "* * * * * *", Missed: cron.RunEach, Func: func(_ context.Context, tick cron.Tick) error {
			run(name, tick.Due)
			return nil
		}})
	}
	client := redis.NewClient(&redis.Options{Addr: b.server.Addr, PoolSize: callers})
	defer client.Close()
	scheduler, err := cron.New(client, "bench", cron.Config{Jobs: jobs})
	if err != nil {
		return err
	}
	defer scheduler.Close()
	return scheduler.Run(ctx)
}

// lockedTimers is the usual bare way: a timer in every process, and a lock that is left to
// expire. It has no takeover, history or controls, and lets runs overlap.
func (b *bench) lockedTimers(ctx context.Context, jobs []string, run func(string, time.Time)) error {
	client := redis.NewClient(&redis.Options{Addr: b.server.Addr, PoolSize: callers})
	defer client.Close()
	var running sync.WaitGroup
	defer running.Wait()
	for range callers { // so that no connection is made during a tick
		running.Go(func() { client.Ping(ctx) })
	}
	for locks := redislock.New(client); ; {
		due := time.Now().Truncate(time.Second).Add(time.Second)
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(time.Until(due)):
		}
		for _, job := range jobs {
			running.Go(func() {
				if _, err := locks.Obtain(ctx, job+":"+strconv.FormatInt(due.Unix(), 10), time.Minute, nil); err == nil {
					run(job, due)
				}
			})
		}
	}
}

func benchCronControls(b *bench) {
	const yearly = "0 0 1 1 *"
	ran := make(chan struct{}, 1)
	running := func(name string) *cron.Scheduler {
		var jobs []cron.Job
		for _, name := range numbered("job", 10) {
			jobs = append(jobs, cron.Job{Name: name, Spec: yearly, Func: func(context.Context, cron.Tick) error { ran <- struct{}{}; return nil }})
		}
		s := must(cron.New(b.client(), name, cron.Config{Jobs: jobs}))
		b.later(s.Close)
		stop := b.background(s.Run)
		b.later(func() error { stop(); return nil })
		return s
	}
	b.serial("`Trigger`, until the job has run", func() func(int) {
		s := running("triggered")
		return func(int) {
			check(s.Trigger(b.ctx, "job0"))
			awaited(b, ran)
		}
	})
	b.serial("`Pause`, `Reschedule` and `Resume`, with two `Jobs` of 10", func() func(int) {
		s := running("paused")
		return func(n int) {
			spec := strconv.Itoa(1+n%2) + " 0 29 2 *"
			check(s.Pause(b.ctx, "job0"))
			expect(must(s.Jobs(b.ctx))[0].State == cron.Paused, "the job was not paused")
			check(s.Reschedule(b.ctx, "job0", spec))
			check(s.Resume(b.ctx, "job0"))
			job := must(s.Jobs(b.ctx))[0]
			expect(job.State == cron.Idle && job.Spec == spec, "the job is %s, at %q", job.State, job.Spec)
		}
	})
}
