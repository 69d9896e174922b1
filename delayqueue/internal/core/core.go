// Package core is what delayqueue's back ends share: the defaults and limits,
// the stored form of a message, and what becomes of one after an attempt.
package core

import (
	"cmp"
	"log/slog"
	"slices"
	"time"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/message"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/worker"
)

// Block starts both back ends' errors and labels their events and keys.
const Block = "delayqueue"

// ErrNoHandler is Run's answer to a nil handler.
var ErrNoHandler = Invalid("the handler is nil")

// Settings is a checked Config, with the defaults filled in.
type Settings struct {
	worker.Policy
	Workers int
	Events  observe.Reporter
}

// NewSettings checks cfg and fills in its defaults.
func NewSettings(name string, cfg delayqueue.Config) (*Settings, error) {
	if err := keyspace.CheckName(Block, name); err != nil {
		return nil, err
	}
	switch {
	case cfg.Workers < 0 || cfg.Workers > delayqueue.MaxWorkers:
		return nil, Invalid("Workers is %d, want 0 to %d", cfg.Workers, delayqueue.MaxWorkers)
	case cfg.Timeout < 0:
		return nil, Invalid("Timeout is negative")
	case slices.ContainsFunc(cfg.Retries, func(d time.Duration) bool { return d < 0 || d > delayqueue.MaxDelay }):
		return nil, Invalid("a wait in Retries is negative or over 100 years")
	}
	retries := slices.Clone(cfg.Retries)
	if retries == nil {
		retries = []time.Duration{
			time.Second, 5 * time.Second, 30 * time.Second, 2 * time.Minute, 10 * time.Minute,
			30 * time.Minute, time.Hour, 3 * time.Hour, 7 * time.Hour, 12 * time.Hour,
		}
	}
	return &Settings{
		Policy: worker.Policy{
			Timeout: cmp.Or(cfg.Timeout, 5*time.Minute),
			Retries: retries,
			Log:     cmp.Or(cfg.Logger, slog.Default()).With("block", Block, "name", name),
		},
		Workers: cmp.Or(cfg.Workers, 16),
		Events:  observe.Reporter{Block: Block, Name: name, Observer: cfg.Observer},
	}, nil
}

// Seal checks m and wraps it for its first attempt. The back end sets Due, by
// its own clock.
func Seal(m delayqueue.Message) (Envelope, error) {
	if err := message.Check(m); err != nil {
		return Envelope{}, err
	}
	nonce := NewNonce()
	return Envelope{Nonce: nonce, ID: cmp.Or(m.ID, nonce), Body: m.Body, Headers: m.Headers, Attempt: 1}, nil
}

// CheckID refuses an id that is too long.
func CheckID(id string) error { return message.CheckID(id) }

// Invalid returns a [delayqueue.ErrInvalid] that gives the reason.
func Invalid(format string, args ...any) error { return message.Invalid(format, args...) }
