package push

import (
	"context"
	"math/rand/v2"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/httpx"
	"github.com/purlin/purlin/internal/task"
)

const (
	// closeTimeout is how long a connection that has ended gets to take its close frame.
	closeTimeout = time.Second
	// overhead is charged to the buffer for each message, so that empty ones count too.
	overhead = 32
	// maxIncoming bounds what a client sends, which is read only to be thrown away.
	maxIncoming = 1024
)

// ending is why a connection ends: the reason in its close frame, and its event's outcome.
type ending string

const (
	gone        ending = "gone"
	slow        ending = "slow"
	aged        ending = "aged"
	interrupted ending = "interrupted"
	closing     ending = "closing"

	unauthorized ending = "unauthorized"
)

func (e ending) status() websocket.StatusCode {
	switch e {
	case aged:
		return websocket.StatusNormalClosure
	case unauthorized:
		return websocket.StatusPolicyViolation
	case closing:
		return websocket.StatusGoingAway
	default:
		return websocket.StatusTryAgainLater
	}
}

// connection is one WebSocket.
type connection struct {
	cfg     *Config
	topics  []string // are sorted
	recheck httpx.Recheck

	life   context.Context
	cancel context.CancelCauseFunc
	once   sync.Once
	why    ending // set before life ends

	wake    chan struct{}
	mu      sync.Mutex
	backlog []string
	bytes   int
}

// newConnection takes the context of the request, whose values a recheck may need.
func newConnection(ctx context.Context, cfg *Config, topics []string) *connection {
	c := &connection{cfg: cfg, topics: topics, recheck: httpx.RecheckFrom(ctx), wake: make(chan struct{}, 1)}
	c.life, c.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	return c
}

func (c *connection) end(why ending) { c.fail(why, nil) }

// fail is end for a fault, which becomes the cause of the connection's context.
func (c *connection) fail(why ending, cause error) {
	c.once.Do(func() {
		c.why = why
		c.cancel(cause)
	})
}

// hear takes a pub/sub message, which on the shared channel may be of any topic.
func (c *connection) hear(message string) {
	if topic, body, ok := parseMessage(message); ok {
		if _, heard := slices.BinarySearch(c.topics, topic); heard {
			c.offer(body)
		}
	}
}

func (c *connection) noteGap(connected bool) {
	if !connected {
		c.fail(interrupted, errUnsubscribed)
	}
}

// offer never blocks. A connection gets nothing that follows a message which it missed.
func (c *connection) offer(body string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.bytes+len(body)+overhead > c.cfg.Buffer {
		c.end(slow)
	}
	if c.life.Err() != nil {
		return
	}
	c.backlog, c.bytes = append(c.backlog, body), c.bytes+len(body)+overhead
	task.Signal(c.wake)
}

func (c *connection) next() (body string, ok bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.backlog) == 0 {
		c.backlog = nil
		return "", false
	}
	body, c.backlog[0] = c.backlog[0], ""
	c.backlog, c.bytes = c.backlog[1:], c.bytes-len(body)-overhead
	return body, true
}

// serve returns when the connection is closed.
func (c *connection) serve(ws *websocket.Conn) ending {
	// A read or ping whose context ends cuts the connection.
	wire, cut := context.WithCancel(context.Background())
	var tasks sync.WaitGroup
	tasks.Go(func() { c.read(wire, ws) })
	tasks.Go(func() { c.write(ws) })
	age := time.AfterFunc(c.cfg.MaxAge-rand.N(c.cfg.MaxAge/10+1), func() { c.end(aged) })
	defer age.Stop()

	pings := time.NewTicker(c.cfg.Ping)
	defer pings.Stop()
	for c.life.Err() == nil {
		select {
		case <-c.life.Done():
		case <-pings.C:
			tasks.Go(func() { c.ping(wire, ws) })
		}
	}

	if c.why != gone {
		defer time.AfterFunc(closeTimeout, cut).Stop()
		_ = ws.Close(c.why.status(), string(c.why)) // a client that cannot be told is cut off all the same
	}
	cut()
	_ = ws.CloseNow()
	tasks.Wait()
	return c.why
}

// read lets the library see pongs and close frames.
func (c *connection) read(wire context.Context, ws *websocket.Conn) {
	ws.SetReadLimit(maxIncoming)
	for {
		if _, _, err := ws.Read(wire); err != nil {
			c.end(gone)
			return
		}
	}
}

// write needs no timeout of its own: a write that hangs holds up the next ping too.
func (c *connection) write(ws *websocket.Conn) {
	for c.life.Err() == nil {
		if body, ok := c.next(); ok {
			if err := c.recheck(c.life); isRefusal(err) {
				c.end(unauthorized)
			} else if err != nil {
				c.fail(interrupted, err)
			} else if ws.Write(context.Background(), websocket.MessageText, []byte(body)) != nil {
				c.end(gone)
			}
			continue
		}
		select {
		case <-c.wake:
		case <-c.life.Done():
		}
	}
}

func isRefusal(err error) bool {
	status, _ := purlin.Status(err)
	return status == http.StatusUnauthorized
}

// ping ends the connection if no pong comes before the next ping is due. It also finds tokens
// that have expired, so that their pages do not all reconnect at the next message.
func (c *connection) ping(wire context.Context, ws *websocket.Conn) {
	if isRefusal(c.recheck(c.life)) {
		c.end(unauthorized)
		return
	}
	ctx, cancel := context.WithTimeout(wire, c.cfg.Ping)
	defer cancel()
	if ws.Ping(ctx) != nil {
		c.end(gone)
	}
}
