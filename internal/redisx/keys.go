package redisx

import "strconv"

// Keys names the Redis keys and channels of a block instance:
//
//	<name>:<block>:v<format>:{<id>}:<part>
//
// The braces are Redis Cluster's hash tag, so the parts of one id share a slot.
// Names and ids are any text. Only "%", "{" and "}" are escaped in them, and ":"
// in ids, so that keys stay readable and no two can collide.
type Keys struct {
	name   string
	prefix string
}

func newKeys(kind, name string, format int) Keys {
	return Keys{name: name, prefix: escapeName(name) + ":" + kind + ":v" + strconv.Itoa(format) + ":"}
}

// Key returns the key of an id. Further keys in its slot are named by parts,
// which are any text too.
func (k Keys) Key(id string, parts ...string) string {
	key := append(append(make([]byte, 0, 128), k.prefix...), '{')
	if id == "" {
		key = append(key, '%') // Redis would ignore an empty tag
	}
	key = append(appendEscaped(key, id, true), '}')
	for _, part := range parts {
		key = appendEscaped(append(key, ':'), part, true)
	}
	return string(key)
}

// ShardKey returns the key of an id within a numbered shard, whose ids share a slot, and
// the key of the shard itself.
func (k Keys) ShardKey(shard uint32, id string) (key, shardKey string) {
	text := append(append(make([]byte, 0, 128), k.prefix...), '{')
	text = append(strconv.AppendUint(text, uint64(shard), 10), '}')
	key = string(appendEscaped(append(text, ':'), id, true))
	return key, key[:len(text)]
}

// SubKey adds a part to a key that Key has made.
func SubKey(key, part string) string {
	return string(appendEscaped(append(append(make([]byte, 0, 128), key...), ':'), part, true))
}

// SharedKey returns a key, or a channel, that belongs to the whole instance. All of
// them are in one slot, which differs between instances, and none is an id's.
func (k Keys) SharedKey(part string) string {
	return k.prefix + "{:" + escapeName(k.name) + "}:" + part
}

func escapeName(name string) string {
	return string(appendEscaped(make([]byte, 0, 64), name, false))
}

func appendEscaped(key []byte, text string, colons bool) []byte {
	const hex = "0123456789ABCDEF"
	for _, b := range []byte(text) {
		if b == '%' || b == '{' || b == '}' || b == ':' && colons {
			key = append(key, '%', hex[b>>4], hex[b&15])
		} else {
			key = append(key, b)
		}
	}
	return key
}
