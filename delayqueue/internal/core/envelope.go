package core

import (
	"bytes"
	"crypto/rand"
	"encoding/base64"
	"encoding/binary"
	"errors"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/purlin/purlin/delayqueue"
)

// format is the first byte of every stored message.
const format = 1

// ErrUnreadable means that stored bytes are no envelope that this version knows.
var ErrUnreadable = errors.New("delayqueue: message is in an unknown format")

// Envelope is a message as a back end stores it. Times are Unix microseconds.
type Envelope struct {
	Nonce   string // tells this copy from others with the same id; kept by retries
	ID      string
	Body    []byte
	Headers map[string]string

	Due      int64
	Attempt  int   // the next to be made; of a dead letter, the last
	Crashes  int   // how often this attempt was cut short, before the back end's own count
	Sequence int64 // on RabbitMQ, orders the copies of an id; on Redis, marks a retried dead letter

	Error string // of a dead letter
	Died  int64
}

// NewNonce returns 120 random bits as 20 characters, safe in a URL.
func NewNonce() string {
	var random [15]byte
	rand.Read(random[:])
	return base64.RawURLEncoding.EncodeToString(random[:])
}

// Encode returns the format byte, the numbers as varints, and then the texts,
// the headers and the body, each after its length.
func (e *Envelope) Encode() []byte {
	b := make([]byte, 0, 64+len(e.Nonce)+len(e.ID)+len(e.Error)+len(e.Body))
	b = append(b, format)
	for _, n := range [...]int64{e.Due, int64(e.Attempt), int64(e.Crashes), e.Sequence, e.Died, int64(len(e.Headers))} {
		b = binary.AppendVarint(b, n)
	}
	b = appendField(appendField(appendField(b, e.Nonce), e.ID), e.Error)
	// Headers are sorted, so that a message that is sent on keeps its bytes.
	for _, name := range slices.Sorted(maps.Keys(e.Headers)) {
		b = appendField(appendField(b, name), e.Headers[name])
	}
	return appendField(b, e.Body)
}

func appendField[T string | []byte](b []byte, field T) []byte {
	return append(binary.AppendVarint(b, int64(len(field))), field...)
}

// Decode reads what Encode wrote. The envelope's body shares b's memory.
func Decode(b []byte) (Envelope, error) {
	if len(b) == 0 || b[0] != format {
		return Envelope{}, ErrUnreadable
	}
	r := reader{rest: b[1:]}
	e := Envelope{
		Due:      r.number(math.MaxInt64),
		Attempt:  int(r.number(math.MaxInt32)),
		Crashes:  int(r.number(maxCrashes)),
		Sequence: r.number(math.MaxInt64),
		Died:     r.number(math.MaxInt64),
	}
	headers := r.number(int64(len(r.rest)))
	e.Nonce, e.ID, e.Error = string(r.field()), string(r.field()), string(r.field())
	if headers > 0 {
		e.Headers = make(map[string]string)
	}
	for range headers {
		name := string(r.field())
		e.Headers[name] = string(r.field())
	}
	e.Body = r.field()
	if r.failed || len(r.rest) > 0 || e.Attempt < 1 {
		return Envelope{}, ErrUnreadable
	}
	return e, nil
}

// reader yields zeros once it has failed, so that Decode checks only at the end.
type reader struct {
	rest   []byte
	failed bool
}

func (r *reader) number(limit int64) int64 {
	n, size := binary.Varint(r.rest)
	if size <= 0 || n < 0 || n > limit {
		*r = reader{failed: true}
		return 0
	}
	r.rest = r.rest[size:]
	return n
}

func (r *reader) field() []byte {
	size := r.number(math.MaxInt32)
	if size > int64(len(r.rest)) {
		*r = reader{failed: true}
	}
	if size == 0 || r.failed {
		return nil
	}
	field := r.rest[:size]
	r.rest = r.rest[size:]
	return field
}

// Delivery copies, so that a handler cannot change what its retry receives.
func (e *Envelope) Delivery() delayqueue.Delivery {
	return delayqueue.Delivery{
		ID:      e.ID,
		Body:    bytes.Clone(e.Body),
		Headers: maps.Clone(e.Headers),
		Due:     time.UnixMicro(e.Due),
		Attempt: e.Attempt,
	}
}

// Micros returns t in Unix microseconds, rounded up so as never to be early.
func Micros(t time.Time) int64 {
	if t.Unix() < 0 {
		return 0
	}
	return t.Add(time.Microsecond - 1).UnixMicro()
}
