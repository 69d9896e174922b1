package order

import (
	"context"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/examples/shop/catalog"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/internal/testserver"
)

const buyer = "ann"

func TestMain(m *testing.M) {
	slog.SetDefault(slog.New(slog.DiscardHandler))
	testserver.Main(m)
}

type anyProduct struct{}

func (anyProduct) Offer(context.Context, string) (catalog.Offer, error) { return catalog.Offer{}, nil }

type deadQueue struct{}

func (deadQueue) Schedule(context.Context, delayqueue.Message) (string, error) {
	return "", purlin.ErrUnavailable
}

// consumeHook calls then with the outcome of each Consume, and returns its error.
type consumeHook struct {
	idempotency.TokenStore
	then func(error) error
}

func (h consumeHook) Consume(ctx context.Context, scope, token string) error {
	return h.then(h.TokenStore.Consume(ctx, scope, token))
}

type fixture struct {
	*Service
	t     *testing.T
	redis *testserver.Redis
}

// newFixture's queue is always down, so every test also shows that orders do not need it.
func newFixture(t *testing.T, payWithin time.Duration) fixture {
	t.Helper()
	db, err := database.Open(t.Context(), filepath.Join(t.TempDir(), "shop.db"))
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	_, err = db.ExecContext(t.Context(), `INSERT INTO users VALUES (?, '+12025550143', 'Ann')`, buyer)
	require.NoError(t, err)
	redis := testserver.Embedded(t)
	tokens, err := idempotency.NewTokens(redis.Client(), "test", idempotency.TokenConfig{})
	require.NoError(t, err)
	t.Cleanup(func() { tokens.Close() })

	f := fixture{New(Config{DB: db, Catalog: anyProduct{}, Tokens: tokens, Unpaid: deadQueue{}, PayWithin: payWithin}), t, redis}
	t.Cleanup(f.audit)
	return f
}

func (f fixture) audit() {
	var wrong int
	require.NoError(f.t, f.cfg.DB.QueryRowContext(context.Background(), `
		SELECT COUNT(*) FROM products p WHERE starting_stock <> stock +
		(SELECT COALESCE(SUM(quantity), 0) FROM orders WHERE product_id = p.id AND status <> 'cancelled')`).Scan(&wrong))
	assert.Zero(f.t, wrong, "stock plus live orders must equal the starting stock")
}

func (f fixture) request(product string, quantity int) request {
	token, err := f.newToken(f.t.Context(), buyer)
	require.NoError(f.t, err)
	return request{token, product, quantity}
}

func (f fixture) buy() Order {
	o, err := f.place(f.t.Context(), buyer, f.request("chocolate", 2))
	require.NoError(f.t, err)
	return o
}

func (f fixture) status(o Order) Status {
	o, err := f.byID(f.t.Context(), buyer, o.ID)
	assert.NoError(f.t, err)
	return o.Status
}

func message(version int, o Order) delayqueue.Delivery {
	return delayqueue.Delivery{Body: fmt.Appendf(nil, `{"version":%d,"order_id":%q}`, version, o.ID)}
}

func TestACrowdBuysNoMoreThanTheStock(t *testing.T) {
	f := newFixture(t, time.Hour)
	var group sync.WaitGroup
	for range 20 {
		req := f.request("cactus", 1)
		group.Go(func() {
			if _, err := f.place(t.Context(), buyer, req); err != nil {
				assert.ErrorIs(t, err, errSoldOut)
			}
		})
	}
	group.Wait()
	orders, err := f.list(t.Context(), buyer)
	require.NoError(t, err)
	assert.Len(t, orders, 3)
}

func TestPayingAndCancellingNeverBothWin(t *testing.T) {
	f := newFixture(t, time.Hour)
	random := rand.New(rand.NewPCG(1, 2))
	for range 40 {
		o := f.buy()
		var payErr error
		cancel := func() { assert.NoError(t, f.cancel(t.Context(), o.ID, "test")) }
		racers := []func(){cancel, cancel, func() { _, payErr = f.pay(t.Context(), buyer, o.ID) }}
		var group sync.WaitGroup
		for _, i := range random.Perm(len(racers)) {
			group.Go(racers[i])
		}
		group.Wait()
		if payErr == nil {
			assert.Equal(t, Paid, f.status(o))
		} else {
			assert.ErrorIs(t, payErr, errTooLate)
			assert.Equal(t, Cancelled, f.status(o))
		}
		f.audit()
	}
}

func TestPayingAfterTheDeadlineFailsEvenBeforeTheCancel(t *testing.T) {
	f := newFixture(t, -time.Second)
	o := f.buy()
	_, err := f.pay(t.Context(), buyer, o.ID)
	assert.ErrorIs(t, err, errTooLate)
	assert.Equal(t, Unpaid, f.status(o))
}

func TestATokenMakesOneOrderWhateverRedisForgets(t *testing.T) {
	f := newFixture(t, time.Hour)
	req := f.request("chocolate", 1)
	first, err := f.place(t.Context(), buyer, req)
	require.NoError(t, err)
	repeat := func() {
		again, err := f.place(t.Context(), buyer, req)
		assert.ErrorIs(t, err, errRepeated)
		assert.Equal(t, first, again)
	}

	f.redis.Flush()
	repeat()
	f.cfg.Tokens = consumeHook{f.cfg.Tokens, func(error) error { return nil }} // as after a failover
	repeat()
}

func TestASubmitThatTheBrowserDropsStillOrders(t *testing.T) {
	f := newFixture(t, time.Hour)
	ctx, drop := context.WithCancel(t.Context())
	defer drop()
	f.cfg.Tokens = consumeHook{f.cfg.Tokens, func(err error) error { drop(); return err }}
	o, err := f.place(ctx, buyer, f.request("chocolate", 1))
	require.NoError(t, err)
	assert.Equal(t, Unpaid, f.status(o))
}

func TestARefusedOrderSentAgainGetsTheSameReason(t *testing.T) {
	t.Parallel()
	f := newFixture(t, time.Hour)
	req := f.request("cactus", 4)
	for range 2 {
		_, err := f.place(t.Context(), buyer, req)
		assert.ErrorIs(t, err, errSoldOut)
	}
}

func TestAnOrderThatFailedAfterItsTokenWasUsedCanBeSentAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, time.Hour)
	req, tokens := f.request("chocolate", 1), f.cfg.Tokens
	f.cfg.Tokens = consumeHook{tokens, func(error) error { return purlin.ErrUnavailable }} // no reply came back
	_, err := f.place(t.Context(), buyer, req)
	require.ErrorIs(t, err, purlin.ErrUnavailable)

	f.cfg.Tokens = tokens
	var group sync.WaitGroup
	for range 20 {
		group.Go(func() {
			if _, err := f.place(t.Context(), buyer, req); err != nil {
				assert.ErrorIs(t, err, errRepeated)
			}
		})
	}
	group.Wait()
	orders, err := f.list(t.Context(), buyer)
	require.NoError(t, err)
	assert.Len(t, orders, 1)
}

func TestTheSweepCancelsWhatWasNeverScheduled(t *testing.T) {
	t.Parallel()
	f := newFixture(t, time.Hour)
	notDue := f.buy()
	f.cfg.PayWithin = -sweepGrace
	overdue := f.buy()

	ctx, stop := context.WithCancel(t.Context())
	var group sync.WaitGroup
	for range 2 {
		group.Go(func() { assert.NoError(t, f.RunSweep(ctx)) })
	}
	assert.Eventually(t, func() bool { return f.status(overdue) == Cancelled }, time.Minute, 50*time.Millisecond)
	stop()
	group.Wait()
	assert.Equal(t, Unpaid, f.status(notDue))
}

func TestAMessageCancelsOnlyWhatIsDueAndUnderstood(t *testing.T) {
	f := newFixture(t, time.Hour)
	early := f.buy()
	assert.Error(t, f.HandleDeadline(t.Context(), message(1, early)))
	assert.Equal(t, Unpaid, f.status(early))

	f.cfg.PayWithin = 0
	due := f.buy()
	assert.ErrorContains(t, f.HandleDeadline(t.Context(), message(2, due)), "version 2")
	assert.Error(t, f.HandleDeadline(t.Context(), delayqueue.Delivery{Body: []byte("{")}))
	assert.Equal(t, Unpaid, f.status(due))
	for range 2 {
		assert.NoError(t, f.HandleDeadline(t.Context(), message(1, due)))
	}
	assert.Equal(t, Cancelled, f.status(due))
}
