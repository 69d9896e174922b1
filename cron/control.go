package cron

import (
	"context"
	"errors"
	"time"
)

// Pause keeps every process from starting the job's ticks and retries, until Resume. A run
// that is under way goes on, and Trigger still works.
func (s *Scheduler) Pause(ctx context.Context, name string) error {
	return s.control(ctx, "pause", name, func(st *state, _ time.Time) error {
		st.Paused = true
		return nil
	})
}

// Resume undoes Pause. The ticks that fell in the pause do not run.
func (s *Scheduler) Resume(ctx context.Context, name string) error {
	return s.control(ctx, "resume", name, func(st *state, now time.Time) error {
		if !st.Paused {
			return nil
		}
		st.Paused, st.Next = false, 0
		return st.followSpec(now)
	})
}

// Trigger has one process run the job once more, as soon as no attempt at it is under
// way and earlier triggers have ended. It does not wait for that, and does not change the schedule.
func (s *Scheduler) Trigger(ctx context.Context, name string) error {
	headers, err := pkg.Headers(ctx)
	if err != nil {
		return err
	}
	return s.control(ctx, "trigger", name, func(st *state, now time.Time) error {
		if len(st.Triggers) >= maxTriggers {
			return ErrTooManyTriggers
		}
		st.Triggers = append(st.Triggers, run{Due: now.UnixMicro(), Triggered: true, Headers: headers})
		return nil
	})
}

// Reschedule gives the job another spec in every process. That spec outlives restarts,
// and applies until a deploy changes the job's Spec in the code.
func (s *Scheduler) Reschedule(ctx context.Context, name, spec string) error {
	if _, err := parseSpec(spec); err != nil {
		return err
	}
	return s.control(ctx, "reschedule", name, func(st *state, now time.Time) error {
		if st.Override = spec; spec == st.Spec {
			st.Override = ""
		}
		return st.followSpec(now)
	})
}

func (s *Scheduler) control(ctx context.Context, what, name string, change func(*state, time.Time) error) error {
	if err := checkName(name); err != nil {
		return err
	}
	op := s.base.Begin(what)
	now, _, err := s.store.sync(ctx, "", false)
	if err == nil {
		_, err = s.store.update(ctx, name, func(r *record) (effects, error) {
			if err := s.complete(name, &r.state, now); err != nil {
				return effects{}, err
			}
			return effects{notify: true}, change(&r.state, now)
		})
	}
	if errors.Is(err, ErrNotFound) || errors.Is(err, ErrTooManyTriggers) {
		op.End(ctx, "refused", nil)
	} else {
		op.End(ctx, "ok", err)
	}
	return err
}

// complete fills in the state of a job that no process has run yet.
func (s *Scheduler) complete(name string, st *state, now time.Time) error {
	if st.Spec != "" {
		return nil
	} else if s.jobs[name] == nil {
		return ErrNotFound
	}
	st.Spec = s.jobs[name].Spec
	return st.followSpec(now)
}
