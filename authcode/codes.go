package authcode

import (
	"context"
	"crypto/rand"
	_ "embed"
	"errors"
	"fmt"
	"math"
	"math/big"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/internal/clientaddr"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/secret"
)

const (
	block = "authcode"
	// format is the version of the keys, which send.lua describes. They share a
	// slot, so that one script takes from every limit or from none.
	format = 1

	day = 24 * time.Hour
)

var (
	//go:embed send.lua
	sendSource string
	//go:embed unsent.lua
	unsentSource string
	//go:embed verify.lua
	verifySource string

	sendScript   = rediscall.NewScript(rediscall.Receipted, sendSource)
	unsentScript = rediscall.NewScript(rediscall.Repeatable, unsentSource)
	verifyScript = rediscall.NewScript(rediscall.Receipted, verifySource)
)

// Codes is a [Service] on Redis.
type Codes struct {
	cfg    Config
	keys   keyspace.Space
	redis  *rediscall.Caller
	events observe.Reporter
}

// New returns a service. It does no I/O.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Codes, error) {
	cfg, err := cfg.checked()
	if err != nil {
		return nil, err
	}
	c := &Codes{cfg: cfg, events: observe.Reporter{Block: block, Name: name, Observer: cfg.Observer}}
	if c.keys, err = keyspace.New(block, name, format); err != nil {
		return nil, err
	}
	if c.redis, err = rediscall.New(rdb, rediscall.Config{Block: block}); err != nil {
		return nil, err
	}
	return c, nil
}

// Send makes a code, in place of any that the recipient has for the purpose, and
// hands it to the Sender. It refuses with [ErrRecipient] or a [*LimitError].
//
// If the Sender fails, Send returns its error, and may be called again without
// waiting the interval. The hourly and daily counts stand.
func (c *Codes) Send(ctx context.Context, req Request) (err error) {
	op := c.events.Begin("send")
	defer func() { report(ctx, op, err) }()
	to, err := c.check(req.To, req.Purpose)
	if err != nil {
		return err
	}
	if err := keyspace.CheckID(block, "client", req.Client); err != nil {
		return err
	}
	n, err := rand.Int(rand.Reader, big.NewInt(int64(math.Pow10(c.cfg.Digits))))
	if err != nil {
		return fmt.Errorf("authcode: %w", err)
	}
	m := Message{To: to, Purpose: req.Purpose, Code: fmt.Sprintf("%0*d", c.cfg.Digits, n), TTL: c.cfg.TTL}
	if err := c.store(ctx, m, req.Client); err != nil {
		if ctx.Err() != nil { // it may have been stored all the same
			c.unsent(ctx, m)
		}
		return err
	}
	if err := c.cfg.Sender.Send(ctx, m); err != nil {
		c.unsent(ctx, m)
		return &senderError{cause: err, text: strings.ReplaceAll(err.Error(), m.Code, "[code]")}
	}
	return nil
}

// unsent lifts the interval. If that fails too, the user only has to wait it out.
func (c *Codes) unsent(ctx context.Context, m Message) {
	c.redis.Finish(ctx, func(ctx context.Context) {
		_, _ = c.redis.Do(ctx, unsentScript.Call([]string{c.key("to", m.To)}, c.mac(m.To, m.Purpose, m.Code)))
	})
}

func (c *Codes) store(ctx context.Context, m Message, client string) error {
	keys := []string{c.key("to", m.To)}
	args := []string{m.Purpose, c.mac(m.To, m.Purpose, m.Code), rediscall.Millis(c.cfg.TTL), rediscall.Int(c.cfg.Tries), rediscall.Millis(c.cfg.Interval)}
	limit := func(key string, count int, window time.Duration) {
		keys, args = append(keys, key), append(args, rediscall.Int(count), rediscall.Millis(window))
	}
	limit(keys[0]+":hour", c.cfg.PerHour, time.Hour)
	limit(keys[0]+":day", c.cfg.PerDay, day)
	if client != "" {
		if addr := clientaddr.Parse(client); addr.IsValid() {
			client = clientaddr.Key(addr)
		}
		limit(c.key("client", client), c.cfg.ClientPerHour, time.Hour)
	}
	if c.cfg.BudgetPerDay > 0 {
		limit(c.keys.Shared("budget"), c.cfg.BudgetPerDay, day)
	}
	return refusal(c.redis.Do(ctx, sendScript.Call(keys, args...)))
}

// Verify uses up the code if it is right, and returns the recipient: a phone
// number in E.164, or an address in lower case. Use that as the user's identity,
// not what was typed. The code may hold spaces, dashes, and invisible or
// full-width characters.
//
// It refuses with [ErrMismatch], [ErrNoCode], [ErrRecipient] or a [*LimitError].
func (c *Codes) Verify(ctx context.Context, to, purpose, code string) (recipient string, err error) {
	op := c.events.Begin("verify")
	defer func() { report(ctx, op, err) }()
	if to, err = c.check(to, purpose); err != nil {
		return "", err
	}
	if len(code) > maxTyped {
		return "", ErrMismatch
	}
	err = refusal(c.redis.Do(ctx, verifyScript.Call([]string{c.key("to", to)},
		purpose, c.mac(to, purpose, pastedCode(code)), rediscall.Int(c.cfg.LockAfter), rediscall.Millis(c.cfg.LockFor), rediscall.Millis(day))))
	if err != nil {
		return "", err
	}
	return to, nil
}

// Close ends the service's calls with [purlin.ErrClosed]. It leaves the client open.
func (c *Codes) Close() error {
	return c.redis.Close()
}

func (c *Codes) check(to, purpose string) (string, error) {
	if err := keyspace.RequireID(block, "purpose", purpose); err != nil {
		return "", err
	}
	return c.cfg.recipient(to)
}

func (c *Codes) key(kind, who string) string {
	return c.keys.Shared(kind + ":" + secret.MAC(c.cfg.Secret, kind, who))
}

func (c *Codes) mac(to, purpose, code string) string {
	return secret.MAC(c.cfg.Secret, "code", to, purpose, code)
}

// refusal turns a script's reply into an error, or nil.
func refusal(reply rediscall.Reply, err error) error {
	switch word, rest := reply.Cut(); {
	case err != nil:
		return err
	case word == "ok":
		return nil
	case word == "limited":
		return &LimitError{RetryAfter: time.Duration(rest.Int()) * time.Millisecond}
	case word == "mismatch":
		return ErrMismatch
	default:
		return ErrNoCode
	}
}

func report(ctx context.Context, op observe.Op, err error) {
	_, limited := errors.AsType[*LimitError](err)
	switch {
	case limited:
		op.End(ctx, "limited", nil)
	case errors.Is(err, ErrMismatch):
		op.End(ctx, "mismatch", nil)
	case errors.Is(err, ErrNoCode):
		op.End(ctx, "no-code", nil)
	case errors.Is(err, ErrRecipient):
		op.End(ctx, "bad-recipient", nil)
	default:
		op.End(ctx, "ok", err)
	}
}

// senderError keeps the code out of a Sender's error, which often quotes the URL
// that it called.
type senderError struct {
	cause error
	text  string
}

func (e *senderError) Error() string { return "authcode: sending: " + e.text }
func (e *senderError) Unwrap() error { return e.cause }
