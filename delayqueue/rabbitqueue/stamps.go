package rabbitqueue

import (
	"context"
	_ "embed"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/delayqueue/internal/core"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/rediscall"
)

const (
	// overdue is how long after its last due time an id's record is kept, for
	// consumers that are down or far behind.
	overdue = 7 * 24 * time.Hour

	// adviceTime is how long a delivery waits for Redis.
	adviceTime = 2 * time.Second
)

var (
	//go:embed stamp.lua
	stampSource string
	//go:embed revoke.lua
	revokeSource string
	//go:embed keep.lua
	keepSource string
	//go:embed forget.lua
	forgetSource string

	stampScript  = rediscall.NewScript(rediscall.Repeatable, stampSource)
	revokeScript = rediscall.NewScript(rediscall.Repeatable, revokeSource)
	keepScript   = rediscall.NewScript(rediscall.Repeatable, keepSource)
	forgetScript = rediscall.NewScript(rediscall.Repeatable, forgetSource)
)

// stamps is how a copy is withdrawn while it sits in the broker.
//
// Each copy of an id takes a stamp, higher than any before, and then is
// published. Replacing or cancelling raises the id's floor, and a copy below
// the floor is dropped on arrival. So the record only ever forbids, and losing
// it drops nothing. And since the order is fixed before publishing, a slow
// Schedule cannot revoke the copy that its own handler has just scheduled.
type stamps struct {
	caller  *rediscall.Caller
	keys    keyspace.Space
	failing atomic.Bool // so that an outage is logged once
}

func newStamps(rdb redis.UniversalClient, name string) (*stamps, error) {
	keys, err := keyspace.New("rabbitqueue", name, 1)
	if err != nil {
		return nil, err
	}
	caller, err := rediscall.New(rdb, rediscall.Config{Block: core.Block})
	if err != nil {
		return nil, err
	}
	return &stamps{caller: caller, keys: keys}, nil
}

// next returns a new stamp for id, and whether there were others before it.
func (s *stamps) next(ctx context.Context, id string, due time.Time) (stamp int64, older bool, err error) {
	reply, err := s.run(ctx, stampScript, id, lifeFor(due))
	return reply.At(0).Int(), reply.At(1).Int() == 1, err
}

func (s *stamps) revokeBefore(ctx context.Context, id string, stamp int64) error {
	_, err := s.run(ctx, revokeScript, id, rediscall.Int(stamp), lifeFor(time.Now()))
	return err
}

func (s *stamps) revoked(ctx context.Context, e *core.Envelope) (bool, error) {
	floor, err := s.caller.Do(ctx, rediscall.Read("HGET", s.keys.Key(e.ID), "floor"))
	return e.Stamp < floor.Int(), err
}

// keep makes the record last until e's new due time.
func (s *stamps) keep(ctx context.Context, e *core.Envelope) error {
	_, err := s.run(ctx, keepScript, e.ID, rediscall.Int(e.Stamp), lifeFor(time.UnixMicro(e.Due)))
	return err
}

// forget drops the record of a finished copy, if it was its id's only one.
func (s *stamps) forget(ctx context.Context, e *core.Envelope) error {
	_, err := s.run(ctx, forgetScript, e.ID, rediscall.Int(e.Stamp))
	return err
}

func (s *stamps) run(ctx context.Context, script *rediscall.Script, id string, args ...string) (rediscall.Reply, error) {
	return s.caller.Do(ctx, script.Call([]string{s.keys.Key(id)}, args...))
}

func lifeFor(due time.Time) string {
	return rediscall.Millis(max(time.Until(due), 0) + overdue)
}
