// Package message holds the checks that a delayqueue message must pass, so that
// an outbox accepts nothing that its queue would refuse.
package message

import (
	"cmp"
	"time"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/internal/errs"
)

// Check refuses a message that is past a limit or has two due times, in the block's name.
func Check(block string, m delayqueue.Message) error {
	headers := 0
	for name, value := range m.Headers {
		headers += len(name) + len(value)
	}
	switch {
	case headers > delayqueue.MaxHeaders:
		return errs.Invalid(block, "the headers have %d bytes, and the limit is %d", headers, delayqueue.MaxHeaders)
	case m.Delay != 0 && !m.At.IsZero():
		return errs.Invalid(block, "both Delay and At are set")
	case m.Delay > delayqueue.MaxDelay || !m.At.IsZero() && time.Until(m.At) > delayqueue.MaxDelay:
		return errs.Invalid(block, "the message is due in over 100 years")
	}
	return cmp.Or(errs.TooLong(block, "body", len(m.Body), delayqueue.MaxBody), errs.TooLong(block, "id", len(m.ID), delayqueue.MaxID))
}
