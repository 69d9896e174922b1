package database

import (
	"context"
	"database/sql/driver"
	"embed"
	"fmt"
	"io/fs"
	"regexp"
	"strings"

	"github.com/purlin/purlin/outbox"
)

// The schema's version is how many of these have run, in the order of their
// names. Change it by adding a file, never by editing one. One file serves every
// database:
//
//   - End each statement with ";" at the end of a line.
//   - Use $KEY for an id or other text of up to 255 bytes that is indexed or
//     compared, and $TEXT for prose. Both keep case, accents and emoji.
//     $BLOB holds up to 16 MB of bytes.
//   - Write FOREIGN KEY apart from its column, or MySQL ignores it.
//   - Keep rows and tables in different files: MySQL commits at each CREATE or ALTER.
//
//go:embed migrations/*.sql
var migrations embed.FS

var statementEnd = regexp.MustCompile(`;\r?\n`)

// dialects says what $KEY, $TEXT and $BLOB stand for, and how a migration shuts
// others out until its connection closes.
var dialects = map[outbox.Dialect]struct{ key, text, blob, lock string }{
	outbox.SQLite:   {`TEXT`, `TEXT`, `BLOB`, `SELECT 1`}, // its BEGIN does that
	outbox.Postgres: {`TEXT COLLATE "C"`, `TEXT COLLATE "C"`, `BYTEA`, `SELECT 1 FROM pg_advisory_lock(hashtext('shop migration'))`},
	outbox.MySQL:    {`VARBINARY(255)`, `TEXT CHARACTER SET utf8mb4 COLLATE utf8mb4_bin`, `MEDIUMBLOB`, `SELECT 1 FROM DUAL WHERE GET_LOCK(DATABASE(), 3600)`},
}

// Migrate brings the schema up to date. Several processes may do so at once.
func (db *DB) Migrate(ctx context.Context) error { return db.migrate(ctx, migrations) }

func (db *DB) migrate(ctx context.Context, files fs.FS) error {
	conn, err := db.Pool.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Raw(func(any) error { return driver.ErrBadConn }) //nolint:errcheck // this keeps it out of the pool, and so unlocks
	if err := conn.QueryRowContext(ctx, dialects[db.Dialect].lock).Scan(new(int)); err != nil {
		return fmt.Errorf("waiting for another instance's migration: %w", err)
	}
	if db.Dialect == outbox.MySQL { // so that a new transaction follows each CREATE
		if _, err := conn.ExecContext(ctx, `SET autocommit = 0`); err != nil {
			return err
		}
	}
	tx, err := conn.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // it does nothing after a commit
	if err := (Session{db.Dialect, tx}).runNew(ctx, files); err != nil {
		return err
	}
	return tx.Commit()
}

func (s Session) runNew(ctx context.Context, files fs.FS) error {
	names, err := fs.Glob(files, "migrations/*.sql")
	if err != nil {
		return err
	}
	if _, err := s.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS schema_versions (version INTEGER PRIMARY KEY)`); err != nil {
		return err
	}
	var version int
	if err := s.QueryRowContext(ctx, `SELECT COALESCE(MAX(version), 0) FROM schema_versions`).Scan(&version); err != nil {
		return err
	}
	if version > len(names) {
		return fmt.Errorf("a newer shop wrote this database: its schema is version %d, and this shop knows %d", version, len(names))
	}
	dialect := dialects[s.Dialect]
	types := strings.NewReplacer("$KEY", dialect.key, "$TEXT", dialect.text, "$BLOB", dialect.blob)
	for i, name := range names[version:] {
		script, err := fs.ReadFile(files, name)
		if err != nil {
			return err
		}
		for _, statement := range statementEnd.Split(strings.TrimSpace(types.Replace(string(script))), -1) {
			// On MySQL, a migration that was cut short has left what it made.
			if _, err := s.on.ExecContext(ctx, statement); err != nil && !alreadyMade(err) {
				return fmt.Errorf("%s: %w", name, err)
			}
		}
		if _, err := s.ExecContext(ctx, `INSERT INTO schema_versions VALUES (?)`, version+i+1); err != nil {
			return err
		}
	}
	return nil
}
