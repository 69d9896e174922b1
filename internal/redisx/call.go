package redisx

import (
	"crypto/sha1"
	"embed"
	"encoding/hex"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"time"
)

//go:embed *.lua
var lua embed.FS

// Delivery says what happens when a script's reply is lost.
type Delivery int

const (
	// Deduplicated is for a script that does its work inside once(), which dedup.lua
	// describes. It is resent, and gives the first reply.
	Deduplicated Delivery = iota

	// Idempotent is for a script that only reads, or that is harmless when run again,
	// even after the calls that followed it. It is resent.
	Idempotent

	// AtMostOnce is for any other script. The caller gets [purlin.ErrUnavailable].
	AtMostOnce
)

// Script is a Lua operation.
type Script struct {
	delivery Delivery
	text     func() (source, sha string) // reads and hashes the source on first use, not at start-up
}

// NewScript returns the script that runs the prelude and then each named file. The
// names have no ".lua".
func NewScript(files fs.FS, delivery Delivery, names ...string) *Script {
	return &Script{delivery: delivery, text: sync.OnceValues(func() (string, string) {
		parts := []string{readLua(lua, "prelude")}
		if delivery == Deduplicated {
			parts = append(parts, readLua(lua, "dedup"))
		}
		for _, name := range names {
			parts = append(parts, readLua(files, name))
		}
		source := strings.Join(parts, "")
		sum := sha1.Sum([]byte(source))
		return source, hex.EncodeToString(sum[:])
	})}
}

func readLua(files fs.FS, name string) string {
	source, err := fs.ReadFile(files, name+".lua")
	if err != nil {
		panic(err) // the files are embedded, so the name is misspelt
	}
	return string(source) + "\n"
}

// Call is a request to Redis. Its slices must not change once it is made.
type Call struct {
	script     *Script
	name       string // is the name of a command, if there is no script
	keys, args []string

	batched, timed bool
	last           bool // puts the call at the end of its batch
	ownKeys, items []string
}

// Call describes a run of the script. It needs a key, here or from [Call.Batch].
func (s *Script) Call(keys []string, args ...string) Call {
	return Call{script: s, keys: keys, args: args}
}

// Batch lets the call share one run of its script with others that have the same keys
// and arguments. Each call is an entry with its own keys and items, and the script gets
//
//	KEYS  the shared keys; then each entry's own keys
//	ARGV  the shared arguments; the number of entries; then each entry's items
//
// Calls with no items and equal keys of their own are one entry, whose only item is
// the number of those calls. Every caller gets the whole reply, and finds its part by
// [Reply.Index] and [Reply.Rank].
//
// Own keys must be in the slot of the shared keys. With no shared keys, the script
// cannot be [Deduplicated], and the batch is a cross-slot batch if the server has shown
// that it is a single Redis. Otherwise only calls with the same first key share a run.
func (c Call) Batch(ownKeys []string, items ...string) Call {
	c.batched, c.ownKeys, c.items = true, ownKeys, items
	return c
}

// Read describes a command that changes nothing and has one key, its first argument,
// such as GET, HMGET or GETRANGE. Equal reads share one command.
//
// All the arguments of an MGET are keys, which must share a slot. MGETs are joined as a
// cross-slot batch is, and each caller gets only its own values.
func Read(command string, args ...string) Call {
	if command == "MGET" {
		return Call{name: command, batched: true, ownKeys: args}
	}
	return Call{name: command, batched: true, keys: args[:1], args: args[1:]}
}

// Write describes a plain command that is harmless when it is run again, and has one key,
// its first argument. It is for a value that is too large to pass through a script.
func Write(command string, args ...string) Call {
	return Call{name: command, keys: args[:1], args: args[1:]}
}

// Timed asks for [Reply.Now] too, which costs one command for a whole batch.
func (c Call) Timed() Call {
	c.timed = true
	return c
}

// firstKey picks the call's server.
func (c *Call) firstKey() string {
	if len(c.keys) == 0 {
		return c.ownKeys[0]
	}
	return c.keys[0]
}

func (c *Call) delivery() Delivery {
	if c.script == nil {
		return Idempotent
	}
	return c.script.delivery
}

// size is about how many bytes the call takes.
func (c *Call) size() int {
	n := 64
	for _, texts := range [...][]string{c.keys, c.args, c.ownKeys, c.items} {
		for _, text := range texts {
			n += len(text)
		}
	}
	return n
}

// Int writes a number as an argument.
func Int[N ~int | ~int64](n N) string {
	return strconv.FormatInt(int64(n), 10)
}

// Millis writes a duration as an argument, in whole milliseconds.
func Millis(d time.Duration) string {
	return Int(d.Milliseconds())
}

// Flag writes a boolean as an argument, "1" or "0".
func Flag(set bool) string {
	if set {
		return "1"
	}
	return "0"
}
