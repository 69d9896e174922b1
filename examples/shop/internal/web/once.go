package web

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"

	"github.com/purlin/purlin/idempotency"
)

// Once honours a signed-in user's Idempotency-Key. Answers are stored, so keep it off
// routes that answer with tokens. A request that ends in a fault can be sent again,
// so a handler behind it must be safe to repeat, if need be by storing [RequestKey].
func Once(requests idempotency.Runner) (Middleware, error) {
	return idempotency.Middleware(keyed{requests}, idempotency.MiddlewareConfig{Scope: User, MaxBody: MaxBody, OnError: refuseKey})
}

// RequestKey returns a digest of the user and their Idempotency-Key, or "".
func RequestKey(ctx context.Context) string {
	key, _ := ctx.Value(keyed{}).(string)
	return key
}

// keyed passes the key, as the middleware has read it, on to the handler.
type keyed struct{ idempotency.Runner }

func (k keyed) Do(ctx context.Context, req idempotency.Request, work func(context.Context) ([]byte, error)) (idempotency.Result, error) {
	digest := sha256.Sum256(fmt.Appendf(nil, "%q %q", req.Scope, req.Key))
	return k.Runner.Do(context.WithValue(ctx, keyed{}, fmt.Sprintf("%x", digest)), req, work)
}

var keyCodes = map[int]string{
	http.StatusBadRequest:            "malformed",
	http.StatusConflict:              "in_progress",
	http.StatusRequestEntityTooLarge: "too_large",
	http.StatusUnprocessableEntity:   "key_reused",
}

func refuseKey(w http.ResponseWriter, r *http.Request, err error) {
	if status, detail := idempotency.Status(err); keyCodes[status] != "" {
		err = Refusal(status, keyCodes[status], detail)
	}
	Fail(w, r, err)
}
