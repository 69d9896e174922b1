package catalog

import (
	"context"
	"fmt"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/bloom"
	"github.com/purlin/purlin/cache"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/internal/testserver"
)

func TestMain(m *testing.M) { testserver.Main(m) }

func TestUnknownIDsStopAtTheFilterAlsoAfterRedisLosesIt(t *testing.T) {
	db, err := database.OpenFile(t.Context(), filepath.Join(t.TempDir(), "shop.db"))
	require.NoError(t, err)
	defer db.Close()
	require.NoError(t, db.Migrate(t.Context()))
	redis := testserver.Embedded(t)
	filter, err := bloom.New(redis.Client(), "test", bloom.Config{Capacity: 10_000})
	require.NoError(t, err)
	defer filter.Close()
	ids := NewIDs(db, filter)
	var loads atomic.Int64
	products, err := cache.New[Product](redis.Client(), "test", cache.Config{Filter: ids, Observer: func(_ context.Context, e purlin.Event) {
		if e.Op == "load" {
			loads.Add(1)
		}
	}})
	require.NoError(t, err)
	defer products.Close()
	s := New(Config{DB: db, Products: products})

	require.NoError(t, ids.Build(t.Context()))
	ctx, stop := context.WithCancel(t.Context())
	var group sync.WaitGroup
	group.Go(func() { assert.NoError(t, ids.Run(ctx)) })
	defer group.Wait()
	defer stop()

	for range 2 {
		loads.Store(0)
		for i := range 100 {
			_, err := s.Product(ctx, fmt.Sprint("unicorn-", i))
			assert.ErrorIs(t, err, errNoProduct)
		}
		assert.Zero(t, loads.Load())

		redis.Flush()
		kite, err := s.Product(ctx, "kite")
		require.NoError(t, err, "a lost filter hides nothing")
		assert.Equal(t, "Diamond kite", kite.Name)
		assert.EqualValues(t, 1, loads.Load())
		require.Eventually(t, func() bool {
			_, err := filter.Stats(ctx)
			return err == nil
		}, time.Minute, 10*time.Millisecond)
	}
}
