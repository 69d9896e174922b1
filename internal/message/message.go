// Package message holds the checks that a delayqueue message must pass, so that
// an outbox accepts nothing that its queue would refuse.
package message

import (
	"fmt"
	"time"

	"github.com/purlin/purlin/delayqueue"
)

// Check refuses a message that is past a limit or has two due times.
func Check(m delayqueue.Message) error {
	headers := 0
	for name, value := range m.Headers {
		headers += len(name) + len(value)
	}
	switch {
	case len(m.Body) > delayqueue.MaxBody:
		return Invalid("the body is %d bytes, over the limit of %d", len(m.Body), delayqueue.MaxBody)
	case headers > delayqueue.MaxHeaders:
		return Invalid("the headers are %d bytes, over the limit of %d", headers, delayqueue.MaxHeaders)
	case m.Delay != 0 && !m.At.IsZero():
		return Invalid("both Delay and At are set")
	case m.Delay > delayqueue.MaxDelay || !m.At.IsZero() && time.Until(m.At) > delayqueue.MaxDelay:
		return Invalid("the message is due in over 100 years")
	}
	return CheckID(m.ID)
}

// CheckID refuses an id that is too long.
func CheckID(id string) error {
	if len(id) > delayqueue.MaxID {
		return Invalid("the id is %d bytes, over the limit of %d", len(id), delayqueue.MaxID)
	}
	return nil
}

// Invalid returns a [delayqueue.ErrInvalid] that gives the reason.
func Invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", delayqueue.ErrInvalid, fmt.Sprintf(format, args...))
}
