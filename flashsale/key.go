package flashsale

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"strconv"
	"strings"
)

// A reservation's id is its buyer's digest, and then the start of a SHA-256.
const digestBytes, idBytes = 4, 20

// key returns the key that the request's reservation has, or would have: the sale's
// id and a hash, in hexadecimal, which no database's collation can confuse.
func (r *Request) key() string {
	text := binary.AppendUvarint(make([]byte, 0, 128), uint64(len(r.Buyer)))
	sum := sha256.Sum256(append(append(text, r.Buyer...), r.RequestID...))
	id := append(binary.BigEndian.AppendUint32(make([]byte, 0, idBytes), digest(r.Buyer)), sum[:idBytes-digestBytes]...)
	return string(hex.AppendEncode(append(hex.AppendEncode(text[:0], []byte(r.SaleID)), '-'), id))
}

// idOf is the part of a key that names a reservation within its sale.
func idOf(key string) string {
	return key[len(key)-2*idBytes:]
}

func parseKey(key string) (saleID, id string, err error) {
	if len(key) <= 2*MaxSaleID+1+2*idBytes {
		sale, id, _ := strings.Cut(key, "-")
		if name, err := hex.DecodeString(sale); err == nil && len(name) > 0 && len(id) == 2*idBytes && strings.Trim(id, "0123456789abcdef") == "" {
			return string(name), id, nil
		}
	}
	return "", "", ErrUnknownReservation
}

// digest stands for a buyer among the winners. A clash only costs a call to Redis.
func digest(buyer string) uint32 {
	return crc32.ChecksumIEEE([]byte(buyer))
}

// digestIn reads the digest in a reservation's id.
func digestIn(id string) (uint32, bool) {
	n, err := strconv.ParseUint(id[:min(len(id), 2*digestBytes)], 16, 32)
	return uint32(n), err == nil
}
