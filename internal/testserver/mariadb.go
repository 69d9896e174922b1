package testserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
)

// debianMariaDB is not on an ordinary user's PATH.
const debianMariaDB = "/usr/sbin/mariadbd"

var sharedMariaDB sqlServer

// MariaDB returns a new database in MariaDB: Debian's, the one on PATH, or the
// program that PURLIN_MARIADB_SERVER names, with mariadb-install-db in ../bin.
// It has the server's built-in character set and collation, which ignore case.
func MariaDB(t testing.TB) Database {
	t.Helper()
	usual := "mariadbd"
	if _, err := exec.LookPath(debianMariaDB); err == nil {
		usual = debianMariaDB
	}
	program, s := Program(t, "PURLIN_MARIADB_SERVER", usual), &sharedMariaDB
	s.start(t, "ready for connections", os.Kill, func() (*Process, error) { return launchMariaDB(s, program) })
	return s.create(t, "mysql", "mysql", "", func(name string) string {
		return fmt.Sprintf("%s:%s@tcp(%s)/%s", sqlUser, s.password, loopback(s.port), name)
	})
}

func launchMariaDB(s *sqlServer, program string) (*Process, error) {
	grant := filepath.Join(s.dir, "grant.sql")
	if err := os.WriteFile(grant, fmt.Appendf(nil, "GRANT ALL ON *.* TO %s@'127.0.0.1' IDENTIFIED BY '%s';\n", sqlUser, s.password), 0o600); err != nil {
		return nil, err
	}
	// A server that starts deletes the temporary tables that it finds, so tmpdir is its own.
	options := []string{
		"--no-defaults", "--datadir=" + filepath.Join(s.dir, "data"), "--tmpdir=" + s.dir, "--skip-name-resolve",
		"--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=0", "--debug-no-sync",
	}
	if os.Geteuid() == 0 {
		options = append(options, "--user=root")
	}
	install := filepath.Join(filepath.Dir(program), "..", "bin", "mariadb-install-db")
	if err := s.prepare(slices.Concat([]string{install}, options, []string{"--skip-test-db"})...); err != nil {
		return nil, err
	}
	return StartProcess(s.dir, nil, program, append(options, "--bind-address=127.0.0.1", "--port="+strconv.Itoa(s.port),
		"--socket=socket", "--init-file="+grant, "--max-connections=400")...)
}
