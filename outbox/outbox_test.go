package outbox

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/delayqueue"
)

// The tests that need a database are in drivertest, a module of its own.
func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

var _ Writer = (*Outbox)(nil)

func TestNewRefusesBadArguments(t *testing.T) {
	db := new(sql.DB)
	for _, name := range []string{"", "Shop", "1a", "a-b", "a;b", "a\n", "é", strings.Repeat("a", 41)} {
		_, err := New(db, SQLite, name, Config{})
		assert.ErrorIs(t, err, ErrInvalid, name)
		_, err = Schema(SQLite, name)
		assert.ErrorIs(t, err, ErrInvalid, name)
	}
	for _, cfg := range []Config{{Workers: -1}, {Workers: 501}, {Poll: -1}, {Timeout: -1}, {Timeout: 2 * time.Hour}, {Remember: -1}} {
		_, err := New(db, SQLite, "shop", cfg)
		assert.ErrorIs(t, err, ErrInvalid)
	}
	_, err := New(nil, SQLite, "shop", Config{})
	assert.ErrorIs(t, err, ErrInvalid)
	_, err = New(db, "oracle", "shop", Config{})
	assert.ErrorIs(t, err, ErrInvalid)
}

func TestBadInputNeverReachesTheTransaction(t *testing.T) {
	o, err := New(new(sql.DB), Postgres, "shop", Config{})
	require.NoError(t, err)
	tx := execFunc(func(context.Context, string, ...any) (int64, error) {
		t.Error("a statement was run")
		return 0, nil
	})
	long := strings.Repeat("x", 1025)
	for _, m := range []delayqueue.Message{
		{ID: long},
		{Body: make([]byte, delayqueue.MaxBody+1)},
		{Headers: map[string]string{"a": strings.Repeat("x", delayqueue.MaxHeaders)}},
		{Delay: time.Second, At: time.Now()},
		{Delay: delayqueue.MaxDelay + 1},
		{At: time.Now().AddDate(101, 0, 0)},
	} {
		_, err := o.Add(t.Context(), tx, "q", m)
		assert.ErrorIs(t, err, ErrInvalid)
	}
	for _, queue := range []string{"", long[:129]} {
		_, err := o.Add(t.Context(), tx, queue, delayqueue.Message{})
		assert.ErrorIs(t, err, ErrInvalid)
	}
	for _, pair := range [][2]string{{"s", ""}, {"s", long}, {long, "id"}} {
		_, err := o.Once(t.Context(), tx, pair[0], pair[1])
		assert.ErrorIs(t, err, ErrInvalid)
	}
	for _, notTx := range []Tx{nil, SQL(nil), SQL(new(sql.DB)), SQL(new(sql.Conn)), SQL(preparedPool{})} {
		_, err := o.Add(t.Context(), notTx, "q", delayqueue.Message{})
		assert.ErrorIs(t, err, ErrInvalid)
		_, err = o.Once(t.Context(), notTx, "s", "id")
		assert.ErrorIs(t, err, ErrInvalid)
	}
	assert.ErrorIs(t, o.Run(t.Context(), map[string]delayqueue.Scheduler{"q": nil}), ErrInvalid)
}

// bareTx is a caller's wrapper that keeps Commit and Rollback to itself.
type bareTx struct{}

// These have the methods of GORM's ConnPool under PrepareStmt, outside a
// transaction and inside one.
type (
	preparedPool struct{ bareTx }
	preparedTx   struct{ preparedPool }
)

func (bareTx) ExecContext(context.Context, string, ...any) (sql.Result, error) {
	return driver.RowsAffected(1), nil
}
func (preparedPool) Ping() error   { return nil }
func (preparedTx) Rollback() error { return nil }

func TestAWrappedTransactionIsAccepted(t *testing.T) {
	o, err := New(new(sql.DB), Postgres, "shop", Config{})
	require.NoError(t, err)
	for _, tx := range []Tx{SQL(preparedTx{}), SQL(bareTx{})} {
		_, err := o.Add(t.Context(), tx, "q", delayqueue.Message{})
		assert.NoError(t, err)
	}
}

func TestALostConnectionIsUnavailableAndObserved(t *testing.T) {
	var events []string
	o, err := New(new(sql.DB), MySQL, "shop", Config{Observer: func(_ context.Context, e purlin.Event) {
		events = append(events, strings.Join([]string{e.Block, e.Name, e.Op, e.Outcome}, " "))
	}})
	require.NoError(t, err)
	tx := execFunc(func(context.Context, string, ...any) (int64, error) { return 1, driver.ErrBadConn })
	_, err = o.Add(t.Context(), tx, "q", delayqueue.Message{})
	assert.ErrorIs(t, err, purlin.ErrUnavailable)
	first, err := o.Once(t.Context(), tx, "s", "id")
	assert.ErrorIs(t, err, driver.ErrBadConn)
	assert.False(t, first)
	assert.Equal(t, []string{"outbox shop add error", "outbox shop once error"}, events)
}

func TestAMillisecondClockNeverShortensADelay(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	within := func(d time.Duration) time.Duration { return time.Duration(random.Int64N(int64(d))) }
	for range 10_000 {
		delay, added, waited := within(50*time.Millisecond), within(time.Hour), within(50*time.Millisecond)
		r := newRow(delayqueue.Message{Delay: delay})
		r.age = (added + waited).Milliseconds() - added.Milliseconds()
		m, err := r.message()
		require.NoError(t, err)
		require.GreaterOrEqual(t, waited+m.Delay, delay)
		require.LessOrEqual(t, m.Delay, max(delay-waited+2*time.Millisecond, 0))
	}
}
