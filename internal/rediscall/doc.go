// Package rediscall makes every call that a block sends to Redis.
//
// A block describes a call, with [Script.Call] or [Read], and hands it to
// [Caller.Do]. In return:
//
//   - A lost reply never does the work twice. go-redis's own resending is off;
//     this package resends a command only if its script's [Replay] says so.
//   - Concurrent calls share round trips. A call that finds the line to its
//     server free goes at once; those that arrive while two batches are in
//     flight form the next. Equal reads, and equal calls made with [Call.Merge],
//     become one command. A call joins only commands that are not sent yet, so
//     it never gets an answer that was read before it began.
//   - On a single server, calls made with [MGet] or [Script.Pool] become one
//     command whatever their slots. A server that minds slots gets them apart.
//   - NOSCRIPT, MOVED, ASK and TRYAGAIN mean "not run": just those commands are
//     sent again.
//   - Do returns when its context ends, whatever the client's time-outs are,
//     and one caller's leaving touches no other.
//   - Each cluster node has a line of its own, so a dead one stalls no other.
//
// # Writing a script
//
// A script is one .lua file beside its Go code, headed by its keys, arguments
// and reply. It runs after prelude.lua, which gives it Redis's clock, and a
// [Receipted] one also after receipt.lua, which gives it once(). Every key comes
// through KEYS and shares one hash tag, and command names are literals. It must
// also run on miniredis, which has no bit, struct or cmsgpack, whose cjson
// spoils bytes that are not UTF-8, and whose Lua gets "a, b = b, a" wrong.
package rediscall
