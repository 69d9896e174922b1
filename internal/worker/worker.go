// Package worker is the loop behind a block's Run: claim jobs, handle a bounded
// number at once, decide what a failure leads to, and drain on the way out.
//
// [Run] serves a back end that pushes jobs, and [Poll] one that must be asked.
// Either way, [Policy.Try] makes the attempt.
package worker

import (
	"context"
	"sync"
	"time"
)

// grace is how long a stopping loop goes on trying to record what it has done.
const grace = 5 * time.Second

// Run calls work for each job that feed sends, on the given number of
// goroutines. It returns when feed has, and all that it sent is done.
func Run[J any](workers int, feed func(jobs chan<- J), work func(J)) {
	jobs := make(chan J)
	var wg sync.WaitGroup
	for range workers {
		wg.Go(func() {
			for job := range jobs {
				work(job)
			}
		})
	}
	feed(jobs)
	close(jobs)
	wg.Wait()
}

// Linger returns a context for recording a result: it outlives ctx by a few
// seconds, so that a stop neither repeats finished work nor hangs on an outage.
func Linger(ctx context.Context) (context.Context, context.CancelFunc) {
	lingering, cancel := context.WithCancel(context.WithoutCancel(ctx))
	stop := context.AfterFunc(ctx, func() {
		Sleep(lingering, grace)
		cancel()
	})
	return lingering, func() {
		stop()
		cancel()
	}
}
