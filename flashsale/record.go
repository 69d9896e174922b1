package flashsale

import (
	"cmp"
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash/crc32"
	"strconv"
	"strings"

	"github.com/purlin/purlin/internal/keyspace"
)

// A reservation's id is its buyer's digest, and then the start of a SHA-256.
const digestBytes, idBytes = 4, 20

var errUnreadable = errors.New("flashsale: a stored reservation cannot be read")

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrInvalid, fmt.Sprintf(format, args...))
}

func checkText(what, text string, limit int) error {
	if text == "" || len(text) > limit {
		return invalid("the %s must have 1 to %d bytes, not %d", what, limit, len(text))
	}
	return nil
}

func checkUnits(what string, n, least int) error {
	if n < least || n > MaxUnits {
		return invalid("%s is %d, and must be from %d to %d", what, n, least, MaxUnits)
	}
	return nil
}

func checkSaleID(id string) error { return checkText("sale's id", id, MaxSaleID) }
func checkBuyer(id string) error  { return checkText("buyer", id, keyspace.MaxID) }

// complete fills in the request's default, and checks it.
func (r *Request) complete() error {
	r.Quantity = cmp.Or(r.Quantity, 1)
	if len(r.Data) > MaxData {
		return invalid("Data has %d bytes, and the limit is %d", len(r.Data), MaxData)
	}
	return cmp.Or(checkSaleID(r.SaleID), checkBuyer(r.Buyer),
		checkText("request id", r.RequestID, keyspace.MaxID), checkUnits("Quantity", r.Quantity, 1))
}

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

// record writes a pending reservation as sale.lua describes.
func (r *Request) record() string {
	text := append(make([]byte, 0, 128), 'P')
	for _, n := range [...]int{r.Quantity, len(r.Buyer), len(r.RequestID)} {
		text = append(strconv.AppendInt(text, int64(n), 10), ' ')
	}
	return string(append(append(append(text, r.Buyer...), r.RequestID...), r.Data...))
}

func readRecord(saleID, record string) (Reservation, error) {
	if record == "" {
		return Reservation{}, ErrUnknownReservation
	}
	var numbers [3]int
	rest := record[1:]
	for i := range numbers {
		word, after, _ := strings.Cut(rest, " ")
		n, err := strconv.ParseUint(word, 10, 30)
		if err != nil {
			return Reservation{}, errUnreadable
		}
		numbers[i], rest = int(n), after
	}
	state := map[byte]State{'P': Pending, 'C': Confirmed, 'R': Released}[record[0]]
	buyerEnd, requestEnd := numbers[1], numbers[1]+numbers[2]
	if state == "" || requestEnd > len(rest) {
		return Reservation{}, errUnreadable
	}
	req := Request{SaleID: saleID, Buyer: rest[:buyerEnd], RequestID: rest[buyerEnd:requestEnd], Quantity: numbers[0]}
	if requestEnd < len(rest) {
		req.Data = []byte(rest[requestEnd:])
	}
	return Reservation{Request: req, Key: req.key(), State: state}, nil
}
