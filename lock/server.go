package lock

import (
	"context"
	_ "embed"
	"sync/atomic"
	"time"

	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/subscription"
	"github.com/purlin/purlin/internal/worker"
)

// A request to free that fails is repeated in the background, for this many claims
// at a time. The rest run out.
const maxOwed, owedPause = 1024, 200 * time.Millisecond

var (
	//go:embed state.lua
	stateSource string
	//go:embed take.lua
	takeSource string
	//go:embed renew.lua
	renewSource string
	//go:embed free.lua
	freeSource string
	//go:embed tick.lua
	tickSource string

	// Tokens make these repeatable with no receipts. Only a late copy of take could
	// do harm, so when there may be one, free buries the token.
	takeScript  = rediscall.NewScript(rediscall.Repeatable, stateSource, takeSource)
	renewScript = rediscall.NewScript(rediscall.Repeatable, stateSource, renewSource)
	freeScript  = rediscall.NewScript(rediscall.Repeatable, stateSource, freeSource)
	tickScript  = rediscall.NewScript(rediscall.Repeatable, tickSource)
)

// errand is what the claims of one Lock or TryLock share.
type errand struct {
	key   string
	place string    // in the key's line in Redis, or ""
	order *sequence // of the requests to a quorum; nil for one server
}

func (l *locker) newErrand(key string) errand {
	e := errand{key: key}
	if len(l.servers) > 1 {
		e.order = &sequence{last: make([]chan struct{}, len(l.servers))}
	}
	return e
}

// claim is one attempt at a key, and the lease that it may become.
type claim struct {
	errand
	token  string
	fence  atomic.Int64
	doubts atomic.Uint32 // a bit for each server that may yet get a copy of take
}

func (l *locker) newClaim(e errand) *claim {
	return &claim{errand: e, token: l.newToken()}
}

func (c *claim) doubted(server int) bool {
	return c.doubts.Load()&(1<<server) != 0
}

// answer is what a server, or a majority, says to a request.
type answer struct {
	yes   bool
	split bool // a majority answered, and those that did not could have made it yes
	err   error
	fence int64

	// When take is refused:
	ticket int64         // is behind every waiter
	retry  time.Duration // until a holder or waiter runs out
}

// request is one of a server's methods. i is the server's index.
type request func(s *server, ctx context.Context, c *claim, i int) answer

// server is one Redis.
type server struct {
	caller *rediscall.Caller
	freed  *subscription.Subscription
	args   []string // as state.lua describes
	ttl    time.Duration
	owed   atomic.Int32
}

func (s *server) take(ctx context.Context, c *claim, i int) answer {
	all, err := s.caller.Do(ctx, takeScript.Pool(s.args, c.key, c.token, c.place))
	if err != nil || all.Resent {
		c.doubts.Or(1 << i)
	}
	reply := all.At(all.Index)
	if err != nil || reply.Len() > 0 {
		return answer{err: err, ticket: reply.At(0).Int(), retry: time.Duration(reply.At(1).Int()) * time.Millisecond}
	}
	return answer{yes: reply.Int() > 0, fence: reply.Int()}
}

func (s *server) renew(ctx context.Context, c *claim, _ int) answer {
	all, err := s.caller.Do(ctx, renewScript.Pool(s.args, c.key, c.token, rediscall.Int(c.fence.Load()), c.place))
	return answer{yes: all.At(all.Index).Int() == 1, err: err}
}

// free gives back the claim's permit and its place.
func (s *server) free(ctx context.Context, c *claim, i int) answer {
	return s.giveBack(ctx, c, i, "")
}

// retreat gives back the claim's permit, and keeps its place.
func (s *server) retreat(ctx context.Context, c *claim, i int) answer {
	return s.giveBack(ctx, c, i, "s")
}

func (s *server) giveBack(ctx context.Context, c *claim, i int, flags string) answer {
	if c.doubted(i) {
		flags += "b"
	}
	all, err := s.caller.Do(ctx, freeScript.Pool(s.args, c.key, c.token, c.place, flags))
	if err != nil {
		s.owe(ctx, c)
		return answer{err: err}
	}
	// A resend finds the permit gone if the first copy ran.
	return answer{yes: all.At(all.Index).Int() == 1 || all.Resent}
}

// owe keeps trying to free a claim, until it would have run out.
func (s *server) owe(ctx context.Context, c *claim) {
	if s.owed.Add(1) > maxOwed {
		s.owed.Add(-1)
		return
	}
	_ = s.caller.Go(ctx, func(ctx context.Context) { // after Close, it runs out
		defer s.owed.Add(-1)
		ctx, cancel := context.WithTimeout(ctx, s.ttl)
		defer cancel()
		for {
			if _, err := s.caller.Do(ctx, freeScript.Pool(s.args, c.key, c.token, "", "b")); err == nil || !worker.Sleep(ctx, owedPause) {
				return
			}
		}
	})
}
