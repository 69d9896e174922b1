package rabbitqueue

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"slices"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/delayqueue/internal/core"
)

const (
	handshakeTime = 5 * time.Second // for one node, before the next is tried
	farewellTime  = 3 * time.Second
)

var errSilent = errors.New("the broker did not answer in time")

// unavailable keeps only the cause's text: a network time-out would otherwise
// pass for the caller's own context.DeadlineExceeded.
func unavailable(cause error) error {
	return fmt.Errorf("delayqueue: %w: %s", purlin.ErrUnavailable, cause.Error())
}

// dialer opens connections to a cluster, starting with the node that last worked.
type dialer struct {
	urls []string
	tls  *tls.Config
	good atomic.Int64
}

func newDialer(broker Broker) (*dialer, error) {
	if len(broker.URLs) == 0 {
		return nil, core.Invalid("Broker.URLs is empty")
	}
	for i, url := range broker.URLs {
		uri, err := amqp.ParseURI(url)
		if err != nil { // its text would show the password
			return nil, core.Invalid("Broker.URLs[%d] is no amqp:// or amqps:// URL", i)
		}
		if broker.TLS != nil && uri.Scheme != "amqps" {
			return nil, core.Invalid("Broker.TLS is set, but URLs[%d] is not amqps://", i)
		}
	}
	return &dialer{urls: slices.Clone(broker.URLs), tls: broker.TLS.Clone()}, nil
}

// dial opens a connection and prepares it. ctx bounds that, not its life.
func (d *dialer) dial(ctx context.Context, prepare func(*connection) error) (c *connection, err error) {
	first := int(d.good.Load())
	for i := range d.urls {
		node := (first + i) % len(d.urls)
		if c, err = d.open(ctx, d.urls[node]); err != nil {
			continue
		}
		if err = c.do(ctx, patience, func() error { return prepare(c) }); err == nil {
			d.good.Store(int64(node))
			return c, nil
		}
		c.drop()
	}
	return nil, err
}

func (d *dialer) open(ctx context.Context, url string) (*connection, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTime)
	defer cancel()
	c := &connection{gone: make(chan struct{})}
	keep := func() bool { return true }
	// The library's own Recovery stays off: it gives up after a few tries, and
	// lets an old delivery's ack settle a new one.
	conn, err := amqp.DialConfig(url, amqp.Config{
		TLSClientConfig: d.tls.Clone(), // the library writes the host's name into it
		Properties:      amqp.Table{"connection_name": "purlin delayqueue"},
		Dial: func(network, addr string) (_ net.Conn, err error) {
			if c.socket, err = new(net.Dialer).DialContext(ctx, network, addr); err == nil {
				keep = context.AfterFunc(ctx, c.cut)
			}
			return c.socket, err
		},
	})
	if err == nil {
		c.conn = conn
		c.ch, err = conn.Channel()
	}
	if !keep() {
		return nil, errSilent
	}
	if err != nil {
		if c.socket != nil {
			c.cut()
		}
		return nil, err
	}
	c.returns = c.ch.NotifyReturn(make(chan amqp.Return, 256))
	go c.watch(conn.NotifyClose(make(chan *amqp.Error, 1)), c.ch.NotifyClose(make(chan *amqp.Error, 1)))
	return c, nil
}

// connection is one socket with one channel. It is never mended: after any
// fault it is dropped, and with it every delivery tag that it gave out.
type connection struct {
	socket  net.Conn
	conn    *amqp.Connection
	ch      *amqp.Channel
	returns chan amqp.Return // of unroutable messages; left unread while the connection lives

	ended atomic.Bool
	gone  chan struct{}
	cause *amqp.Error // set before gone is closed; nil after an orderly close
}

func (c *connection) watch(connClosed, chClosed <-chan *amqp.Error) {
	defer close(c.gone)
	select {
	case c.cause = <-connClosed:
	case c.cause = <-chClosed:
	}
	c.unblock()
}

// unblock lets the library shut down, which it cannot while a blocked write
// holds its lock or its reader waits to hand over a return.
func (c *connection) unblock() {
	c.cut()
	for range c.returns {
	}
}

// sound reports whether the connection is open and has had no message returned.
// A return comes before its confirm, so a confirm counts only if this is true
// after it.
func (c *connection) sound() bool {
	return len(c.returns) == 0 && !c.ended.Load() && !c.ch.IsClosed()
}

// do runs fn, which talks to the broker. The library's calls take no context,
// so the socket is cut if ctx ends or limit passes first.
func (c *connection) do(ctx context.Context, limit time.Duration, fn func() error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	keep := context.AfterFunc(ctx, c.cut)
	err := fn()
	switch {
	case !keep():
		return errSilent
	case errors.Is(err, amqp.ErrClosed):
		return c.failure()
	}
	return err
}

func (c *connection) cut() {
	c.ended.Store(true)
	_ = c.socket.Close() // it may be closed already
}

// drop ends the connection at once, and waits for it.
func (c *connection) drop() {
	c.unblock()
	<-c.gone
}

// failure drops a connection that has failed, and says why it did.
func (c *connection) failure() error {
	c.drop()
	if c.cause == nil {
		return amqp.ErrClosed
	}
	return c.cause
}

// close ends the connection in order, so that the last acks are not lost.
func (c *connection) close() {
	_ = c.do(context.Background(), farewellTime, c.conn.Close) // it is going either way
	c.drop()
}
