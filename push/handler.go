package push

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/redisx"
)

// subscribeTimeout is how long a request waits for Redis to confirm its subscription.
const subscribeTimeout = 2 * time.Second

var errUnsubscribed = fmt.Errorf("push: %w: there is no subscription", purlin.ErrUnavailable)

// Handler returns the WebSocket endpoint. topics says what a request may hear, usually
// from its session. If it returns none or an error, the request is refused: with 503
// for [purlin.ErrUnavailable], [purlin.ErrClosed] or a context's error, and otherwise 403.
//
// Behind jwtauth's middleware, the user's token is verified again before each message. So
// a user hears nothing more once the middleware would refuse that token.
//
// A connection is not bound by the server's timeouts or the request's context.
func (h *Hub) Handler(topics func(*http.Request) ([]string, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		err := h.connect(w, r, topics)
		if err == nil {
			return
		}
		if status, _ := purlin.Status(err); status < http.StatusInternalServerError || errors.Is(err, ErrFull) {
			h.base.Note(r.Context(), "connect", "refused", nil)
		} else {
			h.base.Note(r.Context(), "connect", "error", err)
		}
		h.cfg.OnError(w, r, err)
	})
}

func (h *Hub) connect(w http.ResponseWriter, r *http.Request, choose func(*http.Request) ([]string, error)) error {
	if err := checkOrigin(r, h.cfg.TrustedOrigins); err != nil {
		return refuse(http.StatusForbidden, err)
	}
	topics, err := choose(r)
	if err := checkTopics(topics, err); err != nil {
		return err
	}
	defer h.connections.Add(-1)
	if h.connections.Add(1) > int64(h.cfg.MaxConnections) {
		return ErrFull
	}
	err = h.base.ErrClosed()
	h.base.Tasks.Call(r.Context(), func(context.Context) { err = h.serve(w, r, slices.Compact(slices.Sorted(slices.Values(topics)))) })
	return err
}

func checkTopics(topics []string, err error) error {
	switch status, _ := purlin.Status(err); {
	case status == http.StatusServiceUnavailable:
		return refuse(status, err)
	case err != nil:
		return refuse(http.StatusForbidden, err)
	case len(topics) == 0:
		return refuse(http.StatusForbidden, errors.New("the request has no topics"))
	case len(topics) > MaxTopics:
		return refuse(http.StatusInternalServerError, fmt.Errorf("the request has %d topics, and the limit is %d", len(topics), MaxTopics))
	}
	for _, topic := range topics {
		if err := pkg.CheckID("topic", topic); err != nil {
			return refuse(http.StatusInternalServerError, err)
		}
	}
	return nil
}

// serve subscribes before it answers the handshake, so that "open" leaves no gap.
func (h *Hub) serve(w http.ResponseWriter, r *http.Request, topics []string) error {
	c := newConnection(r.Context(), &h.cfg, topics)
	defer c.cancel(nil)
	defer context.AfterFunc(h.base.Tasks.Context(), func() { c.end(closing) })()
	channels := []string{h.shared, h.marker}
	for _, topic := range topics {
		channels = append(channels, h.channel(topic))
	}
	subscription := h.base.Subscribe(redisx.Listener{Message: c.hear, Gap: c.noteGap}, channels...)
	defer subscription.Close()
	subscription.Hold()
	if err := h.awaitSubscription(r.Context(), c, subscription); err != nil {
		return err
	}
	h.outage.Over()

	shake := &handshake{ResponseWriter: w}
	ws, err := websocket.Accept(shake, r, &websocket.AcceptOptions{InsecureSkipVerify: true}) // connect has checked the origin
	if err != nil {
		return refuse(shake.status, err)
	}
	h.base.Note(r.Context(), "connect", "ok", nil)
	op := h.base.Begin("disconnect")
	why := c.serve(ws)
	if why == interrupted {
		h.outage.Failed(h.base.Log(), "a fault has closed connections", context.Cause(c.life))
	}
	op.End(r.Context(), string(why), nil)
	return nil
}

func (h *Hub) awaitSubscription(ctx context.Context, c *connection, subscription *redisx.Subscription) error {
	waiting, cancel := context.WithTimeout(ctx, subscribeTimeout)
	defer cancel()
	defer context.AfterFunc(c.life, cancel)()
	switch err := subscription.Await(waiting); {
	case err == nil:
		return nil
	case waiting.Err() == nil:
		err = explainACL(pkg.Wrap(err))
		h.outage.Failed(h.base.Log(), "Redis refuses the subscription", err)
		return err
	default:
		return cmp.Or(pkg.Wrap(ctx.Err()), h.base.CheckOpen(ctx), errUnsubscribed)
	}
}

// handshake holds back the library's plain-text refusals, so that OnError can answer.
type handshake struct {
	http.ResponseWriter
	status int
}

func (h *handshake) WriteHeader(status int) {
	h.status = status
	if status != http.StatusSwitchingProtocols {
		h.Header().Del("Content-Type")
		return
	}
	h.ResponseWriter.WriteHeader(status)
	// Gin's writer keeps a status to itself until it is told otherwise.
	if lazy, ok := h.ResponseWriter.(interface{ WriteHeaderNow() }); ok {
		lazy.WriteHeaderNow()
	}
}

func (*handshake) Write(text []byte) (int, error) { return len(text), nil }

func (h *handshake) Unwrap() http.ResponseWriter { return h.ResponseWriter }
