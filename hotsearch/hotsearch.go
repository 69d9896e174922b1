package hotsearch

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/fold"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/observe"
)

const block = "hotsearch"

var (
	// ErrTooManyHidden means that [Board.Hide] found 10,000 terms hidden.
	ErrTooManyHidden = errors.New("hotsearch: too many terms are hidden; unhide some, or use Config.Accept")

	// ErrInvalid means that an argument was refused, and nothing was done.
	ErrInvalid error = errs.Argument(block)
)

// Ranking counts searches and tells the most frequent. A [Board] is one.
type Ranking interface {
	Record(ctx context.Context, term, voter string) error // buffered; never waits for Redis
	Top(ctx context.Context, n int) ([]Term, error)
}

// Term is a place in the ranking.
type Term struct {
	Text  string  // folded
	Score float64 // votes, each halved for every HalfLife of its age
}

// Board is a ranking in Redis that all processes with its name share. It is safe
// for concurrent use.
type Board struct {
	cfg    Config
	store  *store
	events observe.Reporter

	buffer buffer
	outbox outbox

	// Most callers want the first few terms, which are far cheaper to read.
	head, whole listing

	life  context.Context // ends with Close
	end   context.CancelFunc
	mu    sync.Mutex // orders the start of tasks before the end of life
	tasks sync.WaitGroup
	close sync.Once
}

var errClosed = fmt.Errorf("%s: %w", block, purlin.ErrClosed)

// New returns the board with this name. It does no I/O. Close it when done, or
// the last votes are lost.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Board, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	cfg.Logger = observe.Logger(cfg.Logger, block, name)
	st, err := newStore(rdb, name, cfg)
	if err != nil {
		return nil, err
	}
	b := &Board{cfg: cfg, store: st, events: observe.Reporter{Block: block, Name: name, Observer: cfg.Observer}}
	b.buffer = buffer{limit: cfg.Buffer, begun: make(chan struct{}, 1), filling: make(chan struct{}, 1)}
	b.outbox.turn = make(chan struct{}, 1)
	b.head = listing{board: b, depth: headDepth}
	b.whole = listing{board: b, depth: cfg.Capacity}
	b.life, b.end = context.WithCancel(context.Background())
	b.tasks.Go(b.keepFlushing)
	return b, nil
}

// Record counts a search. The voter is whatever tells people apart, such as a
// user id or an address, of up to 1,024 bytes; all who have an empty one are one
// voter.
//
// It never waits for Redis. A term that is empty, longer than 100 characters or
// refused by Accept is not counted, and is no error. Nor is a full buffer.
func (b *Board) Record(ctx context.Context, term, voter string) error {
	if err := keyspace.CheckID(block, "voter", voter); err != nil {
		return err
	}
	outcome := ignored
	if term = foldTerm(term); term != "" && b.cfg.Accept(term) {
		outcome = b.buffer.add(term, b.store.voterID(voter))
	}
	if outcome == tooLate || b.life.Err() != nil && outcome == ignored {
		return errClosed
	}
	b.events.Note(ctx, "record", string(outcome), nil)
	return nil
}

// Flush stores the buffered votes now. Afterwards Top and Suggest show this
// process's votes. After an error they stay buffered, and still count once.
func (b *Board) Flush(ctx context.Context) error {
	if err := b.send(ctx); err != nil {
		return err
	}
	return b.reload(ctx)
}

// closeTimeout is how long Close waits for Redis to take one more batch.
const closeTimeout = 5 * time.Second

// Close stores the buffered votes and stops the board. If Redis takes none for
// five seconds, it gives up and says how many were left. It can be repeated, and
// leaves the client open.
func (b *Board) Close() (err error) {
	b.close.Do(func() {
		b.buffer.shut()
		b.mu.Lock()
		b.end()
		b.mu.Unlock()
		b.tasks.Wait()
		err = b.drain()
		_ = b.store.caller.Close() // never fails
	})
	return err
}

// background runs a task that Close waits for, unless the board is closed.
func (b *Board) background(task func()) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() != nil {
		return false
	}
	b.tasks.Go(task)
	return true
}

const (
	maxTermLength = 100  // characters, once folded
	maxTermBytes  = 4096 // before folding, so that a huge one costs nothing
)

// foldTerm returns a term as it is counted and shown, or "" if it cannot be.
func foldTerm(term string) string {
	if len(term) > maxTermBytes {
		return ""
	}
	term = strings.Join(strings.Fields(fold.Caseless(term)), " ")
	if utf8.RuneCountInString(term) > maxTermLength {
		return ""
	}
	return term
}
