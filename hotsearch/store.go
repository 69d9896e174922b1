package hotsearch

import (
	"context"
	"crypto/sha256"
	_ "embed"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/zeebo/xxh3"

	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/secret"
)

// format is the version of what is stored.
const format = 1

var (
	//go:embed board.lua
	boardSource string
	//go:embed voters.lua
	votersSource string
	//go:embed record.lua
	recordSource string
	//go:embed top.lua
	topSource string
	//go:embed hide.lua
	hideSource string

	// A batch can be sent again long after the call layer's receipts are gone,
	// so record.lua keeps its own.
	recordScript = rediscall.NewScript(rediscall.Repeatable, boardSource, votersSource, recordSource)
	topScript    = rediscall.NewScript(rediscall.Repeatable, boardSource, topSource)
	hideScript   = rediscall.NewScript(rediscall.Receipted, hideSource)
)

// store is a board's data in Redis.
type store struct {
	caller *rediscall.Caller
	name   string
	cfg    Config

	recordKeys, topKeys, hideKeys []string
}

func newStore(rdb redis.UniversalClient, name string, cfg Config) (*store, error) {
	space, err := keyspace.New(block, name, format)
	if err != nil {
		return nil, err
	}
	caller, err := rediscall.New(rdb, rediscall.Config{Block: block})
	if err != nil {
		return nil, err
	}
	key := space.Shared
	board := []string{key("terms"), key("ranking"), key("weights"), key("seen")}
	return &store{
		caller: caller, name: name, cfg: cfg,
		recordKeys: slices.Concat(board, []string{key("voters"), key("voters-before"), key("flushed-" + secret.New())}),
		topKeys:    slices.Concat(board, []string{key("hidden")}),
		hideKeys:   []string{key("receipts"), key("hidden")},
	}, nil
}

// voterID is all that Redis learns of a voter.
type voterID [8]byte

// voterID hashes the board's name in too, so that two boards' voters cannot be
// matched up.
func (s *store) voterID(voter string) voterID {
	text := append(make([]byte, 0, 128), byte(len(s.name)))
	sum := sha256.Sum256(append(append(text, s.name...), voter...))
	return voterID(sum[:])
}

// termHashBytes is how much of a term's hash goes into a voter's history.
const termHashBytes = 6

// record stores a batch, and reports whether voters had to be forgotten early.
func (s *store) record(ctx context.Context, b batch) (forgot bool, err error) {
	args := append(make([]string, 0, 8+2*len(b.tallies)),
		rediscall.Millis(s.cfg.MaxIdle), rediscall.Millis(s.cfg.HalfLife),
		rediscall.Int(s.cfg.Capacity), rediscall.Int(s.cfg.MinVoters), rediscall.Int(s.cfg.RecentVoters),
		rediscall.Int(termsPerVoter), rediscall.Int(b.number), rediscall.Millis(time.Since(b.cast)))
	var ballot []byte
	for _, t := range b.tallies {
		ballot = binary.BigEndian.AppendUint64(ballot[:0], xxh3.HashString(t.term))[:termHashBytes]
		for _, voter := range t.voters {
			ballot = append(ballot, voter[:]...)
		}
		args = append(args, t.term, string(ballot))
	}
	reply, err := s.caller.Do(ctx, recordScript.Call(s.recordKeys, args...))
	return reply.Text() == "forgot", err
}

func (s *store) top(ctx context.Context, depth int) (*snapshot, error) {
	asked := time.Now()
	reply, err := s.caller.Do(ctx, topScript.Call(s.topKeys, rediscall.Millis(s.cfg.MaxIdle), rediscall.Int(depth)))
	if err != nil {
		return nil, err
	}
	now, err := strconv.ParseFloat(reply.At(0).Text(), 64)
	if err != nil {
		return nil, fmt.Errorf("%s: reading the board's clock: %w", block, err)
	}
	ranked, hidden := reply.At(1), reply.At(2)
	terms := make([]Term, 0, ranked.Len()/2)
	for i := range ranked.Len() / 2 {
		if hidden.At(i).Int() == 1 {
			continue
		}
		score, err := strconv.ParseFloat(ranked.At(2*i+1).Text(), 64)
		if err != nil {
			return nil, fmt.Errorf("%s: reading a score: %w", block, err)
		}
		terms = append(terms, Term{Text: ranked.At(2 * i).Text(), Score: math.Exp2(score - now)})
	}
	return &snapshot{terms: terms, complete: ranked.Len()/2 < depth, asked: asked}, nil
}

func (s *store) setHidden(ctx context.Context, action, term string) (outcome string, err error) {
	reply, err := s.caller.Do(ctx, hideScript.Call(s.hideKeys, action, term, rediscall.Int(maxHidden)))
	return reply.Text(), err
}
