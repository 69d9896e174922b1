package worker

import (
	"log/slog"
	"math/rand/v2"
	"time"
)

const (
	firstPause   = 50 * time.Millisecond
	longestPause = 2 * time.Second
)

// Outage paces the tries at a back end that is failing, and logs each run of
// failures once. It is not safe for concurrent use.
type Outage struct {
	Log   *slog.Logger
	pause time.Duration
}

// Failed notes a failure and returns how long to wait. The wait is partly
// random, so that a fleet does not come back all at once.
func (o *Outage) Failed(err error) time.Duration {
	if o.pause == 0 {
		o.Log.Error("back end failed; trying again until it answers", "error", err)
	}
	o.pause = min(max(2*o.pause, firstPause), longestPause)
	return o.pause/2 + rand.N(o.pause/2)
}

// Over notes a success.
func (o *Outage) Over() { o.pause = 0 }
