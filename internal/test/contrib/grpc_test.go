package contrib_test

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials/insecure"
	health "google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/peer"
	"google.golang.org/grpc/status"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/cache"
	"github.com/purlin/purlin/contrib/purlingrpc"
	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/resilience"
)

// greeter borrows the health service, which has a call of each kind, and answers
// with a header that names the user.
type greeter struct {
	health.UnimplementedHealthServer
}

func (greeter) Check(ctx context.Context, _ *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	return &health.HealthCheckResponse{}, grpc.SetHeader(ctx, greeting(ctx))
}

func (greeter) Watch(_ *health.HealthCheckRequest, stream health.Health_WatchServer) error {
	if err := stream.SetHeader(greeting(stream.Context())); err != nil {
		return err
	}
	return stream.Send(&health.HealthCheckResponse{})
}

func greeting(ctx context.Context) metadata.MD {
	if claims, ok := jwtauth.FromContext(ctx); ok {
		return metadata.Pairs("user", claims.Subject)
	}
	return metadata.Pairs("user", "anonymous")
}

// rpc makes one call on a new connection, and returns whom the handler took the caller for.
type rpc func(bearer string) (user string, err error)

func eachKind(t *testing.T, checks func(*blocks) []purlingrpc.Check, test func(*testing.T, *blocks, rpc)) {
	t.Helper()
	for _, kind := range []string{"unary", "stream"} {
		t.Run(kind, func(t *testing.T) {
			b := startBlocks(t, nil)
			var options []grpc.ServerOption
			for _, check := range checks(b) {
				options = append(options, grpc.ChainUnaryInterceptor(check.Unary), grpc.ChainStreamInterceptor(check.Stream))
			}
			server, listener := grpc.NewServer(options...), must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0"))
			health.RegisterHealthServer(server, greeter{})
			var serving sync.WaitGroup
			serving.Go(func() { assert.NoError(t, server.Serve(listener)) })
			defer serving.Wait()
			defer server.Stop()

			test(t, b, func(bearer string) (string, error) {
				conn := must(grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials())))
				defer conn.Close()
				return call(metadata.AppendToOutgoingContext(t.Context(), "authorization", bearer), health.NewHealthClient(conn), kind)
			})
		})
	}
}

func call(ctx context.Context, client health.HealthClient, kind string) (user string, err error) {
	var header metadata.MD
	if kind == "unary" {
		_, err = client.Check(ctx, &health.HealthCheckRequest{}, grpc.Header(&header))
	} else {
		stream := must(client.Watch(ctx, &health.HealthCheckRequest{}))
		_, err = stream.Recv()
		header, _ = stream.Header()
	}
	if err != nil {
		return "", err
	}
	return header.Get("user")[0], nil
}

func TestStreamHandlerMayReturnABlocksError(t *testing.T) {
	err := purlingrpc.StreamErrors(nil, nil, nil, func(any, grpc.ServerStream) error { return cache.ErrNotFound })
	assert.Equal(t, codes.NotFound, status.Code(err))
}

// openStream takes and gives any message.
type openStream struct {
	grpc.ServerStream
	ctx context.Context
}

func (s openStream) Context() context.Context { return s.ctx }
func (openStream) SendMsg(any) error          { return nil }
func (openStream) RecvMsg(any) error          { return nil }

func TestStreamCarriesNothingAfterALogout(t *testing.T) {
	b := startBlocks(t, nil)
	ctx := metadata.NewIncomingContext(t.Context(), metadata.Pairs("authorization", b.bearer(t, "1")))
	err := purlingrpc.SignedIn(b.auth).Stream(nil, openStream{ctx: ctx}, nil, func(_ any, stream grpc.ServerStream) error {
		require.NoError(t, stream.SendMsg(nil))
		require.NoError(t, stream.RecvMsg(nil))
		require.NoError(t, b.auth.LogoutAll(ctx, "1"))
		assert.Equal(t, codes.Unauthenticated, status.Code(stream.RecvMsg(nil)))
		return stream.SendMsg(nil)
	})
	assert.Equal(t, codes.Unauthenticated, status.Code(err))
}

func TestRedisHoldsNoReplyInTheClear(t *testing.T) {
	b := startBlocks(t, nil)
	client, _ := serveCounter(t, b)
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", b.bearer(t, "1"))
	must(client.Check(purlingrpc.WithKey(ctx, "key"), &health.HealthCheckRequest{}))
	rdb := b.redis.Client()
	keys := must(rdb.Keys(t.Context(), "*:request").Result())
	require.Len(t, keys, 1)
	assert.NotContains(t, must(rdb.HGet(t.Context(), keys[0], "value").Result()), "HealthCheckResponse")
}

func TestInterceptorsKnowAndLimitEachUser(t *testing.T) {
	checks := func(b *blocks) []purlingrpc.Check {
		return []purlingrpc.Check{purlingrpc.SignedIn(b.auth), purlingrpc.Limited(b.limiter)}
	}
	eachKind(t, checks, func(t *testing.T, b *blocks, call rpc) {
		refusal := func(bearer string) *status.Status {
			_, err := call(bearer)
			return status.Convert(err)
		}
		one, two := b.bearer(t, "1"), b.bearer(t, "2")
		assert.Equal(t, codes.Unauthenticated, refusal("").Code())
		assert.Equal(t, codes.Unauthenticated, refusal("Bearer made-up").Code())
		for range limit {
			assert.Equal(t, "1", must(call(one)))
		}
		over := refusal(one)
		require.Equal(t, codes.ResourceExhausted, over.Code())
		assert.InDelta(t, time.Hour, over.Details()[0].(*errdetails.RetryInfo).GetRetryDelay().AsDuration(), float64(time.Minute))
		assert.Equal(t, "2", must(call("bearer"+two[len("Bearer"):])))

		require.NoError(t, b.auth.LogoutAll(t.Context(), "2"))
		assert.Equal(t, "The token is revoked.", refusal(two).Message())
		unseen := b.bearer(t, "3") // a known token is verified from memory until the read lease ends
		require.NoError(t, b.redis.Close())
		assert.Equal(t, codes.Unavailable, refusal(unseen).Code(), "an outage signs nobody out")
	})
}

func TestAnonymousCallersAreLimitedByAddressWhateverTheirPort(t *testing.T) {
	checks := func(b *blocks) []purlingrpc.Check { return []purlingrpc.Check{purlingrpc.Limited(b.limiter)} }
	eachKind(t, checks, func(t *testing.T, b *blocks, call rpc) {
		for range limit {
			assert.Equal(t, "anonymous", must(call("")))
		}
		_, err := call("")
		assert.Equal(t, codes.ResourceExhausted, status.Code(err))
		assert.Zero(t, must(b.limiter.Peek(t.Context(), "127.0.0.1")).Remaining)
	})
}

func TestForwardedAddressCountsOnlyFromATrustedProxy(t *testing.T) {
	b := startBlocks(t, nil)
	check := purlingrpc.Limited(b.limiter, netip.MustParsePrefix("10.0.0.0/8"))
	for from, key := range map[string]string{"10.0.0.1:443": "192.0.2.7", "198.51.100.1:443": "198.51.100.1"} {
		ctx := peer.NewContext(t.Context(), &peer.Peer{Addr: net.TCPAddrFromAddrPort(netip.MustParseAddrPort(from))})
		must(check(metadata.NewIncomingContext(ctx, metadata.Pairs("x-forwarded-for", "203.0.113.9, 192.0.2.7"))))
		assert.Equal(t, limit-1, must(b.limiter.Peek(t.Context(), key)).Remaining, from)
	}
}

// counter fails as the request's service says, and counts its calls.
type counter struct {
	health.UnimplementedHealthServer
	calls *atomic.Int32
}

func (c counter) Check(_ context.Context, req *health.HealthCheckRequest) (*health.HealthCheckResponse, error) {
	reply := &health.HealthCheckResponse{Status: health.HealthCheckResponse_ServingStatus(c.calls.Add(1))}
	return reply, map[string]error{
		"missing": cache.ErrNotFound, "secret": errors.New("the password is hunter2"), "down": purlin.ErrUnavailable,
		"harmless": purlingrpc.NothingDone(purlin.ErrUnavailable),
	}[req.GetService()]
}

func serveCounter(t *testing.T, b *blocks, options ...grpc.DialOption) (health.HealthClient, *atomic.Int32) {
	t.Helper()
	server := grpc.NewServer(grpc.ChainUnaryInterceptor(purlingrpc.Errors, purlingrpc.SignedIn(b.auth).Unary, purlingrpc.Idempotent(b.requests, nil)))
	listener, calls := must(new(net.ListenConfig).Listen(t.Context(), "tcp", "127.0.0.1:0")), new(atomic.Int32)
	health.RegisterHealthServer(server, counter{calls: calls})
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(server.Stop)
	conn := must(grpc.NewClient(listener.Addr().String(), append(options, grpc.WithTransportCredentials(insecure.NewCredentials()))...))
	t.Cleanup(func() { assert.NoError(t, conn.Close()) })
	return health.NewHealthClient(conn), calls
}

func TestARetryWithItsKeyGetsTheFirstReplyOrStatus(t *testing.T) {
	b := startBlocks(t, nil)
	client, calls := serveCounter(t, b)
	check := func(user, key, service string) (int32, error) {
		ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", b.bearer(t, user))
		reply, err := client.Check(purlingrpc.WithKey(ctx, key), &health.HealthCheckRequest{Service: service})
		return int32(reply.GetStatus()), err
	}
	assert.Equal(t, []int32{1, 1, 2}, []int32{must(check("1", "key", "")), must(check("1", "key", "")), must(check("2", "key", ""))})
	_, err := check("1", "key", "another")
	assert.Equal(t, codes.InvalidArgument, status.Code(err))
	for service, want := range map[string]codes.Code{"missing": codes.NotFound, "secret": codes.Internal, "down": codes.Unavailable, "harmless": codes.Unavailable} {
		calls.Store(0)
		for range 2 {
			_, err := check("1", service, service)
			assert.Equal(t, want, status.Code(err))
			assert.NotContains(t, err.Error(), "hunter2")
		}
		assert.Equal(t, service == "harmless", calls.Load() == 2, service)
	}
}

func TestOnlyAServersFaultsOpenItsBreaker(t *testing.T) {
	b := startBlocks(t, nil)
	client, calls := serveCounter(t, b, grpc.WithUnaryInterceptor(purlingrpc.Guarded(must(resilience.New("health", resilience.Config{})))))
	ctx := metadata.AppendToOutgoingContext(t.Context(), "authorization", b.bearer(t, "1"))
	for _, service := range []string{"missing", "down"} {
		calls.Store(0)
		for range 200 {
			_, err := client.Check(ctx, &health.HealthCheckRequest{Service: service})
			assert.Equal(t, map[string]codes.Code{"missing": codes.NotFound, "down": codes.Unavailable}[service], status.Code(err))
		}
		assert.Equal(t, service == "missing", calls.Load() == 200)
	}
}
