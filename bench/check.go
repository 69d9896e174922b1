package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
)

// Any failure makes the whole run worthless, so it unwinds straight to run.
type failure struct{ err error }

func check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// expect fails the run if a side has not done its work.
func expect(ok bool, format string, args ...any) {
	if !ok {
		check(fmt.Errorf(format, args...))
	}
}

// page returns what a handler serves for a GET, which must have some text in it.
func (b *bench) page(handler http.Handler, target, text string) string {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, must(http.NewRequestWithContext(b.ctx, http.MethodGet, target, nil)))
	body := w.Body.String()
	expect(w.Code == http.StatusOK && strings.Contains(body, text), "the answer was %d, and should have had %q", w.Code, text)
	return body
}

// catch, when deferred, turns a failure back into an error.
func catch(err *error) {
	switch caught := recover().(type) {
	case nil:
	case failure:
		*err = caught.err
	default:
		panic(caught)
	}
}
