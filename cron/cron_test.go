package cron_test

import (
	"context"
	"errors"
	"log/slog"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin/cron"
	"github.com/purlin/purlin/internal/test/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func newScheduler(t *testing.T, rdb redis.UniversalClient, jobs ...cron.Job) *cron.Scheduler {
	t.Helper()
	s, err := cron.New(rdb, "test", cron.Config{Jobs: jobs, Grace: time.Millisecond, Logger: slog.New(slog.DiscardHandler)})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.Close()) })
	return s
}

// start returns once Redis has the first job, under the spec.
func start(t *testing.T, rdb redis.UniversalClient, spec string, jobs ...cron.Job) (s *cron.Scheduler, stop func()) {
	t.Helper()
	s = newScheduler(t, rdb, jobs...)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, s.Run(ctx)) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	operator := newScheduler(t, rdb)
	eventually(t, func() bool {
		all, err := operator.Jobs(t.Context())
		return err == nil && len(all) >= len(jobs) && all[0].Spec == spec
	})
	return s, stop
}

func eventually(t *testing.T, condition func() bool) {
	t.Helper()
	require.Eventually(t, condition, 15*time.Second, 2*time.Millisecond)
}

func status(t *testing.T, s *cron.Scheduler) cron.Status {
	t.Helper()
	all, err := s.Jobs(t.Context())
	require.NoError(t, err)
	return all[0]
}

func outcomes(t *testing.T, s *cron.Scheduler, n int) (all []cron.Outcome) {
	t.Helper()
	eventually(t, func() bool { return len(status(t, s).Runs) >= n })
	for _, run := range status(t, s).Runs {
		all = append([]cron.Outcome{run.Outcome}, all...)
	}
	return all
}

// recording returns a job that sends its ticks, and then does what then says.
func recording(spec string, then func(context.Context, cron.Tick) error) (cron.Job, chan cron.Tick) {
	ticks := make(chan cron.Tick, 1000)
	return cron.Job{Name: "job", Spec: spec, Func: func(ctx context.Context, tick cron.Tick) error {
		if ticks <- tick; then != nil {
			return then(ctx, tick)
		}
		return nil
	}}, ticks
}

// halfPast moves Redis's clock to the middle of an hour, far from any tick of these tests.
func halfPast(r *testserver.Redis) (hour time.Time) {
	hour = time.Now().Truncate(24 * time.Hour).Add(25 * time.Hour).UTC()
	r.Advance(time.Until(hour.Add(30 * time.Minute)))
	return hour
}

func TestFleetRunsEachTickOnceAndNoneOverlap(t *testing.T) {
	testserver.EachRedis(t, func(t *testing.T, r *testserver.Redis) {
		var running atomic.Int32
		job, ticks := recording("@every 20ms", func(context.Context, cron.Tick) error {
			assert.EqualValues(t, 1, running.Add(1))
			defer running.Add(-1)
			time.Sleep(25 * time.Millisecond)
			return nil
		})
		job.Missed = cron.RunEach
		for range 4 {
			start(t, r.Client(), job.Spec, job)
		}
		last := <-ticks
		for range 15 {
			tick := <-ticks
			assert.Equal(t, 20*time.Millisecond, tick.Due.Sub(last.Due))
			assert.Greater(t, tick.Fence, last.Fence)
			last = tick
		}
		for key, ttl := range r.Keys() {
			assert.Positive(t, ttl, key)
		}
	})
}

func TestMissedTicksFollowThePolicy(t *testing.T) {
	for missed, hours := range map[cron.Missed][]int{cron.RunLatest: {3}, cron.RunEach: {1, 2, 3}, cron.Skip: nil} {
		r := testserver.Embedded(t)
		hour := halfPast(r)
		job, ticks := recording("@hourly", nil)
		job.Missed = missed
		_, stop := start(t, r.Client(), job.Spec, job)
		stop()
		r.Advance(3 * time.Hour)
		s, _ := start(t, r.Client(), job.Spec, job)
		assert.Len(t, outcomes(t, s, max(len(hours), 1)), max(len(hours), 1))
		for _, n := range hours {
			assert.Equal(t, hour.Add(time.Duration(n)*time.Hour), (<-ticks).Due)
		}
		assert.Empty(t, ticks)
		assert.Equal(t, hour.Add(4*time.Hour), status(t, s).Next)
	}
}

func TestPanicAndTimeoutAreRetried(t *testing.T) {
	job, ticks := recording("@yearly", func(ctx context.Context, tick cron.Tick) error {
		if tick.Attempt == 1 {
			panic("oops")
		}
		<-ctx.Done()
		return ctx.Err()
	})
	job.Timeout, job.Retries = time.Millisecond, []time.Duration{time.Millisecond}
	s, _ := start(t, testserver.Embedded(t).Client(), job.Spec, job)
	require.NoError(t, s.Trigger(t.Context(), "job"))
	assert.Equal(t, []cron.Outcome{cron.Failed, cron.Failed}, outcomes(t, s, 2))
	first, retry := <-ticks, <-ticks
	assert.Equal(t, first.Due, retry.Due)
	got := status(t, s)
	assert.Equal(t, cron.Idle, got.State)
	assert.Equal(t, []string{"context deadline exceeded", "panic: oops"}, []string{got.Runs[0].Error, got.Runs[1].Error})
}

func TestRunOfAProcessThatIsCutOffOrStoppedIsTakenOver(t *testing.T) {
	for want, cutOff := range map[cron.Outcome]bool{cron.Lost: true, cron.Interrupted: false} {
		r := testserver.Embedded(t)
		rdb, proxy := r.Proxied()
		job, ticks := recording("@yearly", func(ctx context.Context, tick cron.Tick) error {
			if tick.Attempt == 1 {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		s, stop := start(t, rdb, job.Spec, job)
		require.NoError(t, s.Trigger(t.Context(), "job"))
		first := <-ticks
		if cutOff {
			proxy.Down()
			r.Advance(15 * time.Second)
		} else {
			stop()
		}
		other, _ := start(t, r.Client(), job.Spec, job)
		second := <-ticks
		assert.Equal(t, cron.Tick{Due: first.Due, Attempt: 2, Fence: second.Fence, Triggered: true}, second)
		assert.Greater(t, second.Fence, first.Fence)
		proxy.Up()
		stop()
		assert.Equal(t, []cron.Outcome{want, cron.Succeeded}, outcomes(t, other, 2), "the first process records nothing more")
	}
}

func TestControlsActOnTheFleetAndOutliveRestarts(t *testing.T) {
	r, ctx := testserver.Embedded(t), t.Context()
	hour := halfPast(r)
	job, ticks := recording("@hourly", nil)
	operator := newScheduler(t, r.Client())
	assert.ErrorIs(t, operator.Pause(ctx, "job"), cron.ErrNotFound)
	_, stop := start(t, r.Client(), job.Spec, job)
	require.NoError(t, errors.Join(operator.Pause(ctx, "job"), operator.Reschedule(ctx, "job", "45 * * * *")))
	stop()
	r.Advance(2 * time.Hour)
	_, stop = start(t, r.Client(), "45 * * * *", job)
	require.NoError(t, operator.Trigger(ctx, "job"))
	assert.True(t, (<-ticks).Triggered)
	outcomes(t, operator, 1)
	assert.Equal(t, cron.Paused, status(t, operator).State)
	require.NoError(t, operator.Resume(ctx, "job"))
	assert.Equal(t, hour.Add(2*time.Hour+45*time.Minute), status(t, operator).Next)
	stop()

	job.Spec = "50 * * * *"
	start(t, r.Client(), job.Spec, job)
	assert.False(t, status(t, operator).Rescheduled, "a change of the code wins")
	assert.Empty(t, ticks)
}

func TestRollingDeployFollowsOneSpecAndARollbackRestoresTheOld(t *testing.T) {
	r := testserver.Embedded(t)
	hour := halfPast(r)
	job, ticks := recording("40 * * * *", nil)
	job.Missed = cron.RunEach
	old, _ := start(t, r.Client(), job.Spec, job)
	job.Spec = "50 * * * *"
	_, stop := start(t, r.Client(), job.Spec, job, cron.Job{Name: "new", Spec: "@yearly", Func: job.Func})
	r.Advance(25 * time.Minute)
	assert.Equal(t, hour.Add(50*time.Minute), (<-ticks).Due)
	outcomes(t, old, 1)
	stop()
	r.Advance(time.Minute)
	eventually(t, func() bool { return status(t, old).Next.Equal(hour.Add(100 * time.Minute)) })
	assert.Empty(t, ticks)
}

func TestLostRepliesAndLateRequestsTriggerOnce(t *testing.T) {
	testserver.EachRedis(t, func(t *testing.T, r *testserver.Redis) {
		rdb, proxy := r.Proxied()
		job, ticks := recording("@yearly", nil)
		s, _ := start(t, rdb, job.Spec, job)
		runs := 0
		trigger := func() {
			require.NoError(t, s.Trigger(t.Context(), "job"))
			runs++
			assert.Len(t, outcomes(t, s, runs), runs)
		}
		for _, step := range []string{`"triggers"`, `"owner"`, `"succeeded"`} {
			proxy.LoseReply(t, step, trigger)
			proxy.HoldRequest(t, step, trigger)()
		}
		trigger()
		assert.Len(t, ticks, runs)
	})
}

func TestProcessesRestoreWhatRedisHasLost(t *testing.T) {
	r := testserver.Embedded(t)
	job, _ := recording("@hourly", nil)
	s, _ := start(t, r.Client(), job.Spec, job)
	require.NoError(t, s.Pause(t.Context(), "job"))
	require.NoError(t, r.Admin().FlushAll(t.Context()).Err())
	operator := newScheduler(t, r.Client())
	eventually(t, func() bool {
		all, _ := operator.Jobs(t.Context())
		return len(all) == 1 && all[0].State == cron.Paused
	})
}

func TestAThousandIdleJobsCostNoMoreCommandsThanOne(t *testing.T) {
	testserver.Slow(t)
	rdb, proxy := testserver.Embedded(t).Proxied()
	jobs := make([]cron.Job, 1000)
	for i := range jobs {
		jobs[i], _ = recording("@yearly", nil)
		jobs[i].Name = strconv.Itoa(i)
	}
	start(t, rdb, "@yearly", jobs...)
	before := proxy.Requests()
	time.Sleep(2 * time.Second)
	assert.Less(t, proxy.Requests()-before, 20)
}

func TestTriggerGoesAheadOfARetryThatIsWaiting(t *testing.T) {
	for _, paused := range []bool{true, false} {
		r := testserver.Embedded(t)
		hour := halfPast(r)
		job, ticks := recording("@hourly", func(_ context.Context, tick cron.Tick) error {
			if !tick.Triggered && tick.Attempt == 1 {
				return errors.New("failed")
			}
			return nil
		})
		job.Retries = []time.Duration{10 * time.Minute}
		s, _ := start(t, r.Client(), job.Spec, job)
		r.Advance(31 * time.Minute)
		outcomes(t, s, 1)
		if paused {
			require.NoError(t, s.Pause(t.Context(), job.Name))
		}
		require.NoError(t, s.Trigger(t.Context(), job.Name))
		outcomes(t, s, 2)
		assert.False(t, (<-ticks).Triggered)
		assert.True(t, (<-ticks).Triggered)

		r.Advance(11 * time.Minute)
		require.NoError(t, s.Resume(t.Context(), job.Name))
		assert.Equal(t, []cron.Outcome{cron.Failed, cron.Succeeded, cron.Succeeded}, outcomes(t, s, 3))
		retry := <-ticks
		assert.Equal(t, cron.Tick{Due: hour.Add(time.Hour), Attempt: 2, Fence: retry.Fence}, retry)
	}
}

func TestAChangeOfSpecAtATickDoesNotDoubleIt(t *testing.T) {
	testserver.EachRedis(t, func(t *testing.T, r *testserver.Redis) {
		job, ticks := recording("@every 5ms", nil)
		start(t, r.Client(), job.Spec, job)
		operator := newScheduler(t, r.Client())
		var last time.Time
		for seen := 0; seen < 50; {
			require.NoError(t, operator.Reschedule(t.Context(), job.Name, "@every 5000us"))
			for ; len(ticks) > 0; seen++ {
				tick := <-ticks
				require.True(t, tick.Due.After(last), "the tick at %v ran again", tick.Due)
				last = tick.Due
			}
		}
	})
}

type fieldError struct{ text string }

func (e *fieldError) Error() string { return e.text }

func TestAnErrorThatPanicsOnlyFailsItsAttempt(t *testing.T) {
	testserver.EachRedis(t, func(t *testing.T, r *testserver.Redis) {
		job, _ := recording("@yearly", func(context.Context, cron.Tick) error { return (*fieldError)(nil) })
		s, _ := start(t, r.Client(), job.Spec, job)
		require.NoError(t, s.Trigger(t.Context(), job.Name))
		assert.Equal(t, []cron.Outcome{cron.Failed}, outcomes(t, s, 1))
	})
}
