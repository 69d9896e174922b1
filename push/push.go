package push

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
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

	block  = "push"
	format = 1 // of the messages, which publish.lua describes
)

//go:embed publish.lua
var publishSource string

// A resend could deliver a message twice.
var publishScript = rediscall.NewScript(rediscall.NeverResent, publishSource)

// Publisher is what code that sends messages depends on.
type Publisher interface {
	Publish(ctx context.Context, topic string, body []byte) error
}

// Config holds a Hub's settings. A zero field means its default.
type Config struct {
	// Origins lists the other sites whose pages may connect, such as
	// "https://app.example.com" or "https://*.example.com". A browser sends cookies
	// with any site's WebSocket, so the default is none: the same host only.
	Origins []string

	// MaxAge is when a connection is closed, so that its user's right to listen is
	// checked again. Each goes up to a tenth sooner, which spreads the reconnects.
	// Default: 15 minutes.
	MaxAge time.Duration

	// Ping is the time between pings, and how long a page has to answer one or to
	// take a message. Default: 25 s, which is within most proxies' idle time-outs.
	Ping time.Duration

	// MaxConnections is how many connections this Hub holds. Default: 10,000.
	MaxConnections int

	// Buffer is how many bytes may wait for one connection before it is dropped.
	// It must be at least twice MaxBody. Default: 1 MiB.
	Buffer int

	// OnError answers a request that is refused. The error is a [*RefusedError].
	// Default: RFC 9457 problem details.
	OnError func(http.ResponseWriter, *http.Request, error)

	// Observer gets the operations "publish", "connect" and "disconnect".
	Observer purlin.Observer

	// Logger is told when a broken subscription closes connections. Default: slog.Default().
	Logger *slog.Logger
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

func (c *Config) complete() error {
	c.MaxAge = cmp.Or(c.MaxAge, 15*time.Minute)
	c.Ping = cmp.Or(c.Ping, 25*time.Second)
	c.MaxConnections = cmp.Or(c.MaxConnections, 10_000)
	c.Buffer = cmp.Or(c.Buffer, 1<<20)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	c.Origins = slices.Clone(c.Origins)
	if c.OnError == nil {
		c.OnError = writeProblem
	}
	if c.MaxAge < 0 || c.Ping < 0 || c.MaxConnections < 0 {
		return errors.New("push: MaxAge, Ping and MaxConnections cannot be negative")
	}
	if c.Buffer < 2*MaxBody {
		return fmt.Errorf("push: Buffer must be at least %d bytes, not %d", 2*MaxBody, c.Buffer)
	}
	for _, origin := range c.Origins {
		if _, err := path.Match(origin, ""); err != nil || !strings.Contains(origin, "://") {
			return fmt.Errorf("push: the origin %q is not of the form https://app.example.com", origin)
		}
	}
	return nil
}

// Publish sends body, as one text message, to every connection that hears the topic.
// The body must be UTF-8, as JSON is: a browser closes a socket that sends other text.
//
// A message is never sent twice, so after [purlin.ErrUnavailable] it may or may not
// have gone out.
func (h *Hub) Publish(ctx context.Context, topic string, body []byte) error {
	if err := keyspace.CheckID(block, "topic", topic); err != nil {
		return err
	}
	if len(body) > MaxBody {
		return fmt.Errorf("push: the body has %d bytes, and the limit is %d", len(body), MaxBody)
	}
	if !utf8.Valid(body) {
		return errors.New("push: the body is not UTF-8")
	}
	op := h.events.Begin("publish")
	_, err := h.caller.Do(ctx, publishScript.Call(h.channel, strconv.Itoa(len(topic))+" "+topic+string(body)))
	op.End(ctx, "published", err)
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
		h.cfg.Logger.Warn("push: the subscription broke, so its connections were closed", "name", h.events.Name, "connections", n)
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
