package redisx

import (
	"strconv"
	"strings"
)

// Reply is Redis's answer to a call. Asking it for a shape that it does not
// have gives the zero value, so scripts name success with a word or a number
// other than 0.
type Reply struct {
	// Index is the position of the call's entry in its batch, and Rank is the call's
	// position among the equal calls of that entry; see [Call.Batch]. Both start at 0.
	Index, Rank int

	// Uncertain says that a copy of the command whose reply was not seen may have run,
	// or may yet. A call that fails without it has certainly not run to its end.
	Uncertain bool

	// Now is the server's time in µs just after a [Call.Timed] call, or 0 if that is unknown.
	Now int64

	// trip numbers the round trip that has brought the reply. It is 0 unless the server is
	// a single Redis, so replies with one number are sure to have been timed by one clock.
	trip int64

	value any   // is nil, an int64, a string or a map, as go-redis decodes them
	items []any // are those of an array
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

// Cut splits a string reply at its first space. The reply of once() is one
// string, so it is usually a word that is followed by its details.
func (r Reply) Cut() (word string, rest Reply) {
	word, after, _ := strings.Cut(r.Text(), " ")
	return word, Reply{value: after}
}

// slice returns up to n items of an array reply.
func (r Reply) slice(from, n int) Reply {
	from = min(from, len(r.items))
	return Reply{items: r.items[from:min(from+n, len(r.items))]}
}

// field returns a string of a map reply, which RESP2 gives as an array of pairs.
func (r Reply) field(name string) string {
	if fields, ok := r.value.(map[any]any); ok {
		return newReply(fields[name]).Text()
	}
	for i := 0; i < r.Len(); i += 2 {
		if r.At(i).Text() == name {
			return r.At(i + 1).Text()
		}
	}
	return ""
}

// size is about how many bytes the reply took.
func (r Reply) size() int {
	n := len(r.Text())
	for _, item := range r.items {
		n += 8 + newReply(item).size()
	}
	return n
}
