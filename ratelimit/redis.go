package ratelimit

import (
	"context"
	_ "embed"
	"errors"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/rediscall"
)

var (
	//go:embed state.lua
	stateSource string
	//go:embed decide.lua
	decideSource string
	//go:embed take.lua
	takeSource string
	//go:embed peek.lua
	peekSource string

	takeScript = rediscall.NewScript(rediscall.Receipted, stateSource, decideSource, takeSource)
	peekScript = rediscall.NewScript(rediscall.Repeatable, stateSource, decideSource, peekSource)
)

// Redis is a [Limiter] whose limits hold across processes.
type Redis struct {
	cfg    Config
	usual  []string // the script's arguments for a cost of 1 under the Config's rules
	keys   keyNames
	redis  *rediscall.Caller
	local  *Local // decides in an outage
	events observe.Reporter
}

// New returns a limiter. It does no I/O.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Redis, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	cfg.Logger = observe.Logger(cfg.Logger, block, name)
	l := &Redis{cfg: cfg, events: observe.Reporter{Block: block, Name: name, Observer: cfg.Observer}}
	l.usual = l.arguments(Request{N: 1, Rules: cfg.Rules})
	space, err := keyspace.New(block, name, format)
	if err != nil {
		return nil, err
	}
	if l.local, err = NewLocal(name, Config{BanFor: cfg.BanFor, MaxLocalKeys: cfg.MaxLocalKeys}); err != nil {
		return nil, err
	}
	l.redis, err = rediscall.New(rdb, rediscall.Config{Block: block, Patience: time.Second, OnOutage: func(cause error) {
		cfg.Logger.Warn("Redis is unavailable", "error", cause)
	}})
	if err != nil {
		return nil, err
	}
	l.keys = newKeyNames(space, l.redis.Clustered())
	return l, nil
}

// Allow takes one from the key under the Config's rules.
func (l *Redis) Allow(ctx context.Context, key string) (Result, error) {
	return l.Take(ctx, Request{Key: key})
}

// Take takes req.N from the key if every rule has room for it.
func (l *Redis) Take(ctx context.Context, req Request) (res Result, err error) {
	op := l.events.Begin("take")
	defer func() { op.End(ctx, res.outcome(), err) }()

	usual := req.N <= 1 && len(req.Rules) == 0
	if req, err = l.cfg.complete(req); err != nil {
		return Result{}, err
	}
	args := l.usual
	if !usual {
		args = l.arguments(req)
	}
	receipts, own := l.keys.of(req.Key, req.Rules)
	reply, err := l.redis.Do(ctx, takeScript.Call(receipts, args...).MergeOn(own...))
	if errors.Is(err, purlin.ErrUnavailable) && l.cfg.OnOutage != FailClosed {
		return l.degrade(req), nil
	}
	if err != nil {
		return Result{}, err
	}
	v, beganBan := readVerdict(reply, req)
	if beganBan {
		// The ban stands either way; it would only be missing from Bans.
		if err := l.noteBan(ctx, req.Key, v.ban); err != nil {
			l.events.Note(ctx, "ban", "unlisted", err)
		}
	}
	return v.result(req.Rules), nil
}

// Peek says whether Allow would let the key pass, and takes nothing. Rules, if
// given, replace the Config's.
func (l *Redis) Peek(ctx context.Context, key string, rules ...Rule) (Result, error) {
	req, err := l.cfg.complete(Request{Key: key, Rules: rules})
	if err != nil {
		return Result{}, err
	}
	_, own := l.keys.of(key, req.Rules)
	reply, err := l.redis.Do(ctx, peekScript.Call(own, l.arguments(req)...))
	if err != nil {
		return Result{}, err
	}
	v, _ := readVerdict(reply, req)
	v.allowed = v.wouldAllow()
	return v.result(req.Rules), nil
}

// Close ends the limiter's calls with [purlin.ErrClosed]. It leaves the client open.
func (l *Redis) Close() error {
	return l.redis.Close()
}

func (l *Redis) degrade(req Request) Result {
	if l.cfg.OnOutage == FailOpen {
		return Result{Allowed: true, Degraded: true}
	}
	shares := make([]Rule, len(req.Rules))
	for i := range shares {
		shares[i] = req.Rules[i].share(l.cfg.Instances, req.N)
	}
	req.Rules = shares
	res := l.local.take(req)
	res.Degraded = true
	return res
}

func (l *Redis) arguments(req Request) []string {
	args := make([]string, 0, 3+3*len(req.Rules))
	args = append(args, rediscall.Int(req.N), rediscall.Int(l.cfg.BanFor.Microseconds()), rediscall.Int(len(req.Rules)))
	for _, r := range req.Rules {
		args = append(args, r.meter, rediscall.Int(r.limit), rediscall.Int(r.rate))
	}
	return args
}

// readVerdict finds one call's verdict in the answers of decide.lua, and whether
// it is the call that began a ban.
func readVerdict(reply rediscall.Reply, req Request) (v verdict, beganBan bool) {
	rest := reply.Text()
	for range reply.Group {
		rest = rest[strings.IndexByte(rest, ';')+1:]
	}
	rest, _, _ = strings.Cut(rest, ";")
	next := func() (n int64) {
		n, rest = cutNumber(rest)
		return n
	}
	passed := int(next())
	for i := range req.Rules {
		v.rules[i].remaining = int(next()) - min(reply.Index+1, passed)*req.N
		v.rules[i].reset = time.Duration(next()) * time.Microsecond
	}
	if v.allowed = reply.Index < passed; v.allowed {
		return v, false
	}
	v.ban = time.Duration(next()) * time.Microsecond
	beganBan = next() == 1 && reply.Index == passed
	for i := range req.Rules {
		v.rules[i].wait = time.Duration(next()) * time.Microsecond
	}
	return v, beganBan
}

// cutNumber reads a number that a script wrote, and the space after it. Every caller
// of a batch reads the reply, and strconv's checks would be a twentieth of a call's cost.
func cutNumber(text string) (n int64, rest string) {
	text, negative := strings.CutPrefix(text, "-")
	i := 0
	for ; i < len(text) && text[i] != ' '; i++ {
		n = 10*n + int64(text[i]-'0')
	}
	if negative {
		n = -n
	}
	return n, text[min(i+1, len(text)):]
}
