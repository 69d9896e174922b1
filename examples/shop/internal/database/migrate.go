package database

import (
	"context"
	"database/sql"
	"embed"
	"fmt"
	"io/fs"
)

// The schema's version is how many of these have run, in the order of their
// names. Change it by adding a file, never by editing one.
//
//go:embed migrations/*.sql
var migrations embed.FS

func migrate(ctx context.Context, db *sql.DB, files fs.FS) error {
	names, err := fs.Glob(files, "migrations/*.sql")
	if err != nil {
		return err
	}
	return InTx(ctx, db, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `CREATE TABLE IF NOT EXISTS schema_versions (version INTEGER PRIMARY KEY)`); err != nil {
			return err
		}
		var version int
		if err := tx.QueryRowContext(ctx, `SELECT COALESCE(MAX(version), 0) FROM schema_versions`).Scan(&version); err != nil {
			return err
		}
		if version > len(names) {
			return fmt.Errorf("a newer shop wrote this database: its schema is version %d, and this shop knows %d", version, len(names))
		}
		for i, name := range names[version:] {
			script, err := fs.ReadFile(files, name)
			if err != nil {
				return err
			}
			if _, err := tx.ExecContext(ctx, string(script)); err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			if _, err := tx.ExecContext(ctx, `INSERT INTO schema_versions VALUES (?)`, version+i+1); err != nil {
				return err
			}
		}
		return nil
	})
}
