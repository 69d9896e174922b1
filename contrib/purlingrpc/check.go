// Package purlingrpc gives a gRPC service Purlin's sessions, rate limits, idempotency keys and
// circuit breaker, as interceptors, and turns any block's error into a status code.
//
// On a server, chain [Errors], [SignedIn], [Limited] and [Idempotent] in that order.
package purlingrpc

import (
	"context"
	"net/http"
	"net/netip"
	"strings"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/purlin/purlin/internal/httpx"
	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/ratelimit"
)

// Check admits a gRPC call, and returns the context for its handler.
type Check func(context.Context) (context.Context, error)

// SignedIn requires "authorization: Bearer <token>", and passes the claims on for
// [jwtauth.FromContext]. A stream's token is verified again for each message, so the stream
// fails with Unauthenticated once its session has ended or its token has expired.
func SignedIn(sessions jwtauth.Verifier) Check {
	return func(ctx context.Context) (context.Context, error) {
		scheme, token, _ := strings.Cut(strings.Join(metadata.ValueFromIncomingContext(ctx, "authorization"), ","), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			return nil, status.Error(codes.Unauthenticated, "Sign in first.")
		}
		token = strings.TrimSpace(token)
		claims, err := sessions.Verify(ctx, token)
		if err != nil {
			return nil, Status(err)
		}
		return httpx.WithRecheck(jwtauth.NewContext(ctx, claims), func(ctx context.Context) error {
			_, err := sessions.Verify(ctx, token)
			return Status(err)
		}), nil
	}
}

// Limited counts a call against its user, if [SignedIn] came before, and otherwise
// against its client's address. A refusal says in a RetryInfo how long to wait.
//
// x-forwarded-for counts only from trustedProxies, as in [ratelimit.ClientIP].
func Limited(limiter ratelimit.Limiter, trustedProxies ...netip.Prefix) Check {
	return func(ctx context.Context) (context.Context, error) {
		res, err := limiter.Allow(ctx, callerKey(ctx, trustedProxies))
		if err == nil && !res.Allowed {
			err = &ratelimit.LimitError{Result: res}
		}
		return ctx, Status(err)
	}
}

func callerKey(ctx context.Context, trustedProxies []netip.Prefix) string {
	if claims, ok := jwtauth.FromContext(ctx); ok {
		return "user:" + claims.Subject
	}
	var r http.Request
	if p, ok := peer.FromContext(ctx); ok { // peers with no address share a limit
		r.RemoteAddr, r.Header = p.Addr.String(), http.Header{"X-Forwarded-For": metadata.ValueFromIncomingContext(ctx, "x-forwarded-for")}
	}
	return ratelimit.AddressKey(ratelimit.ClientIP(&r, trustedProxies))
}

// Unary is for [grpc.ChainUnaryInterceptor].
func (check Check) Unary(ctx context.Context, req any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	ctx, err := check(ctx)
	if err != nil {
		return nil, err
	}
	return handle(ctx, req)
}

// Stream is for [grpc.ChainStreamInterceptor].
func (check Check) Stream(server any, stream grpc.ServerStream, _ *grpc.StreamServerInfo, handle grpc.StreamHandler) error {
	ctx, err := check(stream.Context())
	if err != nil {
		return err
	}
	// The recheck is taken out of the context, so that a later interceptor does not repeat it.
	return handle(server, checkedStream{stream, httpx.WithRecheck(ctx, nil), httpx.RecheckFrom(ctx)})
}

type checkedStream struct {
	grpc.ServerStream
	ctx     context.Context
	recheck httpx.Recheck
}

func (s checkedStream) Context() context.Context { return s.ctx }

func (s checkedStream) SendMsg(message any) error {
	if err := s.recheck(s.ctx); err != nil {
		return err
	}
	return s.ServerStream.SendMsg(message)
}

// RecvMsg checks once the message has come, since it may have waited long for that.
func (s checkedStream) RecvMsg(message any) error {
	if err := s.ServerStream.RecvMsg(message); err != nil {
		return err
	}
	return s.recheck(s.ctx)
}
