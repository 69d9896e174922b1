// Package problem writes the refusals of middleware as RFC 9457 problem details.
package problem

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"strconv"
	"time"

	"github.com/purlin/purlin"
)

// With no "type" member a problem is of the type "about:blank", whose title is
// the status's own phrase.
type details struct {
	Title  string `json:"title"`
	Status int    `json:"status"`
	Detail string `json:"detail"`
}

// Write refuses a request. The client reads detail, so it must not be an
// error's own text.
func Write(w http.ResponseWriter, status int, detail string) {
	w.Header().Set("Content-Type", "application/problem+json")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	// Only a client that has gone makes this fail.
	_ = json.NewEncoder(w).Encode(details{Title: http.StatusText(status), Status: status, Detail: detail})
}

// Handler returns a block's default OnError, given its Status function.
func Handler(status func(error) (int, string)) func(http.ResponseWriter, *http.Request, error) {
	return func(w http.ResponseWriter, _ *http.Request, err error) {
		code, detail := status(err)
		Write(w, code, detail)
	}
}

// Fault answers for an error that is not the client's doing.
func Fault(w http.ResponseWriter, err error) {
	status, detail := FaultStatus(err)
	Write(w, status, detail)
}

// FaultStatus is 503 if a back end gave no answer, and otherwise 500.
func FaultStatus(err error) (status int, detail string) {
	if errors.Is(err, purlin.ErrUnavailable) || errors.Is(err, purlin.ErrClosed) ||
		errors.Is(err, context.DeadlineExceeded) || errors.Is(err, context.Canceled) {
		return http.StatusServiceUnavailable, "The service is unavailable for now. Try again shortly."
	}
	return http.StatusInternalServerError, "The request could not be checked."
}

// Seconds writes a wait for a header. It rounds up, so that a client that obeys
// it is not early.
func Seconds(d time.Duration) string {
	return strconv.FormatInt(int64((d+time.Second-1)/time.Second), 10)
}
