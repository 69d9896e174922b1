package admin

import (
	"crypto/rand"
	"math"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/purlin/purlin/examples/shop/catalog"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/examples/shop/order"
	"github.com/purlin/purlin/examples/shop/sale"
)

var officePage = web.NewPage[officeView](templates, "office.html")

type officeView struct {
	Reminders []order.Reminder
	Sales     []sale.Sale
	Products  []catalog.Offer
	Form      url.Values // for a new sale
}

// Topics is for [push.Hub.Handler], behind [Service.Require].
func Topics(*http.Request) ([]string, error) { return []string{order.ReminderTopic}, nil }

// OfficePage is the merchant's first page.
func (s *Service) OfficePage(w http.ResponseWriter, r *http.Request) error {
	return s.showOffice(w, r, url.Values{"price": {"9.99"}, "units": {"10"}, "delay": {"30"}, "minutes": {"60"}}, nil)
}

func (s *Service) showOffice(w http.ResponseWriter, r *http.Request, form url.Values, refusal error) (err error) {
	form.Set("id", rand.Text())
	view := officeView{Sales: s.cfg.Sales.List(), Form: form}
	if view.Reminders, err = s.cfg.Orders.Reminders(r.Context()); err != nil {
		return err
	}
	if view.Products, err = s.cfg.Catalog.Offers(r.Context()); err != nil {
		return err
	}
	return officePage.Refuse(w, r, refusal, view)
}

// StartSaleForm starts a sale. However often the form is sent, it makes that one.
func (s *Service) StartSaleForm(w http.ResponseWriter, r *http.Request) error {
	form, err := web.ReadForm(r)
	if err != nil {
		return err
	}
	// number gives -1, which Create refuses, for what is not a whole count of steps.
	number := func(field string, stepsInOne float64) int64 {
		n, err := strconv.ParseFloat(form.Get(field), 64)
		if steps := math.Round(n * stepsInOne); err == nil && math.Abs(n*stepsInOne-steps) < 1e-6 && n >= 0 && n < 1e8 {
			return int64(steps)
		}
		return -1
	}
	if err := sale.Create(r.Context(), s.cfg.DB, sale.Plan{
		ID: form.Get("id"), ProductID: form.Get("product"), Price: number("price", 100), Units: int(number("units", 1)),
		Delay: time.Duration(number("delay", 1)) * time.Second, Lasts: time.Duration(number("minutes", 1)) * time.Minute,
	}); err != nil {
		return s.showOffice(w, r, form, err)
	}
	_ = s.cfg.Sales.Refresh(r.Context()) // only so that the next page lists it; RunBoard tries again
	return web.SeeOther(w, r, "/admin")
}
