package redislist

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/subscription"
	"github.com/purlin/purlin/sensitive"
)

const block = "redislist"

// ErrInvalid means that [New] refused an argument. A list that is refused gives
// [sensitive.ErrInvalidList].
var ErrInvalid error = errs.Argument(block)

// ErrNoList means that Redis has no list of this name: none was stored yet, or
// Redis has lost it.
var ErrNoList = errors.New("redislist: Redis has no such list; store one with Replace")

// Editor changes a shared list. A [List] is one.
type Editor interface {
	Replace(ctx context.Context, words []sensitive.Word, allow []string) error
	Add(ctx context.Context, words ...sensitive.Word) error
	Remove(ctx context.Context, texts ...string) (removed int, err error)
}

// Config describes a [List].
type Config struct {
	// Filter is kept in step with the list, and is required. It keeps the words
	// that it was made with until a list is read from Redis. Do not Reload it
	// yourself.
	Filter *sensitive.Filter

	// Observer gets the op "sync" when the list has changed, and one for each kind of
	// edit, with the outcome "ok", "no-list" or "invalid".
	Observer purlin.Observer

	// Logger hears once of each spell in which Run has no list to follow.
	// Default: slog.Default().
	Logger *slog.Logger
}

// List is a word list in Redis that all processes with its name share. It is safe
// for concurrent use.
type List struct {
	filter  *sensitive.Filter
	store   *store
	notices *subscription.Subscription
	events  observe.Reporter
	log     *slog.Logger

	// Whoever reads the list holds the turn until the filter has it, so that an
	// older list never replaces a newer. It is a lock that a caller can give up on.
	turn    chan struct{}
	version string // the last that was read
	refused error  // why the filter does not have that version, if it does not

	closed chan struct{}
	close  sync.Once
}

// New returns the list with this name. It does no I/O: call [List.Sync] to read
// the list once, and [List.Run] to follow it.
func New(rdb redis.UniversalClient, name string, cfg Config) (*List, error) {
	if cfg.Filter == nil {
		return nil, errs.Invalid(block, "Config.Filter is nil")
	}
	st, err := newStore(rdb, name)
	if err != nil {
		return nil, err
	}
	return &List{
		filter:  cfg.Filter,
		store:   st,
		notices: subscription.New(rdb, st.channel, subscription.Listener{}),
		events:  observe.Reporter{Block: block, Name: name, Observer: cfg.Observer},
		log:     observe.Logger(cfg.Logger, block, name),
		turn:    make(chan struct{}, 1),
		closed:  make(chan struct{}),
	}, nil
}

// pollEvery leaves most of the promised second for compiling.
const pollEvery = 300 * time.Millisecond

// Run keeps the filter in step, through any outage. It returns nil when ctx ends,
// and [purlin.ErrClosed] if the list is closed first.
func (l *List) Run(ctx context.Context) error {
	changed, stop := l.notices.Watch(notice)
	defer stop()
	poll := time.NewTicker(pollEvery)
	defer poll.Stop()
	for failing := false; ; {
		err := l.Sync(ctx)
		switch {
		case ctx.Err() != nil:
			return nil
		case errors.Is(err, purlin.ErrClosed):
			return err
		case err != nil && !failing:
			l.log.Error("cannot follow the word list; the filter keeps the last one", "error", err)
		}
		failing = err != nil

		select {
		case <-changed:
		case <-poll.C:
		case <-ctx.Done():
		case <-l.closed:
		}
	}
}

// Sync brings the filter up to date once. Call it before serving, so that no text
// is judged by the words that the filter was made with.
func (l *List) Sync(ctx context.Context) error {
	if err := l.takeTurn(ctx); err != nil {
		return err
	}
	defer l.endTurn()

	op := l.events.Begin("sync")
	version, encoded, err := l.store.read(ctx, l.version)
	switch {
	case errors.Is(err, ErrNoList):
		op.End(ctx, "no-list", nil)
		return err
	case err != nil:
		op.End(ctx, "", err)
		return err
	case version == l.version:
		return l.refused
	}
	c, err := decode(encoded)
	if err == nil {
		err = l.reload(c)
	}
	l.version, l.refused = version, err
	op.End(ctx, "ok", err)
	return err
}

// Get returns both lists as Redis has them, in the order of their adding.
func (l *List) Get(ctx context.Context) (words []sensitive.Word, allow []string, err error) {
	_, c, err := l.store.get(ctx)
	return c.Words, c.Allow, err
}

// Close stops Run and every call. It can be repeated, and leaves the client open
// and the filter as it is.
func (l *List) Close() error {
	err := l.store.caller.Close()
	l.close.Do(func() { close(l.closed) })
	l.notices.Close()
	return err
}

func (l *List) reload(c content) error {
	if err := l.filter.Reload(c.Words, c.Allow); err != nil {
		return fmt.Errorf("%s: %w", block, err)
	}
	return nil
}

func (l *List) takeTurn(ctx context.Context) error {
	select {
	case l.turn <- struct{}{}:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("%s: %w", block, ctx.Err())
	}
}

func (l *List) endTurn() { <-l.turn }
