// Package audit keeps the log of who did what in the back office.
package audit

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"strings"
	"time"

	"github.com/purlin/purlin/examples/shop/internal/database"
)

// PageSize is how many entries [Read] returns.
const PageSize = 50

// Entry is one thing that was done.
type Entry struct {
	ID                string
	At                time.Time
	Who, What, Detail string
}

type whoKey struct{}

// As names who is acting. Without it, that is the shop itself.
func As(ctx context.Context, who string) context.Context {
	return context.WithValue(ctx, whoKey{}, who)
}

// Record writes an entry in the transaction of its change, so that there are both or neither.
func Record(ctx context.Context, tx database.Tx, what, detail string) error {
	return insert(ctx, tx.Session, newID(), what, detail)
}

// Around is Record for a change outside the database. The entry comes first, so that
// nothing is done unrecorded, and is marked if do fails.
func Around(ctx context.Context, db *database.DB, what, detail string, do func() error) error {
	id := newID()
	if err := insert(ctx, db.Session, id, what, detail); err != nil {
		return err
	}
	err := do()
	if err != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second) // do may have used up ctx
		defer cancel()
		_, _ = db.ExecContext(ctx, `UPDATE audit_log SET what = ? WHERE id = ?`, what+" (failed)", id) // do's error matters more
	}
	return err
}

func newID() string { return fmt.Sprintf("%016x%.8s", time.Now().UnixNano(), rand.Text()) }

func insert(ctx context.Context, db database.Session, id, what, detail string) error {
	who, _ := ctx.Value(whoKey{}).(string)
	detail = strings.ReplaceAll(strings.ToValidUTF8(fmt.Sprintf("%.1000s", detail), "\ufffd"), "\x00", "\ufffd")
	_, err := db.ExecContext(ctx, `INSERT INTO audit_log (id, done_at, who, what, detail) VALUES (?, ?, ?, ?, ?)`,
		id, time.Now().UnixMilli(), cmp.Or(who, "The shop"), what, detail)
	return err
}

// Read returns the entries before the one with an id, newest first. With "" it starts at the newest.
func Read(ctx context.Context, db *database.DB, before string) ([]Entry, error) {
	if before == "" || !database.Storable(before) {
		before = "z" // after every id
	}
	return database.Select(ctx, db, func(e *Entry) []any { return []any{&e.ID, database.Time(&e.At), &e.Who, &e.What, &e.Detail} },
		`SELECT id, done_at, who, what, detail FROM audit_log WHERE id < ? ORDER BY id DESC LIMIT ?`, before, PageSize)
}
