package authcode

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/purlin/purlin/internal/errs"
)

var (
	// ErrMismatch means that the guess is wrong. It has used up a try.
	ErrMismatch = errors.New("authcode: the code is wrong")

	// ErrNoCode means that no code is live for the recipient and purpose: none
	// was sent, or it has expired, been used, or run out of tries.
	ErrNoCode = errors.New("authcode: there is no code to check")

	// ErrRecipient means that the recipient is malformed, outside Config.Regions, or an
	// address where Config.NoEmail is set.
	ErrRecipient = errors.New("authcode: the recipient cannot get a code")

	// ErrInvalid means that an argument was refused, and nothing was done.
	ErrInvalid error = errs.Argument(block)
)

// LimitError means that too many codes were asked for, or too many guesses were
// wrong.
type LimitError struct {
	RetryAfter time.Duration // until every limit has room
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("authcode: too many attempts; retry after %v", e.RetryAfter)
}

// Service sends codes and verifies them.
type Service interface {
	// Send makes a code and has it delivered.
	Send(ctx context.Context, req Request) error
	// Verify uses up a code, and returns whom it was sent to.
	Verify(ctx context.Context, to, purpose, code string) (recipient string, err error)
}

// Request asks for a code. Each field has up to 1,024 bytes.
type Request struct {
	To      string // a phone number or an e-mail address, as the user typed it
	Purpose string // what the code is good for, such as "sign-in"; required

	// Client is the asker's address, for its own limit. A port is ignored, and
	// IPv6 counts by /64. Any other text will do; with none there is no such limit.
	Client string
}

// Message is a code on its way.
type Message struct {
	To      string // in E.164, or an address in lower case
	Purpose string
	Code    string
	TTL     time.Duration
}

// Sender delivers a message by SMS or e-mail.
type Sender interface {
	Send(ctx context.Context, m Message) error
}

// SenderFunc makes a function a [Sender].
type SenderFunc func(context.Context, Message) error

// Send calls f.
func (f SenderFunc) Send(ctx context.Context, m Message) error {
	return f(ctx, m)
}
