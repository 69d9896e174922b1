package idempotency

import (
	"context"
	"sync/atomic"
)

type contextKey struct{}

// keyedRequest is what a handler's context holds.
type keyedRequest struct {
	key         string
	nothingDone atomic.Bool
}

// KeyFromContext returns the request's Idempotency-Key as [Middleware] has read it, for
// a handler that also stores it, with the user, in a unique column.
func KeyFromContext(ctx context.Context) (key string, ok bool) {
	req, ok := ctx.Value(contextKey{}).(*keyedRequest)
	if !ok {
		return "", false
	}
	return req.key, true
}

// NothingDone tells [Middleware] that the request with this context has had no
// effect, so that its answer is not stored and the key can be used again.
func NothingDone(ctx context.Context) {
	if req, ok := ctx.Value(contextKey{}).(*keyedRequest); ok {
		req.nothingDone.Store(true)
	}
}
