package sale

import (
	"embed"
	"errors"
	"net/http"

	"github.com/purlin/purlin/captcha"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/ratelimit"
)

//go:embed *.html
var templates embed.FS

var (
	listPage = web.NewPage[[]Sale](templates, "sales.html")
	salePage = web.NewPage[saleView](templates, "sale.html")
	linePage = web.NewPage[Result](templates, "line.html")
)

type saleView struct {
	Sale
	Sum captcha.Challenge
}

// ListPage shows the sales.
func (s *Service) ListPage(w http.ResponseWriter, r *http.Request) error {
	return listPage.Show(w, r, s.List())
}

// SalePage shows the countdown, and then the sum.
func (s *Service) SalePage(w http.ResponseWriter, r *http.Request) error {
	return s.showSale(w, r, nil)
}

// showSale shows the route's sale, with why the buyer's try was refused and a new sum.
func (s *Service) showSale(w http.ResponseWriter, r *http.Request, refusal error) (err error) {
	var view saleView
	if view.Sale, err = s.find(r.PathValue("id")); err != nil {
		return err
	}
	if view.State == Open && web.User(r) != "" {
		if view.Sum, err = s.cfg.Captchas.Issue(r.Context(), scope(r)); err != nil {
			return err
		}
	}
	return salePage.Refuse(w, r, refusal, view)
}

// SumForm checks the sum, and has the browser post again, to the hidden address.
func (s *Service) SumForm(w http.ResponseWriter, r *http.Request) error {
	form, err := web.ReadForm(r)
	if err != nil {
		return err
	}
	path, err := s.address(r, web.SumIn(form))
	if err != nil {
		return s.showSale(w, r, err)
	}
	http.Redirect(w, r, path, http.StatusTemporaryRedirect)
	return nil
}

// BuyForm is the hidden address. It puts the buyer in line.
func (s *Service) BuyForm(w http.ResponseWriter, r *http.Request) error {
	key, err := s.reserve(r.Context(), r.PathValue("id"), web.User(r), r.PathValue("pass"))
	if err != nil {
		return s.showSale(w, r, err)
	}
	return web.SeeOther(w, r, "/reservations/"+key)
}

// RefuseTry is for [ratelimit.MiddlewareConfig.OnError] at the hidden address. It
// leaves a person on the sale's page.
func (s *Service) RefuseTry(w http.ResponseWriter, r *http.Request, err error) {
	if limit, ok := errors.AsType[*ratelimit.LimitError](err); ok {
		err = web.TooMany("You have only just tried.", limit.RetryAfter)
		if !web.IsAPI(r) {
			err = s.showSale(w, r, err)
		}
	}
	if err != nil {
		web.Fail(w, r, err)
	}
}

// BackToSale is where a GET of the hidden address leads, as after signing in again.
func (s *Service) BackToSale(w http.ResponseWriter, r *http.Request) error {
	sale, err := s.find(r.PathValue("id"))
	if err != nil {
		return err
	}
	return web.SeeOther(w, r, "/sales/"+sale.ID)
}

// LinePage says "in line" until there is a result.
func (s *Service) LinePage(w http.ResponseWriter, r *http.Request) error {
	result, err := s.result(r.Context(), web.User(r), r.PathValue("key"))
	if result.State == Ordered {
		return web.SeeOther(w, r, "/orders/"+result.OrderID)
	}
	return linePage.Refuse(w, r, err, result)
}
