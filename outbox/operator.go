package outbox

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/internal/secret"
	"github.com/purlin/purlin/internal/sqlx"
)

// ErrNotFound means that the message has been sent or deleted.
var ErrNotFound = pkg.Refusal("there is no such message",
	http.StatusNotFound, "There is no such message.")

// A pause is a row of Once's table, dated so that it is never pruned.
const pausedForEver = `9000000000000000`

func pauseDigest(queue string) string { return secret.Hash("paused", "queue", queue) }

// Controller is what an operator does to an outbox. An [Outbox] is one.
type Controller interface {
	Backlog(ctx context.Context) ([]Backlog, error)
	Pause(ctx context.Context, queue string) error
	Resume(ctx context.Context, queue string) error
	Failing(ctx context.Context, offset, limit int) ([]Failing, error)
	Retry(ctx context.Context, ref string) error
	Delete(ctx context.Context, ref string) error
}

// Backlog describes the messages that have not been sent to one queue.
type Backlog struct {
	Queue             string
	Messages, Failing int
	Age               time.Duration // Age is the time since the oldest message was added.
	Paused            bool
}

// Failing is a message that has been tried more than once. An outbox has no dead letters: it
// tries such a message until an operator deletes it.
type Failing struct {
	Ref, Queue string
	Message    delayqueue.Message
	Attempts   int
	Age        time.Duration
}

// Backlog lists the queues that have messages waiting, and those that this process relays.
func (o *Outbox) Backlog(ctx context.Context) ([]Backlog, error) {
	s := o.store
	type row struct {
		Backlog
		ageMS int64
	}
	rows, err := sqlx.Read(ctx, s.DB, func(r *row) []any { return []any{&r.Queue, &r.Messages, &r.Failing, &r.ageMS} },
		`SELECT queue, COUNT(*), COUNT(CASE WHEN attempts > 1 THEN 1 END), `+s.Now+` - MIN(added_ms) FROM `+s.messages+` GROUP BY queue LIMIT ?`, sqlx.MaxBatch)
	if err != nil {
		return nil, s.Fault("reading the backlog", err)
	}
	all := make([]Backlog, len(rows))
	for i, r := range rows {
		all[i] = r.Backlog
		all[i].Age = time.Duration(r.ageMS) * time.Millisecond
	}
	for running := range o.relays.Range {
		if name := running.(*relay).name; !slices.ContainsFunc(all, func(b Backlog) bool { return b.Queue == name }) {
			all = append(all, Backlog{Queue: name})
		}
	}
	paused, err := sqlx.Read(ctx, s.DB, sqlx.One[string], `SELECT digest FROM `+string(s.once)+` WHERE added_ms = `+pausedForEver)
	for i := range all {
		all[i].Paused = slices.Contains(paused, pauseDigest(all[i].Queue))
	}
	slices.SortFunc(all, func(a, b Backlog) int { return strings.Compare(a.Queue, b.Queue) })
	return all, s.Fault("reading the backlog", err)
}

// Pause keeps every relay from claiming a queue's messages until Resume. Add still works.
func (o *Outbox) Pause(ctx context.Context, queue string) error {
	return o.control(ctx, "pause", checkQueue(queue), func(tx sqlx.Session) error {
		_, err := tx.InsertNew(ctx, tx, `INTO `+string(o.store.once)+` (digest, added_ms) VALUES (?, `+pausedForEver+`)`, pauseDigest(queue))
		return err
	})
}

// Resume undoes Pause.
func (o *Outbox) Resume(ctx context.Context, queue string) error {
	return o.control(ctx, "resume", checkQueue(queue), func(tx sqlx.Session) error {
		_, err := tx.Exec(ctx, `DELETE FROM `+string(o.store.once)+` WHERE digest = ?`, pauseDigest(queue))
		return err
	})
}

// Failing skips the oldest offset failing messages, and lists the next limit, which is from 1
// to [delayqueue.MaxPage].
func (o *Outbox) Failing(ctx context.Context, offset, limit int) ([]Failing, error) {
	if offset < 0 || limit < 1 || limit > delayqueue.MaxPage {
		return nil, pkg.Invalid("the offset must not be negative, and the limit must be from 1 to %d", delayqueue.MaxPage)
	}
	type queued struct {
		row
		queue string
	}
	s := o.store
	rows, err := sqlx.Read(ctx, s.DB, func(r *queued) []any { return append(scanRow(&r.row), &r.queue) },
		`SELECT ref, attempts, `+s.rowColumns()+`, queue FROM `+s.messages+` WHERE attempts > 1 ORDER BY added_ms, ref LIMIT ? OFFSET ?`, limit, offset)
	all := make([]Failing, len(rows))
	for i, r := range rows {
		m, _ := r.message() // damaged headers may be why it fails
		all[i] = Failing{r.ref, r.queue, m, r.attempts, time.Duration(r.age) * time.Millisecond}
	}
	return all, s.Fault("listing messages", err)
}

// Retry has a failing message tried now, rather than after its backoff.
func (o *Outbox) Retry(ctx context.Context, ref string) error {
	return o.changeMessage(ctx, "retry", ref, `UPDATE `+o.store.messages+` SET ready_ms = `+o.store.Now)
}

// Delete gives up on a message. An attempt that has begun may still send it.
func (o *Outbox) Delete(ctx context.Context, ref string) error {
	return o.changeMessage(ctx, "delete", ref, `DELETE FROM `+o.store.messages)
}

func (o *Outbox) changeMessage(ctx context.Context, name, ref, statement string) error {
	changed := int64(0)
	err := o.control(ctx, name, pkg.RequireID("ref", ref), func(tx sqlx.Session) (err error) {
		if !strings.ContainsFunc(ref, func(r rune) bool { return r < '0' || r > 'Z' }) { // PostgreSQL's text is not any bytes
			changed, err = tx.Exec(ctx, statement+` WHERE ref = ?`, ref)
		}
		return err
	})
	if err == nil && changed == 0 {
		return ErrNotFound
	}
	return err
}

func (o *Outbox) control(ctx context.Context, name string, refusal error, change func(sqlx.Session) error) error {
	if refusal != nil {
		return refusal
	}
	op := o.base.Begin(name)
	err := o.store.Fault(name, o.store.Write(ctx, change))
	op.End(ctx, "ok", err)
	return err
}
