// Package lock lets one holder at a time, or a few, work on a key across processes.
//
// # Guarantee
//
// A lock is a [Lease]. A watchdog renews it until Unlock, and a dead holder's runs
// out. If renewal fails, the lease's context ends before Redis can give the lock to
// another. Waiters are served in order and woken by pub/sub. A lost reply neither
// hides a lock that was won nor leaves one behind.
//
// [Locks] live on one Redis, a [Quorum]'s on a majority of several, and a [Semaphore]
// has several permits for each key.
//
// # In an outage
//
// Nobody gets a lock, and holders lose theirs within the TTL.
//
// # When not to use it
//
// A failover, lost data or a long pause of the holder can give one lock to two
// holders. Where that would do harm, have the resource check [Lease.Fence]. If all
// the work is in one SQL database, its own row locks are simpler and safer.
package lock
