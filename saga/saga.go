package saga

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"sync"
	"unicode/utf8"

	"github.com/purlin/purlin/internal/block"
	"github.com/purlin/purlin/internal/exactjson"
	"github.com/purlin/purlin/internal/jobs"
	"github.com/purlin/purlin/internal/sqlx"
	"github.com/purlin/purlin/outbox"
)

const (
	pkg block.Package = "saga"

	// MaxValue is the size limit of a saga's value, in bytes of JSON.
	MaxValue = 1 << 20

	maxSteps = 100
)

var (
	// ErrNotFound means that no saga with that id has been committed, or that it has been pruned.
	ErrNotFound = pkg.Refusal("there is no such saga",
		http.StatusNotFound, "There is no such transaction.")

	// ErrNotStuck means that the saga needs no operator, or no longer does.
	ErrNotStuck = pkg.Refusal("the saga is not stuck",
		http.StatusConflict, "The transaction is not stuck.")

	// ErrInvalid means that an argument was refused, and nothing was done. The
	// caller's transaction is still usable.
	ErrInvalid = pkg.ErrInvalid()
)

// Starter is the part of a [Saga] that a request's handler needs.
type Starter[T any] interface {
	Start(ctx context.Context, tx outbox.Tx, id string, value T) error
	Wait(ctx context.Context, id string) (Status[T], error)
}

var _ Starter[int] = (*Saga[int])(nil)

// Saga is one kind of distributed transaction, and the table of those that have started.
// It is safe for concurrent use, and holds nothing that needs closing.
type Saga[T any] struct {
	cfg   Config
	base  *block.Base
	store store
	steps map[string]Step[T] // are under their former names too
	plan  []planned

	runs    sync.Map // is the set of each running Run's *jobs.Pace
	waiters waiters
	polling chan struct{} // is a semaphore for the reads of Wait
}

// New checks its arguments and does no I/O. name starts the table's name, so it is 1 to 40
// small letters, digits and underscores, with a letter first. T is stored as JSON. db is never
// closed or changed.
func New[T any](db *sql.DB, dialect outbox.Dialect, name string, steps []Step[T], cfg Config) (*Saga[T], error) {
	store, err := newStore(db, dialect, name)
	cfg, cfgErr := cfg.checked()
	switch {
	case err != nil || cfgErr != nil:
		return nil, cmp.Or(err, cfgErr)
	case db == nil:
		return nil, pkg.Invalid("the database is nil")
	case len(steps) == 0 || len(steps) > maxSteps:
		return nil, pkg.Invalid("there are %d steps, and a saga needs 1 to %d", len(steps), maxSteps)
	}
	s := &Saga[T]{cfg: cfg, base: pkg.New(name, cfg.Observer, cfg.Logger), store: store, steps: map[string]Step[T]{}, polling: make(chan struct{}, maxPolls)}
	for _, step := range steps {
		for _, name := range append([]string{step.Name}, step.Formerly...) {
			if err := pkg.Require("step's name", name, block.MaxName); err != nil {
				return nil, err
			}
			if _, taken := s.steps[name]; taken || step.Do == nil || !utf8.ValidString(name) {
				return nil, pkg.Invalid("the step %q needs a Do, and a name of its own in UTF-8", name)
			}
			s.steps[name] = step
		}
		s.plan = append(s.plan, step.addTo(planned{Name: step.Name}))
	}
	return s, nil
}

// Migrate makes the table if it is missing. Any number of processes may call it at once, and
// at every start.
func (s *Saga[T]) Migrate(ctx context.Context) error {
	op := s.base.Begin("migrate")
	err := s.store.Fault("making the table", s.store.Migrate(ctx, nil, s.store.schema()))
	op.End(ctx, "ok", err)
	return err
}

// Schema returns the statements that make the table, for a migration tool to run instead.
func (s *Saga[T]) Schema() []string { return s.store.Schema(s.store.schema()) }

// Start writes a saga in tx, so that it runs if and only if tx commits. It keeps the steps
// that this process has now, whatever later deploys add. If the id has been started before,
// Start does nothing. After an error other than [ErrInvalid], roll tx back.
func (s *Saga[T]) Start(ctx context.Context, tx outbox.Tx, id string, value T) error {
	if err := cmp.Or(checkTx(tx), pkg.RequireID("id", id)); err != nil {
		return err
	}
	encoded, err := encode(&value)
	headers, headersErr := pkg.Headers(ctx)
	if err := cmp.Or(err, headersErr); err != nil {
		return err
	}
	op := s.base.Begin("start")
	isNew, err := s.store.add(ctx, tx, id, encoded, (&progress{Plan: s.plan, Phase: Do, Headers: headers}).encode())
	err = s.store.Fault("starting", err)
	if op.End(ctx, "ok", err); isNew && s.tellRunners((*jobs.Pace).Expect) {
		s.waiters.noteStart(id)
	}
	return err
}

// tellRunners tells this process's runners of work, and reports whether there are any.
func (s *Saga[T]) tellRunners(tell func(*jobs.Pace)) (found bool) {
	for pace := range s.runs.Range {
		tell(pace.(*jobs.Pace))
		found = true
	}
	return found
}

// encode refuses a value that no later step could decode, such as one that holds an error.
func encode[T any](value *T) ([]byte, error) {
	encoded, err := json.Marshal(value)
	if err == nil {
		err = exactjson.Unmarshal(encoded, new(T))
	}
	if err != nil {
		return nil, pkg.Invalid("the value cannot be stored: %w", err)
	}
	return encoded, pkg.CheckSize("value", len(encoded), MaxValue)
}

func checkTx(tx sqlx.Tx) error {
	if tx == nil {
		return pkg.Invalid("tx is not a transaction")
	}
	return nil
}

// Abort wraps an error of a step's Do, to say that the step refused and did nothing. The
// earlier steps are then undone, with no retry. So is this step, if an earlier attempt at it
// may have happened. From an Undo or a Confirm, it is an error like any other.
func Abort(err error) error { return abortError{cmp.Or(err, errAborted)} }

var errAborted = errors.New("aborted")

type abortError struct{ error }

func (e abortError) Unwrap() error { return e.error }
