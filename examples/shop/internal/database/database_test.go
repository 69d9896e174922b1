package database

import (
	"path/filepath"
	"sync"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestOpeningTogetherMigratesOnce(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.db")
	var group sync.WaitGroup
	for range 6 {
		group.Go(func() {
			db, err := Open(t.Context(), path)
			if !assert.NoError(t, err) {
				return
			}
			defer db.Close()
			var products int
			assert.NoError(t, db.QueryRowContext(t.Context(), `SELECT COUNT(*) FROM products`).Scan(&products))
			assert.Equal(t, 36, products)
		})
	}
	group.Wait()
}

func TestMigrationsRunInOrderOrNotAtAllAndNeverBackwards(t *testing.T) {
	path := filepath.Join(t.TempDir(), "shop.db")
	db, err := Open(t.Context(), path)
	require.NoError(t, err)
	defer db.Close()

	done, err := migrations.ReadDir("migrations")
	require.NoError(t, err)
	newer := fstest.MapFS{
		"migrations/9998.sql": {Data: []byte(`CREATE TABLE notes (body TEXT)`)},
		"migrations/9999.sql": {Data: []byte(`not SQL`)},
	}
	for _, file := range done {
		newer["migrations/"+file.Name()] = &fstest.MapFile{Data: []byte(`must not run again`)}
	}
	require.ErrorContains(t, migrate(t.Context(), db, newer), "9999.sql")

	// This would fail if the first try had left its table.
	newer["migrations/9999.sql"].Data = []byte(`INSERT INTO notes VALUES ('hello')`)
	require.NoError(t, migrate(t.Context(), db, newer))

	_, err = Open(t.Context(), path)
	assert.ErrorContains(t, err, "a newer shop wrote this database")
}
