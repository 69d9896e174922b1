package flashsale

import (
	"cmp"
	"context"
	"net/http"
	"time"
)

// Input past these limits is refused with [ErrInvalid]. A buyer or a request id has
// 1 to 1,024 bytes, and 100,000 sales can be open or within their retention.
const (
	MaxSaleID = 100           // bytes, so that a key fits VARCHAR(255)
	MaxData   = 4 << 10       // bytes
	MaxUnits  = 1_000_000_000 // of stock, in a request, or for a buyer
)

var (
	// ErrSoldOut means that fewer units are left than were asked for. Some may come back.
	ErrSoldOut = pkg.Refusal("sold out",
		http.StatusConflict, "It is sold out.")
	// ErrBuyerLimit means that the buyer would hold more than [Sale.PerBuyer].
	ErrBuyerLimit = pkg.Refusal("over the limit for one buyer",
		http.StatusConflict, "That is more than one buyer may have.")
	// ErrNotOpen means that the sale has not started, has ended or is paused.
	ErrNotOpen = pkg.Refusal("the sale is not open",
		http.StatusConflict, "The sale is not open.")
	// ErrUnknownSale means that the sale was never prepared, or that Redis has lost
	// it. [Sales.Prepare] brings it back.
	ErrUnknownSale = pkg.Refusal("the sale is not in Redis",
		http.StatusNotFound, "There is no such sale.")
	// ErrUnknownReservation means that no reservation has the key, or that Redis has
	// lost it before its order was written.
	ErrUnknownReservation = pkg.Refusal("the reservation is not in Redis",
		http.StatusNotFound, "There is no such reservation.")
	// ErrPending means that a sale cannot be rebuilt until its reservations are written, or
	// that it has changed during the attempt.
	ErrPending = pkg.Refusal("the sale has pending reservations",
		http.StatusConflict, "The sale still has reservations without an order.")
	// ErrBadPass means that a purchase token has expired, is another buyer's, or was never issued.
	ErrBadPass = pkg.Refusal("the purchase token is not valid",
		http.StatusForbidden, "The purchase token is not valid. Ask for a new one.")
	// ErrInvalid means that an argument was refused, and nothing was done.
	ErrInvalid = pkg.ErrInvalid()
)

// Reserver is the buyer's side of a sale.
type Reserver interface {
	// Reserve takes units for a buyer. A request that has a reservation gets it
	// again, in its present state. Refusals are [ErrSoldOut], [ErrBuyerLimit],
	// [ErrNotOpen] and [ErrUnknownSale].
	Reserve(ctx context.Context, req Request) (Reservation, error)
}

// Sale is some stock, and when it is sold. Its times are judged by Redis's clock.
type Sale struct {
	ID         string
	Stock      int // all the units, including those that have been sold
	PerBuyer   int // Default: 1
	Start, End time.Time
}

// Request is what a buyer asks for.
type Request struct {
	SaleID, Buyer string
	RequestID     string // the buyer's own: the same one gets the same reservation
	Quantity      int    // Default: 1
	Data          []byte // for the order writer: price, address
}

// Reservation is units that are held for a request.
type Reservation struct {
	Request
	Key   string // the same for the same sale, buyer and request id, and for no other
	State State
}

// State is how far a reservation has come.
type State string

// The states of a reservation.
const (
	Pending   State = "pending"   // its order has yet to be written
	Confirmed State = "confirmed" // the order writer has returned nil
	Released  State = "released"  // it holds no units any more
)

// Status is a reservation, and why it was released.
type Status struct {
	Reservation
	Reason string // the start of the text given to [Reject] or [Discard]; else ""
}

// refusal is an order writer's final verdict.
type refusal struct {
	verdict string // is spelt as settle.lua reads it
	cause   error
}

func (r *refusal) Error() string { return "flashsale: " + r.verdict + ": " + r.reason() }
func (r *refusal) Unwrap() error { return r.cause }

func (r *refusal) reason() string {
	if r.cause == nil {
		return ""
	}
	return r.cause.Error()
}

// Reject is what an order writer returns to release a reservation, and put its
// units back on sale. err's text becomes [Status.Reason], which buyers may be shown.
func Reject(err error) error { return &refusal{"rejected", err} }

// Discard is [Reject] without putting the units back: the database is sold out.
func Discard(err error) error { return &refusal{"discarded", err} }

func checkUnits(what string, n, least int) error {
	if n < least || n > MaxUnits {
		return pkg.Invalid("%s is %d, and must be from %d to %d", what, n, least, MaxUnits)
	}
	return nil
}

func checkSaleID(id string) error { return pkg.Require("sale's id", id, MaxSaleID) }

// complete fills in the request's default, and checks it.
func (r *Request) complete() error {
	r.Quantity = cmp.Or(r.Quantity, 1)
	return cmp.Or(checkSaleID(r.SaleID), pkg.RequireID("buyer", r.Buyer), pkg.RequireID("request id", r.RequestID),
		pkg.CheckSize("data", len(r.Data), MaxData), checkUnits("Quantity", r.Quantity, 1))
}
