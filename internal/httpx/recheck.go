package httpx

import "context"

// Recheck authenticates a request's user again. It is for a connection that outlives the
// request which opened it, such as a WebSocket or a gRPC stream.
type Recheck func(context.Context) error

type recheckKey struct{}

// WithRecheck returns a request's context that carries check, or with nil, none.
func WithRecheck(ctx context.Context, check Recheck) context.Context {
	return context.WithValue(ctx, recheckKey{}, check)
}

// RecheckFrom returns what [WithRecheck] was given, or else a check that always passes.
func RecheckFrom(ctx context.Context) Recheck {
	if check, _ := ctx.Value(recheckKey{}).(Recheck); check != nil {
		return check
	}
	return func(context.Context) error { return nil }
}
