package captcha

import (
	"cmp"
	"context"
	"embed"
	"encoding/base64"
	"math/rand/v2"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/block"
	"github.com/purlin/purlin/internal/fold"
	"github.com/purlin/purlin/internal/redisx"
	"github.com/purlin/purlin/internal/secret"
)

const (
	pkg block.Package = "captcha"
	// format is the version of the keys, which issue.lua describes.
	format = 1
	// maxAnswer is the size in bytes past which an answer is wrong without being parsed.
	maxAnswer = 64
)

var (
	// ErrMismatch means that the answer is wrong. The question is used up.
	ErrMismatch = pkg.Refusal("the answer is wrong",
		http.StatusUnprocessableEntity, "The answer is wrong. Ask for a new question.")
	// ErrNoChallenge means that the question has expired, has been tried, is
	// another scope's, or was never asked.
	ErrNoChallenge = pkg.Refusal("there is no such question",
		http.StatusUnprocessableEntity, "The question has expired or has been tried. Ask for a new one.")

	// ErrInvalid means that an argument was refused, and nothing was done.
	ErrInvalid = pkg.ErrInvalid()
)

//go:embed *.lua
var lua embed.FS

var (
	issueScript   = redisx.NewScript(lua, redisx.Deduplicated, "issue")
	consumeScript = redisx.NewScript(lua, redisx.Deduplicated, "consume")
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

	// Cost is the most hashes that a [Puzzle] takes to solve, and twice the average. It is
	// from 100 to a billion. Default: 2 million, which a slow phone solves well within TTL.
	Cost int

	// Observer gets the ops "issue", "issue-puzzle" and "verify", with the outcome "ok",
	// "mismatch" or "no-challenge".
	Observer purlin.Observer
}

// Captchas is a [Service] and a [PuzzleIssuer] on Redis.
type Captchas struct {
	ttl    time.Duration
	cost   int
	base   *redisx.Block
	random func() *rand.Rand // is replaced by tests, with a seeded source
}

var _ PuzzleIssuer = (*Captchas)(nil)

// New checks its arguments and does no I/O.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Captchas, error) {
	ttl := cmp.Or(cfg.TTL, 2*time.Minute)
	if ttl < time.Millisecond {
		return nil, pkg.Invalid("TTL is %v, and must be a millisecond or more", ttl)
	}
	cost := cmp.Or(cfg.Cost, defaultCost)
	if cost < minCost || cost > maxCost {
		return nil, pkg.Invalid("Cost is %d, and must be from 100 to a billion", cost)
	}
	base, err := redisx.NewBlock(rdb, redisx.Config{Package: pkg, Name: name, Format: format, Observer: cfg.Observer, Evictable: true})
	if err != nil {
		return nil, err
	}
	return &Captchas{ttl: ttl, cost: cost, base: base, random: newRandom}, nil
}

// Issue asks a new question. The scope, of 1 to 1,024 bytes, names what a right answer
// allows and, where that is known, for whom: "sale:7:user:42".
func (c *Captchas) Issue(ctx context.Context, scope string) (Challenge, error) {
	if err := pkg.RequireID("scope", scope); err != nil {
		return Challenge{}, err
	}
	op, random := c.base.Begin("issue"), c.random()
	question, answer := newQuestion(random)
	id, err := c.store(ctx, scope, answer)
	challenge := Challenge{ID: id}
	if err == nil {
		challenge.PNG, err = paint(question, random)
	}
	op.End(ctx, "ok", err)
	if err != nil {
		return Challenge{}, err
	}
	return challenge, nil
}

// store keeps the digest of an answer under a new id.
func (c *Captchas) store(ctx context.Context, scope string, answer int) (id string, err error) {
	id = secret.New()
	_, err = c.base.Do(ctx, issueScript.Call(c.key(scope, id), secret.Hash(id, strconv.Itoa(answer)), redisx.Millis(c.ttl)))
	return id, err
}

// Verify uses up a question or a puzzle, and returns nil if the answer is right. The answer
// may have spaces around it, leading zeros, and the decimal digits of any script.
func (c *Captchas) Verify(ctx context.Context, scope, id, answer string) error {
	if err := pkg.RequireID("scope", scope); err != nil {
		return err
	}
	op := c.base.Begin("verify")
	var reply redisx.Reply
	var err error
	if len(id) == secret.Len {
		reply, err = c.base.Do(ctx, consumeScript.Call(c.key(scope, id)))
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
	return c.base.Close()
}

// key holds only a hash of the id, so Redis's data does not reveal an answer,
// even though there are only a hundred to try.
func (c *Captchas) key(scope, id string) []string {
	return []string{c.base.Key(secret.Hash(scope, id))}
}

// plainNumber returns the usual spelling of a number, or "" if it is none.
func plainNumber(typed string) string {
	if len(typed) > maxAnswer {
		return ""
	}
	n, err := strconv.ParseUint(strings.TrimSpace(fold.Digits(fold.Forms(typed))), 10, 32)
	if err != nil {
		return ""
	}
	return strconv.FormatUint(n, 10)
}
