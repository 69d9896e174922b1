package ratelimit

import (
	"hash/crc32"
	"strconv"

	"github.com/purlin/purlin/internal/keyspace"
)

// format is the version of the keys, which state.lua describes.
const format = 1

// clusterShards spreads a limiter evenly, and keeps a slot quick to move.
const clusterShards = 1024

// keyNames puts each key in a shard, by its CRC-32. A shard is a hash tag, so one
// script can serve many of its keys, with one receipt. A single server gains
// nothing from more than one shard.
type keyNames struct {
	space  keyspace.Space
	shards []string // the keys of their receipts
}

func newKeyNames(space keyspace.Space, clustered bool) keyNames {
	k := keyNames{space: space, shards: make([]string, 1)}
	if clustered {
		k.shards = make([]string, clusterShards)
	}
	for i := range k.shards {
		k.shards[i] = space.Key(strconv.Itoa(i))
	}
	return k
}

// of returns the key of the receipts for a key, and those of its state and of its
// logs under the rules.
func (k *keyNames) of(key string, rules []Rule) (receipts, own []string) {
	shard := uint32(0)
	if len(k.shards) > 1 {
		shard = crc32.ChecksumIEEE([]byte(key)) % clusterShards
	}
	own = []string{keyspace.Under(k.shards[shard], key)}
	for i := range rules {
		if rules[i].kind == sliding {
			own = append(own, keyspace.Under(own[0], rules[i].meter))
		}
	}
	return k.shards[shard : shard+1], own
}

func (k *keyNames) banIndex() []string {
	return []string{k.space.Shared("bans")}
}
