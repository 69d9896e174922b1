package redisx

import (
	"cmp"
	"context"
	"crypto/rand"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// JournalAge is how long a process remembers a change, so that it can replay it.
	JournalAge = 24 * time.Hour

	// LogLife is how long Redis keeps what replays depend on.
	LogLife = JournalAge + time.Hour
)

var (
	appendScript = NewScript(lua, Idempotent, "log", "append")
	renewScript  = NewScript(lua, Idempotent, "log", "renew")
	awaitScript  = NewScript(lua, Idempotent, "log", "await")
)

// LogConfig is what a block tells its [ChangeLog].
type LogConfig struct {
	// What names the block's changes in the plural, for the log and for Close's error.
	What string

	// Reads makes the renewals and replays, which readers wait for, and Writes makes the
	// calls of [ChangeLog.Write]. Default: the block's own Caller.
	Reads, Writes *Caller

	// Apply, if set, hears of each change, of any process, and how old the change is. It
	// is called under the ChangeLog's lock, and must not block. Changes come in no promised
	// order, some come twice, and those that this process's Replay makes do not come.
	Apply func(c Change, age time.Duration)

	// Replay makes the changes in Redis, and returns those to publish. It may be given a
	// change that Redis has, and must never undo a later write.
	Replay func(ctx context.Context, calls *Caller, changes []Change) ([]Change, error)

	// Transient, if set, picks the changes that need no replay after a rollback, so that
	// they do not push others out of the journal.
	Transient func(Change) bool

	// FailSafe is the Data of a change to all keys that is replayed in place of changes
	// which the process could not keep. Without one, the loss is only logged.
	FailSafe string
}

// ChangeLog keeps a block's local copies from being stale, and its revoking writes from
// being lost. The package's comment describes how.
type ChangeLog struct {
	cfg     LogConfig
	block   *Block
	key     []string
	appends Call   // has the keys and arguments that all appends share
	id      string // names this instance as a writer and as a reader

	lease     atomic.Int64  // is when the read lease ends, by the engine's clock
	wanted    atomic.Bool   // says that there has been a read since the last renewal
	clears    atomic.Uint32 // counts the times that all copies became wrong
	versions  atomic.Pointer[keyVersions]
	rollbacks atomic.Int64
	waiting   atomic.Int64 // counts the pending changes

	mu sync.Mutex
	reader
	journal journal
	pending pending
}

// position identifies an entry of a change log. Its time tells the entry from another
// that got its number after a rollback.
type position struct{ epoch, entry, at int64 }

// NewChangeLog returns the block's one change log, which costs nothing until it is used.
func (b *Block) NewChangeLog(cfg LogConfig) *ChangeLog {
	cfg.Reads, cfg.Writes = cmp.Or(cfg.Reads, &b.Caller), cmp.Or(cfg.Writes, &b.Caller).revoking()
	b.log = &ChangeLog{cfg: cfg, block: b, key: []string{b.SharedKey("log")}, id: rand.Text()[:12]}
	b.log.appends = b.log.call(appendScript, b.log.id)
	return b.log
}

func (l *ChangeLog) applyOwn(changes []Change) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.apply(changes, 0)
}

// apply makes the local copies follow changes. now is Redis's time, or 0 if the changes
// have just been made.
func (l *ChangeLog) apply(changes []Change, now int64) {
	for _, c := range changes {
		if l.invalidate(c.Key); l.cfg.Apply != nil {
			l.cfg.Apply(c, time.Duration(max(now-c.At, 0))*time.Microsecond)
		}
	}
}

func (l *ChangeLog) call(script *Script, args ...string) Call {
	return script.Call(l.key, append(logArgs(), args...)...)
}

// logArgs returns the arguments that log.lua takes.
func logArgs() []string {
	return append(make([]string, 0, 5), Int(MaxTerm.Microseconds()), Millis(LogLife))
}
