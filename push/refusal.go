package push

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/purlin/purlin/internal/problem"
)

// refusedError says why a request did not become a connection.
type refusedError struct {
	status int
	cause  error // not for the client to read
}

func (e *refusedError) Error() string {
	return fmt.Sprintf("push: refused with %d: %v", e.status, e.cause)
}

func (e *refusedError) Unwrap() error { return e.cause }

// Status returns the HTTP status that [Hub.Handler] gives an error, and a sentence
// that is fit for the client. It is for [Config.OnError].
func Status(err error) (status int, detail string) {
	switch refused, ok := errors.AsType[*refusedError](err); {
	case errors.Is(err, ErrFull):
		return http.StatusServiceUnavailable, "There are too many connections. Try again shortly."
	case !ok || refused.status >= http.StatusInternalServerError:
		return problem.FaultStatus(err)
	case refused.status == http.StatusForbidden:
		return refused.status, "This page may not listen here."
	default:
		return refused.status, "This address takes only WebSocket connections."
	}
}
