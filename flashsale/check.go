package flashsale

import (
	"cmp"

	"github.com/purlin/purlin/internal/errs"
	"github.com/purlin/purlin/internal/keyspace"
)

func checkUnits(what string, n, least int) error {
	if n < least || n > MaxUnits {
		return errs.Invalid(block, "%s is %d, and must be from %d to %d", what, n, least, MaxUnits)
	}
	return nil
}

func checkSaleID(id string) error { return errs.Required(block, "sale's id", id, MaxSaleID) }

func checkBuyer(id string) error { return errs.Required(block, "buyer", id, keyspace.MaxID) }

// complete fills in the request's default, and checks it.
func (r *Request) complete() error {
	r.Quantity = cmp.Or(r.Quantity, 1)
	if len(r.Data) > MaxData {
		return errs.Invalid(block, "Data has %d bytes, and the limit is %d", len(r.Data), MaxData)
	}
	return cmp.Or(checkSaleID(r.SaleID), checkBuyer(r.Buyer),
		errs.Required(block, "request id", r.RequestID, keyspace.MaxID), checkUnits("Quantity", r.Quantity, 1))
}
