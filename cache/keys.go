package cache

import (
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/purlin/purlin/internal/keyspace"
)

// format is the version of the keys. A cache key falls in one of 256 shards, by
// the low byte of its CRC-32, and each shard is a hash tag with these keys:
//
//	{shard}          The epoch: the µs at which it began, then "+<lag in ms>" if
//	                 Clear began it. An entry of another epoch does not count.
//	                 So Clear needs no scan, and a read needs only one node.
//	{shard}:<key>    The entry: "<epoch> <encoded value>", or just "<epoch>" if
//	                 the source has no such key.
//	{shard}:<key>:g  The guard, a hash that lives while the entry is being loaded
//	                 or changed. Its times are in ms:
//	                   lease     "<holder> <µs at which it was granted> <epoch>"
//	                   ends      when the lease does
//	                   awaited   set if another process waits for it
//	                   lag       until when a replica may be behind
//	                   m<token>  when an Update's mark ends
const (
	format = 1
	shards = 256
)

// Notices on the cache's channel.
const (
	noticeKey   = "k" // and then the key, which has been invalidated or loaded
	noticeClear = "*"
)

type keyNames struct {
	epochs  [shards]string
	channel string
}

func newKeyNames(name string) (*keyNames, error) {
	space, err := keyspace.New(block, name, format)
	if err != nil {
		return nil, err
	}
	k := &keyNames{channel: space.Shared("notices")}
	for shard := range k.epochs {
		k.epochs[shard] = space.Key(strconv.Itoa(shard))
	}
	return k, nil
}

// entry returns the keys of the entry and its epoch.
func (k *keyNames) entry(key string) []string {
	epoch := k.epochs[crc32.ChecksumIEEE([]byte(key))%shards]
	return []string{keyspace.Under(epoch, key), epoch}
}

// guarded returns the keys that the scripts take: entry, epoch and guard.
func (k *keyNames) guarded(key string) []string {
	keys := k.entry(key)
	return append(keys, keys[0]+":g")
}

// record is what the source said of a key, in the form in which it is stored.
type record struct {
	data  string
	found bool
}

// readRecord takes an entry apart, if it is of the epoch.
func readRecord(entry, epoch string) (r record, ok bool) {
	stamp, data, found := strings.Cut(entry, " ")
	return record{data: data, found: found}, epoch != "" && stamp == epoch
}
