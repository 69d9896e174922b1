// Package redisx makes every call that a block sends to Redis.
//
// A block describes a call, with [Script.Call] or [Read], and hands it to
// [Caller.Do]. All the blocks on one client share one engine, which has the pipelines
// and the circuit breaker of each server, the queue of background retries, and one
// pub/sub connection. In return:
//
//   - A lost reply never does the work twice. go-redis's own resending is off, and
//     this package resends a command only if its script's [Delivery] allows that.
//   - Concurrent calls share round trips, with no timer. A call that finds its pipeline
//     idle is sent at once, and calls that arrive while batches are in flight form
//     the next batch. A call joins only a batch that is not sent yet, so it never gets
//     a reply that was read before it began.
//   - Calls share a command in two ways: see [Read] and [Call.Batch].
//   - NOSCRIPT, MOVED, ASK and TRYAGAIN mean "not run": just those commands are resent.
//   - Do returns when its context ends, whatever the client's timeouts are. A call that
//     is not sent by then is dropped.
//   - Each cluster node has its own pipelines, so a dead node stalls no other.
//
// # Local copies
//
// A [ChangeLog] lets a block answer from memory and never be stale, by the read leases of
// Gray and Cheriton (1989):
//
//   - A write goes through [ChangeLog.Write], which appends its changes to a bounded log in
//     Redis before it returns.
//   - A process answers from a copy only while [ChangeLog.Valid] says so, which takes a read
//     lease. The lease lasts for one term from when its renewal was sent, on the process's
//     monotonic clock. The renewal's reply has the changes that the process has not seen.
//   - The writer returns once every other reader has applied its entry, or after one term,
//     by when each lease from before the entry has run out.
//   - A gap in the log, or another log, drops every copy.
//
// # Rollbacks
//
// Each process keeps a journal of the changes that it has made or read. It learns that Redis
// has lost writes from the log's position, or from a watermark that ends each batch, and so
// before any caller of that batch has its reply. It then replays the journal. Until a change
// has been replayed it is pending, as is one whose write has failed: see [ChangeLog.Read].
//
// # Writing a script
//
// A script is one .lua file beside its Go code, headed by its keys, arguments and
// reply. It runs after prelude.lua, and a [Deduplicated] one also after dedup.lua.
//
//   - Every key comes through KEYS and shares one hash tag. Command names are literals.
//   - Redis checks maxmemory only until a script's first write, even a delete of
//     nothing. So a script that grows data starts with a write that grows data, and a
//     script that deletes or revokes starts with allow_when_full.
//   - While a slot migrates, a key that the script has just emptied counts as moved, and
//     touching it ends the script with nothing rolled back. So add before you remove.
//   - A script takes at most about 10 ms at its block's stated limits.
//   - Only push may depend on PUBLISH. Other blocks call notify, and also poll.
//   - A script must also run on miniredis, which has no bit, struct or cmsgpack, whose
//     cjson corrupts bytes that are not UTF-8, and whose Lua gets "a, b = b, a" wrong.
package redisx
