package rediscall

import (
	"crypto/sha1"
	_ "embed"
	"encoding/hex"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

var (
	//go:embed prelude.lua
	prelude string
	//go:embed receipt.lua
	receipts string
)

// Replay says what happens when a script's reply is lost.
type Replay int

const (
	// Receipted is for a script that does its work inside once(), which
	// receipt.lua describes. It is sent again, and gives the first answer.
	Receipted Replay = iota

	// Repeatable is for a script that only reads, or that is harmless when run
	// again, even after the calls that followed it. It is sent again.
	Repeatable

	// NeverResent is for any other script. The caller gets
	// [purlin.ErrUnavailable].
	NeverResent
)

// Script is a Lua operation.
type Script struct {
	replay Replay
	// The source and its SHA-1, worked out on first use to keep start-up free.
	text func() (source, sha string)
}

// NewScript returns the script that runs the prelude and then each part.
func NewScript(replay Replay, parts ...string) *Script {
	return &Script{replay: replay, text: sync.OnceValues(func() (string, string) {
		source := prelude
		if replay == Receipted {
			source += receipts
		}
		source += strings.Join(parts, "\n")
		sum := sha1.Sum([]byte(source))
		return source, hex.EncodeToString(sum[:])
	})}
}

// Call is a request to Redis. Its slices must not change once it is made.
type Call struct {
	script *Script // or
	read   string  // the name of a command
	keys   []string
	args   []string
	merges bool
	item   []string
	own    []string // keys
}

// Call describes a run of the script, on at least one key.
func (s *Script) Call(keys []string, args ...string) Call {
	return Call{script: s, keys: keys, args: args}
}

// Merge lets the call share one run of its script with others that have the
// same keys and arguments. After those arguments the script gets the number of
// calls, and then each call's item. Every caller gets the whole reply, and
// finds its own part by [Reply.Index].
func (c Call) Merge(item ...string) Call {
	c.merges, c.item = true, item
	return c
}

// MergeOn is Merge for calls that each bring keys of their own, in the slot of the
// shared ones. Calls with the same keys form a group. The script gets each group's
// keys after the shared keys, and each group's size after the shared arguments.
// A caller finds its part of the reply by [Reply.Group] and [Reply.Index].
func (c Call) MergeOn(keys ...string) Call {
	c.merges, c.own = true, keys
	return c
}

// Read describes a command that changes nothing and has one key, its first
// argument, such as GET, HMGET or GETRANGE.
func Read(command, key string, args ...string) Call {
	return Call{read: command, keys: []string{key}, args: args, merges: true}
}

// MGet describes a read of strings whose keys share a slot. On a single server,
// all such reads of a batch become one command.
func MGet(keys ...string) Call {
	return Call{read: "MGET", own: keys, merges: true}
}

// Pool describes a run of the script on one key. On a single server, all such calls
// of a batch that have the same args become one run, whatever their slots. The script
// gets its arguments as after [Call.Merge], and in KEYS either each call's key or one
// for them all. It cannot be [Receipted], as no key is there for the receipt.
func (s *Script) Pool(args []string, key string, item ...string) Call {
	return Call{script: s, args: args, own: []string{key}, item: item, merges: true}
}

// pooled reports whether the call merges with those on keys of any slot.
func (c *Call) pooled() bool {
	return c.keys == nil
}

// unpool has a pooled call merge only with its equals.
func (c *Call) unpool() {
	c.keys, c.own = c.own, nil
}

// firstKey picks the call's server.
func (c *Call) firstKey() string {
	if c.pooled() {
		return c.own[0]
	}
	return c.keys[0]
}

// shared is a key that all the calls of a command have, or "".
func (c *Call) shared() string {
	if c.pooled() {
		return ""
	}
	return c.keys[0]
}

// Int writes a number as an argument.
func Int[N ~int | ~int64](n N) string {
	return strconv.FormatInt(int64(n), 10)
}

// Millis writes a duration as an argument, in whole milliseconds.
func Millis(d time.Duration) string {
	return Int(d.Milliseconds())
}

func (c *Call) mergesWith(other *Call) bool {
	return c.merges && other.merges && c.script == other.script && c.read == other.read && len(c.own) == len(other.own) &&
		slices.Equal(c.args, other.args) && slices.Equal(c.keys, other.keys)
}

func (c *Call) replay() Replay {
	if c.script == nil {
		return Repeatable
	}
	return c.script.replay
}

// bytes is about how much the call adds to a batch.
func (c *Call) bytes() int {
	n := 0
	for _, texts := range [...][]string{c.keys, c.args, c.item, c.own} {
		for _, text := range texts {
			n += len(text)
		}
	}
	return n
}
