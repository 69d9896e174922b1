package cron

import (
	"context"
	"net/http"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/internal/block"
	"github.com/purlin/purlin/internal/redisx"
	"github.com/purlin/purlin/internal/schedule"
	"github.com/purlin/purlin/internal/secret"
)

const pkg block.Package = "cron"

var (
	// ErrNotFound means that neither the Config nor Redis has a job of that name.
	ErrNotFound = pkg.Refusal("there is no such job",
		http.StatusNotFound, "There is no such job.")

	// ErrTooManyTriggers means that 100 triggered runs of the job are waiting already.
	ErrTooManyTriggers = pkg.Refusal("too many triggered runs are waiting",
		http.StatusTooManyRequests, "Too many runs of this job are waiting.")

	// ErrInvalid means that an argument was refused, and nothing was done.
	ErrInvalid = pkg.ErrInvalid()
)

// Controller is what an operator does to jobs. A [Scheduler] is one.
type Controller interface {
	Jobs(ctx context.Context) ([]Status, error)
	Pause(ctx context.Context, name string) error
	Resume(ctx context.Context, name string) error
	Trigger(ctx context.Context, name string) error
	Reschedule(ctx context.Context, name, spec string) error
}

// Scheduler runs jobs together with every other that has its name. It is safe for
// concurrent use.
type Scheduler struct {
	cfg    Config
	base   *redisx.Block
	store  *store
	jobs   map[string]*Job
	deploy string // is the same in all the processes that have the same jobs and specs
}

// New returns a scheduler. It does no I/O.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Scheduler, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	base, err := redisx.NewBlock(rdb, redisx.Config{Package: pkg, Name: name, Format: format, Observer: cfg.Observer, Logger: cfg.Logger})
	if err != nil {
		return nil, err
	}
	s := &Scheduler{cfg: cfg, base: base, store: newStore(base), jobs: map[string]*Job{}}
	var specs []string
	for i, job := range cfg.Jobs {
		s.jobs[job.Name], specs = &cfg.Jobs[i], append(specs, job.Name, job.Spec)
	}
	if len(specs) > 0 {
		s.deploy = secret.Hash(specs...)
	}
	return s, nil
}

// Run runs this process's share of the ticks until ctx ends. It then waits for the jobs
// that are running, and returns nil.
//
// All processes follow one spec for a job: that of the process which called Run last, for
// as long as a process with its jobs and specs is alive.
func (s *Scheduler) Run(ctx context.Context) error {
	return s.base.Run(ctx, func(ctx context.Context) error {
		wake := make(chan struct{}, 1)
		changes := s.base.Subscribe(redisx.Listener{}, s.store.channel)
		defer changes.Close()
		defer changes.Watch("", wake)()
		source := &source{Scheduler: s, starting: true, specs: map[string]schedule.Schedule{}}
		return (&schedule.Runner{Base: &s.base.Base, Source: source.read, Wake: wake, Grace: s.cfg.Grace}).Run(ctx)
	})
}

// Close stops Run, and waits for it. It can be repeated, and leaves the client open.
func (s *Scheduler) Close() error { return s.base.Close() }
