package memredis_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/purlin/purlin/memredis"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func start(t *testing.T) *memredis.Server {
	t.Helper()
	s, err := memredis.Start()
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, s.Close()) })
	return s
}

func TestKeysExpireInRealTime(t *testing.T) {
	rdb := start(t).Client()
	require.NoError(t, rdb.Set(t.Context(), "short", 1, 50*time.Millisecond).Err())
	require.NoError(t, rdb.Set(t.Context(), "long", 1, time.Hour).Err())
	require.Eventually(t, func() bool { return rdb.Exists(t.Context(), "short").Val() == 0 }, 5*time.Second, 5*time.Millisecond)
	assert.EqualValues(t, 1, rdb.Exists(t.Context(), "long").Val())
}

func TestClockRunsOnAfterAdvanceInScriptsToo(t *testing.T) {
	s := start(t)
	rdb := s.Client()
	s.Advance(24 * time.Hour)
	s.Advance(-time.Hour)
	for range 3 {
		before := time.Now().Add(24 * time.Hour).UnixMicro()
		got, err := rdb.Eval(t.Context(), `local t = redis.call('TIME') return t[1] * 1000000 + t[2]`, nil).Int64()
		require.NoError(t, err)
		assert.GreaterOrEqual(t, got, before)
		assert.LessOrEqual(t, got, time.Now().Add(24*time.Hour).UnixMicro())
	}
	require.NoError(t, rdb.Set(t.Context(), "k", 1, 0).Err())
	require.NoError(t, rdb.PExpireAt(t.Context(), "k", time.Now().Add(25*time.Hour)).Err())
	assert.InDelta(t, 3600, rdb.TTL(t.Context(), "k").Val().Seconds(), 10)
}

func TestOnlyLoopbackClientsWithThePasswordGetIn(t *testing.T) {
	s := start(t)
	options, err := redis.ParseURL(s.URL())
	require.NoError(t, err)
	assert.True(t, strings.HasPrefix(options.Addr, "127.0.0.1:"))
	assert.NotContains(t, start(t).URL(), options.Password)

	stranger := redis.NewClient(&redis.Options{Addr: options.Addr})
	defer stranger.Close()
	assert.ErrorContains(t, stranger.Get(t.Context(), "k").Err(), "NOAUTH")
}

func TestCloseClosesClientsAndCanBeRepeated(t *testing.T) {
	s := start(t)
	rdb := s.Client()
	require.NoError(t, s.Close())
	assert.ErrorIs(t, rdb.Ping(t.Context()).Err(), redis.ErrClosed)
}

func Example() {
	server, err := memredis.Start()
	if err != nil {
		panic(err)
	}
	defer server.Close()
	rdb, ctx := server.Client(), context.Background()

	rdb.Set(ctx, "greeting", "hello", time.Hour)
	fmt.Println(rdb.Exists(ctx, "greeting").Val())
	server.Advance(time.Hour)
	fmt.Println(rdb.Exists(ctx, "greeting").Val())
	// Output:
	// 1
	// 0
}
