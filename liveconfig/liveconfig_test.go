package liveconfig_test

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/test/testserver"
	"github.com/purlin/purlin/liveconfig"
)

func TestMain(m *testing.M) { testserver.Main(m) }

type plan struct{ PerDay int }

type settings struct {
	Count   int
	Reviews bool `json:"reviews,omitempty"`
	Plans   map[string]plan
}

var (
	errNegative = errors.New("the count is negative")
	usual       = liveconfig.Config[settings]{
		Default: settings{Reviews: true, Plans: map[string]plan{"free": {100}, "trial": {5}}},
		Validate: func(s settings) error {
			if s.Count < 0 {
				return errNegative
			}
			return nil
		},
	}
)

func open[T any](t *testing.T, rdb redis.UniversalClient, cfg liveconfig.Config[T]) *liveconfig.Value[T] {
	t.Helper()
	cfg.Logger = slog.New(slog.DiscardHandler)
	v, err := liveconfig.New(rdb, "test", cfg)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, v.Close()) })
	return v
}

func get[T any](t *testing.T, v *liveconfig.Value[T]) T {
	t.Helper()
	value, err := v.Get(t.Context())
	assert.NoError(t, err)
	return value
}

func increment(s *settings) error {
	s.Count++
	return nil
}

func TestConcurrentUpdatesAllApplyAndNoGetIsStale(t *testing.T) {
	testserver.EachRedis(t, func(t *testing.T, r *testserver.Redis) {
		values := []*liveconfig.Value[settings]{open(t, r.Client(), usual), open(t, r.Client(), usual)}
		const writers, each = 4, 14
		var returned atomic.Int64
		testserver.Concurrently(writers+2, func(i int) {
			for n := 0; i < writers && n < each; n++ {
				assert.NoError(t, values[i%2].Update(t.Context(), increment))
				returned.Add(1)
			}
			for floor := 0; floor < writers*each; time.Sleep(200 * time.Microsecond) {
				floor = int(returned.Load())
				assert.GreaterOrEqual(t, get(t, values[i%2]).Count, floor)
			}
		})
		assert.Equal(t, writers*each, get(t, values[0]).Count)
		history, err := values[1].History(t.Context())
		require.NoError(t, err)
		assert.Len(t, history, 50)
	})
}

func TestLostRepliesAndLateRequestsUpdateOnce(t *testing.T) {
	testserver.EachRedis(t, func(t *testing.T, r *testserver.Redis) {
		rdb, proxy := r.Proxied()
		v, updates := open(t, rdb, usual), 0
		update := func() {
			require.NoError(t, v.Update(t.Context(), increment))
			updates++
		}
		update()
		for _, step := range []string{`"versions"`, ":dedup"} {
			proxy.LoseReply(t, step, update)
			proxy.HoldRequest(t, step, update)()
		}
		assert.Equal(t, updates, get(t, v).Count)
	})
}

func TestZerosAndDeletionsStayAndCallersGetCopies(t *testing.T) {
	v := open(t, testserver.Embedded(t).Client(), usual)
	get(t, v).Plans["free"] = plan{}
	require.NoError(t, v.Update(t.Context(), func(s *settings) error {
		s.Reviews = false
		delete(s.Plans, "trial")
		return nil
	}))
	assert.Equal(t, settings{Plans: map[string]plan{"free": {100}}}, get(t, v))
}

func TestVersionsOfATypeShareAValue(t *testing.T) {
	type newPlan struct{ PerDay, Burst int }
	type newer struct {
		Count int
		Theme string
		Plans map[string]newPlan
	}
	rdb, ctx := testserver.Embedded(t).Client(), t.Context()
	old, next := open(t, rdb, usual), open(t, rdb, liveconfig.Config[newer]{Default: newer{Theme: "light", Plans: map[string]newPlan{"free": {1, 10}}}})
	require.NoError(t, old.Update(ctx, increment))
	assert.Equal(t, newer{1, "light", map[string]newPlan{"free": {100, 10}, "trial": {5, 0}}}, get(t, next))
	require.NoError(t, next.Update(ctx, func(n *newer) error {
		n.Theme, n.Plans["trial"] = "dark", newPlan{5, 2}
		return nil
	}))
	require.NoError(t, old.Update(ctx, func(s *settings) error {
		s.Plans["trial"] = plan{6}
		return nil
	}))
	assert.Equal(t, newer{1, "dark", map[string]newPlan{"free": {100, 10}, "trial": {6, 2}}}, get(t, next))

	require.NoError(t, next.Update(ctx, func(n *newer) error {
		n.Count = -1
		return nil
	}))
	assert.Equal(t, 1, get(t, old).Count, "it keeps the last value that it accepts")
	assert.Equal(t, 1, get(t, open(t, rdb, usual)).Count, "and so does one that starts now")
}

func TestARefusedValueLeavesTheLastGoodOneEvenIfItWasNeverRead(t *testing.T) {
	r, ctx := testserver.Embedded(t), t.Context()
	idle, lenient := open(t, r.Client(), usual), open(t, r.Client(), liveconfig.Config[settings]{})
	set := func(v *liveconfig.Value[settings], counts ...int) {
		for _, count := range counts {
			require.NoError(t, v.Update(ctx, func(s *settings) error {
				s.Count = count
				return nil
			}))
		}
	}
	set(idle, 1)
	set(lenient, 2, -1)
	assert.Equal(t, 2, get(t, idle).Count)

	require.NoError(t, lenient.Close())
	r.Flush()
	set(open(t, r.Client(), liveconfig.Config[settings]{}), -1)
	assert.Equal(t, 2, get(t, idle).Count, "a history that begins anew does not bring the default back")
}

type tier int

func (t tier) MarshalText() ([]byte, error) { return []byte{'a' + byte(t)}, nil }

func (t *tier) UnmarshalText(text []byte) error {
	*t = tier(text[0] - 'a')
	return nil
}

func TestFieldsTakeTheirDefaultsUnderAnyKindOfMapKey(t *testing.T) {
	t.Run("int", func(t *testing.T) { testDefaultsUnder(t, -1) })
	t.Run("uint", func(t *testing.T) { testDefaultsUnder(t, uint8(1)) })
	t.Run("text", func(t *testing.T) { testDefaultsUnder(t, tier(1)) })
}

func testDefaultsUnder[K comparable](t *testing.T, key K) {
	t.Helper()
	type newPlan struct {
		PerDay int
		Burst  int `json:",omitempty"`
	}
	rdb := testserver.Embedded(t).Client()
	old := open(t, rdb, liveconfig.Config[map[K]plan]{Default: map[K]plan{key: {100}}})
	next := open(t, rdb, liveconfig.Config[map[K]newPlan]{Default: map[K]newPlan{key: {1, 10}}})
	require.NoError(t, old.Revert(t.Context(), 0))
	assert.Equal(t, newPlan{100, 10}, get(t, next)[key])
	require.NoError(t, next.Update(t.Context(), func(plans *map[K]newPlan) error {
		(*plans)[key] = newPlan{100, 0}
		return nil
	}))
	assert.Equal(t, newPlan{100, 0}, get(t, next)[key])
}

func TestANewerFieldFollowsItsItemThroughAnyEditOfAList(t *testing.T) {
	type route struct {
		Path  string
		Limit int
	}
	type newRoute struct {
		Path  string
		Limit int
		Owner string
	}
	rdb, random := testserver.Embedded(t).Client(), rand.New(rand.NewPCG(1, 2))
	old, next := open(t, rdb, liveconfig.Config[[]route]{}), open(t, rdb, liveconfig.Config[[]newRoute]{})
	for range 20 {
		require.NoError(t, next.Update(t.Context(), func(routes *[]newRoute) error {
			*routes = []newRoute{{"a", 1, "a"}, {"b", 1, "b"}, {"c", 1, "c"}, {"d", 1, "d"}}
			return nil
		}))
		var edited []route
		for _, i := range random.Perm(4)[:1+random.IntN(4)] {
			edited = append(edited, route{"abcd"[i : i+1], 1 + random.IntN(2)})
		}
		if len(edited) != 3 { // with the same length, a new item is taken for an edit of the old one in its position
			edited = slices.Insert(edited, random.IntN(len(edited)), route{"", 1})
		}
		require.NoError(t, old.Update(t.Context(), func(routes *[]route) error {
			*routes = edited
			return nil
		}))
		for _, r := range get(t, next) {
			require.Equal(t, r.Path, r.Owner, "%v", edited)
		}
	}
}

func TestHistoryRevertAndEditing(t *testing.T) {
	v, ctx := open(t, testserver.Embedded(t).Client(), usual), liveconfig.By(t.Context(), "operator")
	err := v.SetJSON(ctx, 0, []byte(`{"Count": -1}`))
	assert.ErrorIs(t, err, errNegative)
	assert.ErrorIs(t, err, purlin.ErrInvalid)
	assert.ErrorContains(t, v.SetJSON(ctx, 0, []byte(`{"Cuont": 1}`)), "Cuont")
	require.NoError(t, v.SetJSON(ctx, 0, []byte(`{"Count": 7}`)))
	assert.ErrorIs(t, v.SetJSON(ctx, 0, []byte(`{}`)), liveconfig.ErrConflict)
	require.NoError(t, v.Update(t.Context(), increment))
	assert.ErrorIs(t, v.Revert(ctx, 3), liveconfig.ErrNotFound)
	require.NoError(t, v.Revert(ctx, 1))
	assert.Equal(t, 7, get(t, v).Count)

	history, err := v.History(ctx)
	require.NoError(t, err)
	require.Len(t, history, 3)
	for i, by := range []string{"operator", "", "operator"} {
		assert.Equal(t, liveconfig.Version{Number: int64(3 - i), At: history[i].At, By: by, JSON: history[i].JSON}, history[i])
		assert.WithinDuration(t, time.Now(), history[i].At, time.Minute)
	}
}

func TestOutageAndLossNeverGiveTheDefault(t *testing.T) {
	testserver.EachRedis(t, func(t *testing.T, r *testserver.Redis) {
		rdb, proxy := r.Proxied()
		require.NoError(t, open(t, r.Client(), usual).Update(t.Context(), increment))
		v := open(t, rdb, usual)
		get(t, v)
		proxy.Down()
		assert.Equal(t, 1, get(t, v).Count)
		_, err := open(t, rdb, usual).Get(t.Context())
		assert.ErrorIs(t, err, purlin.ErrUnavailable)
		r.Flush()
		proxy.Up()
		other := open(t, r.Client(), usual)
		require.Eventually(t, func() bool { return assert.Equal(t, 1, get(t, v).Count) && get(t, other).Count == 1 }, 10*time.Second, time.Millisecond)
		r.Flush()
		require.NoError(t, v.Update(t.Context(), increment))
		assert.Equal(t, 2, get(t, other).Count)
	})
}

func TestCallersWithShortDeadlinesGetTheLastValueFromAHungRedis(t *testing.T) {
	rdb, proxy := testserver.Embedded(t).Proxied()
	v := open(t, rdb, usual)
	require.NoError(t, v.Update(t.Context(), increment))
	proxy.Hang()
	defer proxy.Up()
	require.Eventually(t, func() bool {
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		current, err := v.Get(ctx)
		return err == nil && current.Count == 1
	}, 10*time.Second, time.Millisecond)
}

func TestWatchSeesAnotherProcesssChange(t *testing.T) {
	r := testserver.Embedded(t)
	v, seen := open(t, r.Client(), usual), make(chan int, 10)
	ctx, stop := context.WithCancel(t.Context())
	var watching sync.WaitGroup
	watching.Go(func() { assert.NoError(t, v.Watch(ctx, func(s settings) { seen <- s.Count })) })
	assert.Equal(t, 0, <-seen)
	require.NoError(t, open(t, r.Client(), usual).Update(ctx, increment))
	assert.Equal(t, 1, <-seen)
	stop()
	watching.Wait()
	assert.Empty(t, seen)
}
