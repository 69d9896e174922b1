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

func (s *store) setBy(script *redisx.Script, key, value string) {
	s.t.Helper()
	write := script.Call(nil).Batch(on(s.Key(key)), value)
	require.NoError(s.t, s.log.WriteAll(s.t.Context(), []redisx.Call{write}, []redisx.Change{{Key: key, Data: value}}))
}

const setSource = `return redis.call('HSET', KEYS[1], 'value', ARGV[2])`

func TestKnownChangeIsAppendedInItsWritesRoundTrip(t *testing.T) {
	rdb, sent := watched(clientOf(t, testserver.OwnRedis(t).Addr))
	writer, set := newStore(t, rdb, "test"), script(redisx.Idempotent, setSource)
	for range 3 { // these load the scripts, and find out what the server is
		writer.setBy(set, "key", "old")
	}
	sent.awaitSilence(t)
	before := sent.roundTrips.Load()
	writer.setBy(set, "key", "new")
	assert.EqualValues(t, 1, sent.roundTrips.Load()-before)
}

func TestAppendThatOvertakesItsWriteIsMadeAgain(t *testing.T) {
	server := testserver.OwnRedis(t)
	rdb, sent := watched(clientOf(t, server.Addr))
	writer, reader := newStore(t, rdb, "test"), newStore(t, clientOf(t, server.Addr), "test")
	for range 3 {
		writer.setBy(script(redisx.Idempotent, setSource), "key", "old")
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
	writer.setBy(script(redisx.Idempotent, unknown), "key", "new")
	require.True(t, copiedAgain)
	value, _ := reader.get("key")
	assert.Equal(t, "new", value)
}
