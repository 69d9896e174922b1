// Package errs words the errors that every block has: a refused argument, a back
// end that does not answer, and a block that is closed.
package errs

import (
	"fmt"

	"github.com/purlin/purlin"
)

// Argument is the ErrInvalid of the block that it names. Those of one block are
// equal, so shared code needs only the block's name to return it.
type Argument string //nolint:errname // it reads as errs.Argument("cache")

func (block Argument) Error() string { return string(block) + ": invalid argument" }

// Invalid refuses an argument. The error starts with the block's name, and matches
// its [Argument] and whatever the format wraps.
func Invalid(block, format string, args ...any) error {
	return &invalidError{Argument(block), fmt.Errorf(format, args...)}
}

type invalidError struct {
	block  Argument
	reason error
}

func (e *invalidError) Error() string { return string(e.block) + ": " + e.reason.Error() }

func (e *invalidError) Unwrap() []error { return []error{e.block, e.reason} }

// TooLong refuses a text of over limit bytes; what is the user's word for it.
func TooLong(block, what string, size, limit int) error {
	if size > limit {
		return Invalid(block, "the %s has %d bytes, and the limit is %d", what, size, limit)
	}
	return nil
}

// Required is [TooLong] for a text that must not be empty either.
func Required(block, what, text string, limit int) error {
	if text == "" {
		return Invalid(block, "the %s is empty", what)
	}
	return TooLong(block, what, len(text), limit)
}

// Unavailable keeps only the cause's text: a network time-out would otherwise pass
// for the caller's own context.DeadlineExceeded.
func Unavailable(cause error) error {
	return fmt.Errorf("%w: %s", purlin.ErrUnavailable, cause.Error())
}
