// Package idempotency keeps work from being done twice.
//
// One-time [Tokens] stop a form from being submitted twice: the page gets a
// token, and the handler consumes it before it acts. Of any number of concurrent
// submits exactly one goes ahead, also when Redis's reply is lost.
//
// With Redis down, no token is issued or accepted. If Redis loses its data,
// open forms are refused and must be loaded again.
//
// A failover can forget that a token was used. Where a duplicate costs money,
// also put the token in a unique column of what the handler writes.
package idempotency
