// Package redislist keeps a [sensitive.Filter]'s banned and allowed lists in
// Redis, so that an edit in one process reaches the filters of all.
//
// # Guarantee
//
// An edit is applied whole and once, and concurrent edits do not lose each other.
// The editor's filter has it when the call returns, and every process that is in
// [List.Run] within a second, also after a missed notice. A list that would not
// compile is never stored.
//
// # In an outage
//
// If Redis is down or has lost the list, each filter keeps the last one. Adding
// to or removing from a missing list fails with [ErrNoList], since a list of just
// the new word would unban all others: only [List.Replace] creates one.
//
// # When not to use it
//
// Each edit sends the whole list and has every process compile it again. That
// suits a moderator's pace, not thousands of edits a second. A list that ships
// with the program needs only [sensitive.ReadWords].
package redislist
