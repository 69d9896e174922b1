package push

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/observe"
	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/subscription"
)

const (
	// MaxBody is the size limit of a message, in bytes.
	MaxBody = 64 << 10
	// MaxTopics is the most topics that one connection can hear.
	MaxTopics = 64
)

const (
	block  = "push"
	format = 1 // of the messages, which publish.lua describes
)

//go:embed publish.lua
var publishSource string

// A resend could deliver a message twice.
var publishScript = rediscall.NewScript(rediscall.NeverResent, publishSource)

var (
	// ErrFull is why a connection is refused beyond [Config.MaxConnections].
	ErrFull = errors.New("push: too many connections")

	// ErrInvalid means that an argument was refused, and nothing was done.
	ErrInvalid error = errs.Argument(block)
)

// Publisher is what code that sends messages depends on.
type Publisher interface {
	Publish(ctx context.Context, topic string, body []byte) error
}

// Hub publishes messages, and serves the pages that are connected to this instance.
type Hub struct {
	cfg      Config
	channel  []string
	caller   *rediscall.Caller
	feed     *subscription.Subscription
	audience audience
	events   observe.Reporter
}

// New returns a Hub. It does no I/O: the first connection subscribes.
func New(rdb redis.UniversalClient, name string, cfg Config) (*Hub, error) {
	space, err := keyspace.New(block, name, format)
	if err != nil {
		return nil, err
	}
	if err := cfg.complete(); err != nil {
		return nil, err
	}
	cfg.Logger = observe.Logger(cfg.Logger, block, name)
	caller, err := rediscall.New(rdb, rediscall.Config{Block: block})
	if err != nil {
		return nil, err
	}
	// A server's databases share its channels, and must not hear each other's messages.
	channel := space.Shared("messages")
	if client, ok := rdb.(*redis.Client); ok && client.Options().DB != 0 {
		channel += ":" + strconv.Itoa(client.Options().DB)
	}
	h := &Hub{
		cfg: cfg, channel: []string{channel}, caller: caller,
		audience: audience{limit: cfg.MaxConnections, seated: set{}, byTopic: map[string]set{}},
		events:   observe.Reporter{Block: block, Name: name, Observer: cfg.Observer},
	}
	h.feed = subscription.New(rdb, h.channel[0], subscription.Listener{Notice: h.deliver, Doubt: h.doubt})
	return h, nil
}

// Publish sends body, as one text message, to every connection that hears the topic.
// The body must be UTF-8, as JSON is: a browser closes a socket that sends other text.
//
// A message is never sent twice, so after [purlin.ErrUnavailable] it may or may not
// have gone out.
func (h *Hub) Publish(ctx context.Context, topic string, body []byte) error {
	if err := cmp.Or(keyspace.CheckID(block, "topic", topic), errs.TooLong(block, "body", len(body), MaxBody)); err != nil {
		return err
	}
	if !utf8.Valid(body) {
		return errs.Invalid(block, "the body is not UTF-8")
	}
	op := h.events.Begin("publish")
	_, err := h.caller.Do(ctx, publishScript.Call(h.channel, strconv.Itoa(len(topic))+" "+topic+string(body)))
	op.End(ctx, "ok", err)
	return err
}

func (h *Hub) deliver(message string) {
	length, rest, _ := strings.Cut(message, " ")
	if n, err := strconv.Atoi(length); err == nil && n >= 0 && n <= len(rest) {
		h.audience.send(rest[:n], rest[n:])
	}
}

func (h *Hub) doubt() {
	if n := h.audience.interrupt(); n > 0 && h.caller.Closed() == nil {
		h.cfg.Logger.Warn("the subscription broke, so its connections were closed", "connections", n)
	}
}

// Close closes every connection, which [http.Server.Shutdown] does not, and waits
// for them. It can be repeated.
func (h *Hub) Close() error {
	h.audience.close()
	err := h.caller.Close()
	h.feed.Close()
	return err
}
