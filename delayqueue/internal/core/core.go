// Package core is what delayqueue's back ends share: the defaults and limits,
// the stored form of a message, and what becomes of one after an attempt.
package core

import (
	"cmp"
	"slices"
	"time"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/message"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/worker"
)

// Block starts both back ends' errors and labels their events and keys.
const Block = "delayqueue"

const maxWorkers = 10_000

// ErrNoHandler is Run's answer to a nil handler.
var ErrNoHandler = errs.Invalid(Block, "the handler is nil")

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
	case cfg.Workers < 0 || cfg.Workers > maxWorkers:
		return nil, errs.Invalid(Block, "Workers is %d, and must be from 1 to %d", cfg.Workers, maxWorkers)
	case cfg.Timeout < 0:
		return nil, errs.Invalid(Block, "Timeout is negative")
	case slices.ContainsFunc(cfg.Retries, func(d time.Duration) bool { return d < 0 || d > delayqueue.MaxDelay }):
		return nil, errs.Invalid(Block, "a wait in Retries is negative or over 100 years")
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
			Log:     observe.Logger(cfg.Logger, Block, name),
		},
		Workers: cmp.Or(cfg.Workers, 16),
		Events:  observe.Reporter{Block: Block, Name: name, Observer: cfg.Observer},
	}, nil
}

// Seal checks m and wraps it for its first attempt. The back end sets Due, by
// its own clock.
func Seal(m delayqueue.Message) (Envelope, error) {
	if err := message.Check(Block, m); err != nil {
		return Envelope{}, err
	}
	nonce := NewNonce()
	return Envelope{Nonce: nonce, ID: cmp.Or(m.ID, nonce), Body: m.Body, Headers: m.Headers, Attempt: 1}, nil
}

// CheckID refuses an id that is too long.
func CheckID(id string) error { return errs.TooLong(Block, "id", len(id), delayqueue.MaxID) }
