// Package drivertest runs outbox's suite on SQLite, PostgreSQL and MariaDB. It is
// a module of its own, so that Purlin's importers are not made to require drivers.
package drivertest
