package redisx_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin/internal/redisx"
	"github.com/purlin/purlin/internal/test/testserver"
)

func (s *store) setBy(script *redisx.Script, value string) {
	s.t.Helper()
	write := script.Call(nil).Batch(on(s.Key("key")), value)
	require.NoError(s.t, s.log.WriteAll(s.t.Context(), []redisx.Call{write}, []redisx.Change{{Key: "key", Data: value}}))
}

const setSource = `redis.call('HSET', KEYS[1], 'value', ARGV[2]) return now_us()`

func TestKnownChangeIsAppendedInItsWritesRoundTrip(t *testing.T) {
	rdb, sent := watched(clientOf(t, testserver.OwnRedis(t).Addr))
	writer, set := newStore(t, rdb, "test"), script(redisx.Idempotent, setSource)
	for range 3 { // these load the scripts, and find out what the server is
		writer.setBy(set, "old")
	}
	sent.awaitSilence(t)
	before := sent.roundTrips.Load()
	writer.setBy(set, "new")
	assert.EqualValues(t, 1, sent.roundTrips.Load()-before)
}

func TestAppendThatOvertakesItsWriteIsMadeAgain(t *testing.T) {
	server := testserver.OwnRedis(t)
	rdb, sent := watched(clientOf(t, server.Addr))
	writer, reader := newStore(t, rdb, "test"), newStore(t, clientOf(t, server.Addr), "test")
	for range 3 {
		writer.setBy(script(redisx.Idempotent, setSource), "old")
	}
	reader.keepReading()
	first := reader.warm("key", "old")

	// The server does not know this script, so the append runs and the write is resent.
	const unknown = setSource + " -- is new"
	copiedAgain := false
	sent.around.Store(new(func(cmds []redis.Cmder, send func() error) error {
		if slices.ContainsFunc(cmds, func(c redis.Cmder) bool {
			return c.Name() == "eval" && strings.Contains(fmt.Sprint(c.Args()[1]), unknown)
		}) {
			until(t, "the reader hears of the append", func() bool { return !reader.log.Current(first) })
			reader.warm("key", "old")
			copiedAgain = true
		}
		return send()
	}))
	writer.setBy(script(redisx.Idempotent, unknown), "new")
	require.True(t, copiedAgain)
	value, _ := reader.get("key")
	assert.Equal(t, "new", value)
}

// A proxy with several connections to one server can reorder a pipeline.
func TestAppendThatAProxyRunsFirstIsMadeAgain(t *testing.T) {
	server := testserver.OwnRedis(t)
	rdb, sent := watched(clientOf(t, server.Addr))
	writer, reader, set := newStore(t, rdb, "test"), newStore(t, clientOf(t, server.Addr), "test"), script(redisx.Idempotent, setSource)
	for range 3 {
		writer.setBy(set, "old")
	}
	reader.keepReading()
	first := reader.warm("key", "old")

	copiedAgain := false
	sent.around.Store(new(func(cmds []redis.Cmder, send func() error) error {
		write := slices.IndexFunc(cmds, func(c redis.Cmder) bool { return hasArgument([]redis.Cmder{c}, "new") })
		if write < 0 {
			return send()
		}
		for _, cmd := range slices.Delete(slices.Clone(cmds), write, write+1) {
			_ = server.Admin.Process(t.Context(), cmd) // leaves its result in cmd
		}
		until(t, "the reader hears of the append", func() bool { return !reader.log.Current(first) })
		reader.warm("key", "old")
		copiedAgain = true
		return server.Admin.Process(t.Context(), cmds[write])
	}))
	writer.setBy(set, "new")
	require.True(t, copiedAgain)
	value, _ := reader.get("key")
	assert.Equal(t, "new", value)
}
