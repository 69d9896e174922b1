// Package keyspace names the Redis keys and channels of a block instance:
//
//	<name>:<block>:v<format>:{<id>}:<part>
//
// The braces are Redis Cluster's hash tag, so the parts of one id share a slot.
// Names and ids are any text. Only "%", "{" and "}" are escaped in them, and ":"
// in ids, so that keys stay readable and no two can collide.
package keyspace

import (
	"strconv"
	"strings"

	"github.com/purlin/purlin/internal/errs"
)

const (
	// MaxName is the size limit of an instance's name, in bytes.
	MaxName = 128
	// MaxID is the size limit of a key, id or scope that a user gives, in bytes.
	MaxID = 1024
)

// Space is the keys of one block instance.
type Space struct {
	name   string
	prefix string
}

// New returns the space of a block's instance. format is the version of what
// the block stores there.
func New(block, name string, format int) (Space, error) {
	if err := CheckName(block, name); err != nil {
		return Space{}, err
	}
	prefix := escape(name, false) + ":" + block + ":v" + strconv.Itoa(format) + ":"
	return Space{name: name, prefix: prefix}, nil
}

// CheckName checks the name of a block's instance.
func CheckName(block, name string) error {
	return errs.Required(block, "name", name, MaxName)
}

// CheckID refuses an id that is over MaxID; what is the user's word for it.
func CheckID(block, what, id string) error {
	return errs.TooLong(block, what, len(id), MaxID)
}

// RequireID is [CheckID] for an id that must not be empty.
func RequireID(block, what, id string) error {
	return errs.Required(block, what, id, MaxID)
}

// Key returns the key of an id. Further keys in its slot are named by parts,
// which are any text too.
func (s Space) Key(id string, parts ...string) string {
	tag := escape(id, true)
	if tag == "" {
		tag = "%" // Redis would ignore an empty tag
	}
	key := s.prefix + "{" + tag + "}"
	for _, part := range parts {
		key = Under(key, part)
	}
	return key
}

// Under adds a part to a key that Key has made.
func Under(key, part string) string {
	return key + ":" + escape(part, true)
}

// Shared returns a key, or a channel, that belongs to the whole instance. All of
// them are in one slot, which differs between instances, and none is an id's.
func (s Space) Shared(part string) string {
	return s.prefix + "{:" + escape(s.name, false) + "}:" + part
}

func escape(text string, colons bool) string {
	special := func(b byte) bool { return b == '%' || b == '{' || b == '}' || b == ':' && colons }
	specials := 0
	for i := range len(text) {
		if special(text[i]) {
			specials++
		}
	}
	if specials == 0 {
		return text
	}
	const hex = "0123456789ABCDEF"
	var out strings.Builder
	out.Grow(len(text) + 2*specials)
	for i := range len(text) {
		if b := text[i]; special(b) {
			out.Write([]byte{'%', hex[b>>4], hex[b&15]})
		} else {
			out.WriteByte(b)
		}
	}
	return out.String()
}
