package rediscall

import (
	"errors"
	"fmt"
	"net"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
)

var (
	errSlotMoving = fmt.Errorf("%w: the key's slot is moving", purlin.ErrUnavailable)
	errLineFull   = fmt.Errorf("%w: too many calls are waiting for Redis", purlin.ErrUnavailable)
)

// failure is what an error says about the command that got it.
type failure int

const (
	rejected   failure = iota // Redis is well, and the command is at fault
	noScript                  // not run: the server lacks the script
	slotMoving                // not run: try again, perhaps on another node
	demoted                   // not run: this server is no longer the primary
	down                      // not run, and a quick resend would not help
	lost                      // it may have run
)

func classify(err error) failure {
	if _, ok := errors.AsType[redis.Error](err); !ok {
		dial, ok := errors.AsType[*net.OpError](err)
		if ok && dial.Op == "dial" || errors.Is(err, redis.ErrClosed) {
			return down
		}
		return lost
	}
	text := err.Error()
	code, _, _ := strings.Cut(text, " ")
	switch code {
	case "NOSCRIPT":
		return noScript
	case "MOVED", "ASK", "TRYAGAIN":
		return slotMoving
	case "READONLY":
		return demoted
	case "LOADING", "CLUSTERDOWN", "MASTERDOWN", "BUSY", "OOM", "MISCONF", "NOREPLICAS", "NOAUTH", "WRONGPASS":
		return down
	}
	if redis.IsMaxClientsError(err) {
		return down
	}
	return rejected
}
