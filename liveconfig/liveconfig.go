package liveconfig

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/block"
	"github.com/purlin/purlin/internal/exactjson"
	"github.com/purlin/purlin/internal/redisx"
	"github.com/purlin/purlin/internal/replicated"
	"github.com/purlin/purlin/internal/task"
)

const (
	pkg block.Package = "liveconfig"

	// format is the version of the keys, and of the document in them.
	format = 1

	// MaxValue is the size limit of a value, in bytes of JSON.
	MaxValue = 1 << 20
)

var (
	// ErrNotFound means that the history does not have that version, or no longer does.
	ErrNotFound = pkg.Refusal("there is no such version",
		http.StatusNotFound, "There is no such version.")

	// ErrConflict means that the value has changed since the version that was edited.
	ErrConflict = pkg.Refusal("the value has changed meanwhile",
		http.StatusConflict, "Someone else has changed the value meanwhile.")

	// ErrInvalid means that an argument or a value was refused, and nothing was done. The
	// error also matches that of [Config.Validate].
	ErrInvalid = pkg.ErrInvalid()
)

// Getter is the part of a [Value] that a request's handler needs.
type Getter[T any] interface {
	Get(ctx context.Context) (T, error)
}

// Config describes a value. T is stored as JSON.
type Config[T any] struct {
	// Default is the value until the first Update. It also fills in any field of a struct
	// that the stored value lacks.
	Default T

	// Validate, if set, is asked before a value is stored, and before a stored one is used.
	Validate func(T) error

	// Observer gets the ops "update" and "revert" with the outcome "ok" or "refused", and
	// "sync" when the value has changed or could not be read.
	Observer purlin.Observer

	// Logger is told when an outage begins, and of a stored value that this process
	// refuses. Default: slog.Default().
	Logger *slog.Logger
}

// Value is a value that all the processes with its name share. It is safe for concurrent use.
type Value[T any] struct {
	base     *redisx.Block
	shared   *replicated.Value
	defaults []byte
	validate func(T) error
	copyOf   func(T) T // is nil if each Get has to decode

	good   atomic.Pointer[good[T]] // is nil until the process knows a value
	outage task.Outage
}

// good is the last value that this process could use.
type good[T any] struct {
	value T
	data  []byte
	at    time.Time // is zero for the default
}

// New returns the value with this name. It does no I/O.
func New[T any](rdb redis.UniversalClient, name string, cfg Config[T]) (v *Value[T], err error) {
	v = &Value[T]{validate: cfg.Validate, copyOf: exactjson.Copier[T]()}
	if v.defaults, err = encode(&cfg.Default); err != nil {
		return nil, err
	}
	if _, err := v.check(v.defaults); err != nil {
		return nil, err
	}
	if v.base, err = redisx.NewBlock(rdb, redisx.Config{Package: pkg, Name: name, Format: format, Observer: cfg.Observer, Logger: cfg.Logger}); err != nil {
		return nil, err
	}
	v.shared = replicated.New(v.base, replicated.Config{Key: "value", Dedup: "dedup", Install: v.install, NeverGoesBack: true})
	return v, nil
}

// Get returns a copy of the value, from memory while it is called often. In an outage that is
// the last value that this process knew. It fails only if the process has never known one, if
// ctx ends while it waits for Redis, or after Close.
func (v *Value[T]) Get(ctx context.Context) (value T, err error) {
	g, err := v.current(ctx)
	if err != nil {
		return value, err
	}
	return v.copy(g)
}

func (v *Value[T]) copy(g *good[T]) (T, error) {
	if v.copyOf != nil {
		return v.copyOf(g.value), nil
	}
	return v.decode(g.data)
}

func (v *Value[T]) current(ctx context.Context) (*good[T], error) {
	if v.shared.Current() && v.good.Load() != nil {
		return v.good.Load(), nil
	}
	op := v.base.Begin("sync")
	synced, err := v.shared.Sync(ctx, v.good.Load() != nil)
	if err != nil || synced.Fetched {
		op.End(ctx, "ok", cmp.Or(err, synced.Refused))
	}
	if err == nil && synced.Missing && v.good.Load() == nil {
		value, _ := v.decode(v.defaults) // New has checked it
		v.good.CompareAndSwap(nil, &good[T]{value: value, data: v.defaults})
	}
	switch g := v.good.Load(); {
	case g == nil:
		return nil, cmp.Or(err, block.ServerFault(synced.Refused))
	case err == nil:
		v.outage.Over()
		return g, nil
	case ctx.Err() != nil || errors.Is(err, purlin.ErrClosed):
		return nil, err
	default:
		v.outage.Failed(v.base.Log(), "cannot read the value, so the last one stays", err)
		return g, nil
	}
}

// install uses a stored value. If it cannot, it takes the last one in the history that it can
// use, as if the process had read each, but never one that is older than the one in use.
func (v *Value[T]) install(e *replicated.Edition) error {
	doc, refusal := parseDocument(e)
	for i, version := range doc.withDefault(v.defaults) {
		if inUse := v.good.Load(); len(doc.Versions) == 0 || i > 0 && inUse != nil && !version.At.After(inUse.at) {
			break
		}
		value, err := v.check(version.JSON)
		if err == nil {
			v.good.Store(&good[T]{value, version.JSON, version.At})
			break
		}
		refusal = cmp.Or(refusal, err)
	}
	if refusal != nil {
		v.base.Log().Error("this process cannot use the stored value, and keeps the last good one", "error", refusal)
	}
	return refusal
}

// Watch calls changed with the value, and again soon after each change, until ctx ends. Of
// changes that come close together, it may see only the last. It returns nil when ctx ends.
func (v *Value[T]) Watch(ctx context.Context, changed func(T)) error {
	if changed == nil {
		return pkg.Invalid("Watch needs a function")
	}
	return v.base.Run(ctx, func(ctx context.Context) error {
		var last *good[T]
		v.shared.Follow(ctx, time.Second, func() error {
			_, _ = v.shared.Sync(ctx, false) // a message can come before the lease has ended
			g, err := v.current(ctx)
			if err == nil && g != last {
				value, _ := v.copy(g) // it has decoded before
				last = g
				changed(value)
			}
			return err
		})
		return nil
	})
}

// Close stops Watch and every call. It can be repeated, and leaves the client open.
func (v *Value[T]) Close() error { return v.base.Close() }
