package push

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"github.com/coder/websocket"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/keyspace"
	"github.com/purlin/purlin/internal/problem"
)

// A request waits for a subscription that is not up yet, as the first one must.
const subscribeWait, subscribePoll = 2 * time.Second, 10 * time.Millisecond

var errUnsubscribed = fmt.Errorf("push: %w: there is no subscription", purlin.ErrUnavailable)

// Handler returns the WebSocket endpoint. topics says what a request may hear, usually
// from its session. If it returns none or an error, the request is refused: with 503
// for [purlin.ErrUnavailable], [purlin.ErrClosed] or a context's error, and otherwise 403.
//
// A connection is not bound by the server's time-outs or the request's context.
func (h *Hub) Handler(topics func(*http.Request) ([]string, error)) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		refused := h.connect(w, r, topics)
		if refused == nil {
			return
		}
		if refused.status < http.StatusInternalServerError || errors.Is(refused, ErrFull) {
			h.events.Note(r.Context(), "connect", "refused", nil)
		} else {
			h.events.Note(r.Context(), "connect", "error", refused)
		}
		h.cfg.OnError(w, r, refused)
	})
}

func (h *Hub) connect(w http.ResponseWriter, r *http.Request, choose func(*http.Request) ([]string, error)) *refusedError {
	topics, err := choose(r)
	if refused := checkTopics(topics, err); refused != nil {
		return refused
	}
	p := newPage(&h.cfg, slices.Clone(topics))
	defer p.cancel()
	if err := h.audience.seat(p); err != nil {
		return &refusedError{http.StatusServiceUnavailable, err}
	}
	defer h.audience.leave(p)
	// The page listens before the handshake is answered, so "open" leaves no gap.
	if err := h.tuneIn(r.Context(), p); err != nil {
		return &refusedError{http.StatusServiceUnavailable, err}
	}
	shake := &handshake{ResponseWriter: w}
	ws, err := websocket.Accept(shake, r, &websocket.AcceptOptions{OriginPatterns: h.cfg.TrustedOrigins})
	if err != nil {
		return &refusedError{shake.status, err}
	}
	h.events.Note(r.Context(), "connect", "ok", nil)
	op := h.events.Begin("disconnect")
	op.End(r.Context(), string(p.serve(ws)), nil)
	return nil
}

func checkTopics(topics []string, err error) *refusedError {
	switch {
	case err != nil:
		if status, _ := problem.FaultStatus(err); status == http.StatusServiceUnavailable {
			return &refusedError{status, err}
		}
		return &refusedError{http.StatusForbidden, err}
	case len(topics) == 0:
		return &refusedError{http.StatusForbidden, errors.New("the request has no topics")}
	case len(topics) > MaxTopics:
		return &refusedError{http.StatusInternalServerError, fmt.Errorf("the request has %d topics, and the limit is %d", len(topics), MaxTopics)}
	}
	for _, topic := range topics {
		if err := keyspace.CheckID(block, "topic", topic); err != nil {
			return &refusedError{http.StatusInternalServerError, err}
		}
	}
	return nil
}

func (h *Hub) tuneIn(ctx context.Context, p *page) error {
	h.feed.Start()
	for began := time.Now(); !h.audience.tuneIn(p, h.feed.Sure); {
		if time.Since(began) > subscribeWait {
			return errUnsubscribed
		}
		select {
		case <-time.After(subscribePoll):
		case <-p.life.Done():
			return errClosed
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return nil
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
