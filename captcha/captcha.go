package captcha

import (
	"cmp"
	"context"
	_ "embed"
	"encoding/base64"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/fold"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/secret"
)

const (
	block = "captcha"
	// format is the version of the keys, which issue.lua describes.
	format = 1
	// maxAnswer is the size past which an answer is wrong unread, in bytes.
	maxAnswer = 64
)

var (
	// ErrMismatch means that the answer is wrong. The question is used up.
	ErrMismatch = errors.New("captcha: the answer is wrong")
	// ErrNoChallenge means that the question has expired, has been tried, is
	// another scope's, or was never asked.
	ErrNoChallenge = errors.New("captcha: there is no such question")

	// ErrInvalid means that an argument was refused, and nothing was done.
	ErrInvalid error = errs.Argument(block)
)

var (
	//go:embed issue.lua
	issueSource string
	//go:embed take.lua
	takeSource string

	issueScript = rediscall.NewScript(rediscall.Receipted, issueSource)
	takeScript  = rediscall.NewScript(rediscall.Receipted, takeSource)
)

// Service asks questions and checks their answers.
type Service interface {
	Issue(ctx context.Context, scope string) (Challenge, error)
	// Verify returns nil, [ErrMismatch] or [ErrNoChallenge].
	Verify(ctx context.Context, scope, id, answer string) error
}

// Challenge is a question. Both fields go to the client.
type Challenge struct {
	ID  string `json:"id"`
	PNG []byte `json:"png"` // [Width] by [Height]
}

// DataURL returns the picture for the src of an img element. html/template needs
// it as a template.URL.
func (c Challenge) DataURL() string {
	return "data:image/png;base64," + base64.StdEncoding.EncodeToString(c.PNG)
}

// Config tunes the questions. The zero value is ready for use.
type Config struct {
	// TTL is how long a question can be answered. Default: 2 minutes.
	TTL time.Duration

	// Observer gets the ops "issue" and "verify", with the outcome "ok",
	// "mismatch" or "no-challenge".
	Observer purlin.Observer
}

// Captchas is a [Service] on Redis.
type Captchas struct {
	ttl     time.Duration
	keys    keyspace.Space
	redis   *rediscall.Caller
	events  observe.Reporter
	painter *painter
	random  func() *rand.Rand // tests seed it
}

// New checks its arguments and does no I/O.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Captchas, error) {
	c := &Captchas{
		ttl: cmp.Or(cfg.TTL, 2*time.Minute), random: newRandom,
		events: observe.Reporter{Block: block, Name: name, Observer: cfg.Observer},
	}
	if c.ttl < time.Millisecond {
		return nil, errs.Invalid(block, "TTL is %v, and must be a millisecond or more", c.ttl)
	}
	var err error
	if c.keys, err = keyspace.New(block, name, format); err != nil {
		return nil, err
	}
	if c.painter, err = newPainter(); err != nil {
		return nil, fmt.Errorf("captcha: %w", err)
	}
	if c.redis, err = rediscall.New(rdb, rediscall.Config{Block: block}); err != nil {
		return nil, err
	}
	return c, nil
}

// Issue asks a new question. The scope, of 1 to 1,024 bytes, names what an answer
// will buy and, where that is known, for whom: "sale:7:user:42".
func (c *Captchas) Issue(ctx context.Context, scope string) (Challenge, error) {
	if err := keyspace.RequireID(block, "scope", scope); err != nil {
		return Challenge{}, err
	}
	op, random := c.events.Begin("issue"), c.random()
	question, answer := newQuestion(random)
	challenge := Challenge{ID: secret.New()}
	_, err := c.redis.Do(ctx,
		issueScript.Call(c.key(scope, challenge.ID), secret.Hash(challenge.ID, strconv.Itoa(answer)), rediscall.Millis(c.ttl)))
	if err == nil {
		challenge.PNG, err = c.painter.paint(question, random)
	}
	op.End(ctx, "ok", err)
	if err != nil {
		return Challenge{}, err
	}
	return challenge, nil
}

// Verify uses up a question, and returns nil if the answer is right. That may have
// spaces round it, leading zeros and full-width digits.
func (c *Captchas) Verify(ctx context.Context, scope, id, answer string) error {
	if err := keyspace.RequireID(block, "scope", scope); err != nil {
		return err
	}
	op := c.events.Begin("verify")
	var reply rediscall.Reply
	var err error
	if len(id) == secret.Len {
		reply, err = c.redis.Do(ctx, takeScript.Call(c.key(scope, id)))
	}
	switch {
	case err != nil:
		op.End(ctx, "", err)
		return err
	case reply.Text() == "":
		op.End(ctx, "no-challenge", nil)
		return ErrNoChallenge
	case !secret.Equal(reply.Text(), secret.Hash(id, plainNumber(answer))):
		op.End(ctx, "mismatch", nil)
		return ErrMismatch
	}
	op.End(ctx, "ok", nil)
	return nil
}

// Close ends the calls with [purlin.ErrClosed]. It leaves the client open.
func (c *Captchas) Close() error {
	return c.redis.Close()
}

// key holds only a hash of the id, so Redis's data does not give away an answer
// for all that there are only a hundred.
func (c *Captchas) key(scope, id string) []string {
	return []string{c.keys.Key(secret.Hash(scope, id))}
}

// plainNumber returns the usual spelling of a number, or "" if it is none.
func plainNumber(typed string) string {
	if len(typed) > maxAnswer {
		return ""
	}
	n, err := strconv.ParseUint(strings.TrimSpace(fold.Forms(typed)), 10, 8)
	if err != nil {
		return ""
	}
	return strconv.FormatUint(n, 10)
}
