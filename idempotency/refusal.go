package idempotency

import (
	"errors"
	"net/http"

	"github.com/purlin/purlin/internal/problem"
)

// Errors that only [MiddlewareConfig.OnError] gets.
var (
	// ErrKeyMissing means that a request lacks the Idempotency-Key that is required.
	ErrKeyMissing = errors.New("idempotency: the request has no Idempotency-Key")
	// ErrKeyInvalid means that a request's Idempotency-Key cannot be read.
	ErrKeyInvalid = errors.New("idempotency: the Idempotency-Key must be one text of 1 to 255 printable ASCII characters")
	// ErrBody means that a request's body could not be read. If that is for its size,
	// the error is also an [*http.MaxBytesError].
	ErrBody = errors.New("idempotency: the request's body could not be read")
)

// Status returns the HTTP status that [Middleware] gives an error, and a sentence
// that is fit for the client. It is for [MiddlewareConfig.OnError].
func Status(err error) (status int, detail string) {
	_, tooLarge := errors.AsType[*http.MaxBytesError](err)
	switch {
	case tooLarge:
		return http.StatusRequestEntityTooLarge, "The request's body is too large."
	case errors.Is(err, ErrBody):
		return http.StatusBadRequest, "The request's body could not be read."
	case errors.Is(err, ErrKeyMissing):
		return http.StatusBadRequest, "This request needs an Idempotency-Key header."
	case errors.Is(err, ErrKeyInvalid):
		return http.StatusBadRequest, "Send one Idempotency-Key of 1 to 255 printable ASCII characters."
	case errors.Is(err, ErrNoScope):
		return http.StatusBadRequest, "An Idempotency-Key can be used only by a known user."
	case errors.Is(err, ErrInProgress):
		return http.StatusConflict, "A request with this Idempotency-Key is in progress. Try again shortly."
	case errors.Is(err, ErrMismatch):
		return http.StatusUnprocessableEntity, "This Idempotency-Key was used for a different request."
	case errors.Is(err, ErrNotStored):
		return http.StatusGone, "The request with this Idempotency-Key has run, but its answer could not be kept."
	case errors.Is(err, ErrOutcomeUnknown):
		return http.StatusInternalServerError,
			"The request with this Idempotency-Key was cut short, and may have taken effect. Check before you use a new key."
	default:
		return problem.FaultStatus(err)
	}
}
