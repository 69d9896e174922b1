package main

import (
	"context"
	"crypto/rand"
	"net"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"

	"github.com/purlin/purlin/contrib/purlingrpc"
	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/ratelimit"
	"github.com/purlin/purlin/resilience"
)

func benchGRPC(b *bench) {
	const bare = "a call with no interceptor"
	unchanged := func(ctx context.Context) context.Context { return ctx }
	b.rates("a gRPC call through `Guarded`, `Errors`, `SignedIn` and `Limited` on `Local`", bare, func() (side, side) {
		auth := b.auth("grpc", must(jwtauth.GenerateKey()))
		limiter := must(ratelimit.NewLocal("grpc", ratelimit.Config{Rules: []ratelimit.Rule{ratelimit.FixedWindow(plenty, time.Hour)}}))
		bearer := "Bearer " + b.login(auth, "user").Access
		signedIn := func(ctx context.Context) context.Context {
			return metadata.AppendToOutgoingContext(ctx, "authorization", bearer)
		}
		guarded := grpc.WithUnaryInterceptor(purlingrpc.Guarded(must(resilience.New("grpc", resilience.Config{}))))
		return b.calling(signedIn, guarded, purlingrpc.Errors, purlingrpc.SignedIn(auth).Unary, purlingrpc.Limited(limiter).Unary),
			b.calling(signedIn, grpc.EmptyDialOption{})
	})
	b.serial("a stream through `StreamErrors` and `SignedIn`, with no socket", func() func(int) {
		auth := b.auth("stream", must(jwtauth.GenerateKey()))
		signedIn := purlingrpc.SignedIn(auth)
		stream := idleStream{ctx: metadata.NewIncomingContext(b.ctx, metadata.Pairs("authorization", "Bearer "+b.login(auth, "user").Access))}
		return func(int) {
			known := false
			check(purlingrpc.StreamErrors(nil, stream, nil, func(server any, stream grpc.ServerStream) error {
				return signedIn.Stream(server, stream, nil, func(_ any, stream grpc.ServerStream) error {
					_, known = jwtauth.FromContext(stream.Context())
					return nil
				})
			}))
			expect(known, "the handler has no user")
		}
	})
	b.rates("a gRPC call through `Idempotent`, a new key", bare, func() (side, side) {
		requests := must(idempotency.New(b.client(), "grpc", idempotency.Config{}))
		b.later(requests.Close)
		keyed := func(ctx context.Context) context.Context { return purlingrpc.WithKey(ctx, rand.Text()) }
		return b.calling(keyed, grpc.EmptyDialOption{}, purlingrpc.Idempotent(requests, func(context.Context) string { return "user" })),
			b.calling(unchanged, grpc.EmptyDialOption{})
	})
}

// calling asks a server on loopback for its health, through the interceptors.
func (b *bench) calling(prepare func(context.Context) context.Context, option grpc.DialOption, interceptors ...grpc.UnaryServerInterceptor) side {
	server, listener := grpc.NewServer(grpc.ChainUnaryInterceptor(interceptors...)), must(new(net.ListenConfig).Listen(b.ctx, "tcp", "127.0.0.1:0"))
	healthpb.RegisterHealthServer(server, health.NewServer())
	go func() { _ = server.Serve(listener) }() // ends at Stop
	b.later(func() error { server.Stop(); return nil })
	conn := must(grpc.NewClient(listener.Addr().String(), option, grpc.WithTransportCredentials(insecure.NewCredentials())))
	b.later(conn.Close)
	client := healthpb.NewHealthClient(conn)
	return b.rate(callers, func(n int) {
		reply := must(client.Check(prepare(b.request(n)), &healthpb.HealthCheckRequest{}))
		expect(reply.GetStatus() == healthpb.HealthCheckResponse_SERVING, "the server is %v", reply.GetStatus())
	})
}

// idleStream carries no messages.
type idleStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s idleStream) Context() context.Context { return s.ctx }
