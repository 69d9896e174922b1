package rediscall

import (
	"strconv"
	"strings"
)

// Reply is Redis's answer to a call. Asking it for a shape that it does not
// have gives the zero value, so scripts name success with a word or a number
// other than 0.
type Reply struct {
	// Index is the call's place, from 0, among those it was merged with; after
	// MergeOn, among those of its Group.
	Group, Index int

	// Resent says that an earlier copy of the command may have run, or may yet.
	Resent bool

	value any   // nil, int64 or string, as go-redis decodes them; or
	items []any // of an array
}

func newReply(value any) Reply {
	if items, ok := value.([]any); ok {
		return Reply{items: items}
	}
	return Reply{value: value}
}

// IsNil reports whether the reply is Redis's nil, or Lua's false.
func (r Reply) IsNil() bool {
	return r.value == nil && r.items == nil
}

// Text returns a string reply.
func (r Reply) Text() string {
	text, _ := r.value.(string)
	return text
}

// Int returns an integer reply, or the integer that a string reply spells.
func (r Reply) Int() int64 {
	if n, ok := r.value.(int64); ok {
		return n
	}
	n, _ := strconv.ParseInt(r.Text(), 10, 64)
	return n
}

// Len returns the length of an array reply.
func (r Reply) Len() int {
	return len(r.items)
}

// At returns an item of an array reply.
func (r Reply) At(i int) Reply {
	if i < len(r.items) {
		return newReply(r.items[i])
	}
	return Reply{}
}

// Cut splits a string reply at its first space. The answer of once() is one
// string, so it is usually a word that is followed by its details.
func (r Reply) Cut() (word string, rest Reply) {
	word, after, _ := strings.Cut(r.Text(), " ")
	return word, Reply{value: after}
}
