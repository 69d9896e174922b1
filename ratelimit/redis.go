package ratelimit

import (
	"context"
	_ "embed"
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/rediscall"
)

// format is the version of the keys, which decide.lua describes.
const format = 1

var (
	//go:embed decide.lua
	decideSource string
	//go:embed take.lua
	takeSource string
	//go:embed peek.lua
	peekSource string

	takeScript = rediscall.NewScript(rediscall.Receipted, decideSource, takeSource)
	peekScript = rediscall.NewScript(rediscall.Repeatable, decideSource, peekSource)
)

// Redis is a [Limiter] whose limits hold across processes.
type Redis struct {
	cfg    Config
	usual  []string // the script's arguments for a cost of 1 under the Config's rules
	keys   keyspace.Space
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
	l := &Redis{cfg: cfg, events: observe.Reporter{Block: block, Name: name, Observer: cfg.Observer}}
	l.usual = l.arguments(Request{N: 1, Rules: cfg.Rules})
	if l.keys, err = keyspace.New(block, name, format); err != nil {
		return nil, err
	}
	if l.local, err = NewLocal(name, Config{BanFor: cfg.BanFor, MaxLocalKeys: cfg.MaxLocalKeys}); err != nil {
		return nil, err
	}
	l.redis, err = rediscall.New(rdb, rediscall.Config{Block: block, Patience: time.Second, OnOutage: func(cause error) {
		cfg.Logger.Warn("ratelimit: Redis is unavailable", "name", name, "error", cause)
	}})
	if err != nil {
		return nil, err
	}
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
	reply, err := l.redis.Do(ctx, takeScript.Call(l.keysOf(req), args...).Merge())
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
	reply, err := l.redis.Do(ctx, peekScript.Call(l.keysOf(req), l.arguments(req)...))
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

func (l *Redis) keysOf(req Request) []string {
	keys := []string{l.keys.Key(req.Key)}
	for i := range req.Rules {
		if rule := &req.Rules[i]; rule.kind == sliding {
			keys = append(keys, l.keys.Key(req.Key, rule.meter))
		}
	}
	return keys
}

func (l *Redis) arguments(req Request) []string {
	args := make([]string, 0, 2+5*len(req.Rules))
	args = append(args, rediscall.Int(req.N), rediscall.Int(l.cfg.BanFor.Microseconds()))
	for _, r := range req.Rules {
		args = append(args, r.meter, string(r.kind), rediscall.Int(r.period.Microseconds()), rediscall.Int(r.limit), rediscall.Int(r.rate))
	}
	return args
}

// readVerdict finds one call's verdict in the answer of decide.lua, and whether
// it is the call that began a ban.
func readVerdict(reply rediscall.Reply, req Request) (v verdict, beganBan bool) {
	rest := reply.Text()
	next := func() int64 {
		var word string
		word, rest, _ = strings.Cut(rest, " ")
		n, _ := strconv.ParseInt(word, 10, 64)
		return n
	}
	passed := int(next())
	v.allowed = reply.Index < passed
	v.ban = time.Duration(next()) * time.Microsecond
	beganBan = next() == 1 && reply.Index == passed
	for i := range req.Rules {
		v.rules[i] = standing{
			remaining: int(next()) - min(reply.Index+1, passed)*req.N,
			wait:      time.Duration(next()) * time.Microsecond,
			reset:     time.Duration(next()) * time.Microsecond,
		}
		if v.allowed {
			v.rules[i].wait = 0
		}
	}
	return v, beganBan
}
