package database

var (
	Migrations  = migrations
	MigrateWith = (*DB).migrate
)
