package flashsale

import (
	"errors"
	"strconv"
	"strings"
)

var errUnreadable = errors.New("flashsale: a stored reservation cannot be read")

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
