package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/purlin/purlin/examples/shop/admin"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/examples/shop/sale"
)

func (s *shop) routes(cfg config, g guards) http.Handler {
	mux := http.NewServeMux()
	unlimited := web.NewRouter(mux)
	unlimited.Handle("GET /healthz", s.health)
	unlimited.Handle("GET /static/{file}", web.Static)
	unlimited.With(g.photos).Handle("GET /photos/{id}", s.photos.Serve)

	limited := unlimited.With(g.requests)

	// A form posts to its own page, so that signing in can lead back to it.
	public := limited.With(s.accounts.Browse)
	unlimited.With(g.home, s.accounts.Browse).Handle("GET /{$}", s.catalog.HomePage)
	public.Handle("GET /search", s.catalog.SearchPage)
	public.Handle("GET /products/{id}", s.catalog.ProductPage)

	pages := limited.With(s.accounts.Recognize)
	pages.Handle("GET /sign-in", s.accounts.SignInPage)
	pages.Handle("POST /sign-in", s.accounts.SignInForm)
	pages.Handle("POST /sign-out", s.accounts.SignOutForm)

	ownPages := pages.With(s.accounts.AskToSignIn)
	ownPages.Handle("GET /devices", s.accounts.DevicesPage)
	ownPages.Handle("POST /devices", s.accounts.DevicesForm)
	ownPages.Handle("GET /orders", s.orders.ListPage)
	ownPages.Handle("GET /orders/{id}", s.orders.OrderPage)
	ownPages.Handle("GET /orders/{id}/reminder", s.orders.BackToOrder)
	ownPages.Handle("GET /checkout/{id}", s.orders.CheckoutPage)

	forms := ownPages.With(g.writes)
	forms.Handle("POST /{$}", s.catalog.ClearViewedForm)
	forms.Handle("POST /products/{id}", s.catalog.ReviewForm)
	forms.Handle("POST /checkout/{id}", s.orders.CheckoutForm)
	forms.Handle("POST /orders/{id}", s.orders.PayForm)
	forms.Handle("POST /orders/{id}/reminder", s.orders.HurryForm)

	limited.Handle("POST /api/v1/captchas", s.accounts.CaptchaAPI)
	limited.Handle("POST /api/v1/codes", s.accounts.SendCodeAPI)
	limited.Handle("POST /api/v1/sessions", s.accounts.SignInAPI)
	limited.Handle("POST /api/v1/sessions/refresh", s.accounts.RefreshAPI)
	unlimited.With(g.products).Handle("GET /api/v1/products", s.catalog.ListAPI)
	limited.Handle("GET /api/v1/products/{id}", s.catalog.ProductAPI)
	limited.Handle("GET /api/v1/products/{id}/reviews", s.catalog.ReviewsAPI)
	limited.Handle("GET /api/v1/trending", s.catalog.TrendingAPI)
	limited.Handle("GET /api/v1/suggestions", s.catalog.SuggestionsAPI)
	limited.With(s.accounts.Recognize).Handle("GET /api/v1/search", s.catalog.SearchAPI)

	own := limited.With(s.accounts.Require)
	own.Handle("GET /api/v1/sessions", s.accounts.DevicesAPI)
	own.Handle("DELETE /api/v1/sessions", s.accounts.SignOutEverywhereAPI)
	own.Handle("DELETE /api/v1/sessions/{id}", s.accounts.SignOutDeviceAPI)
	own.Handle("DELETE /api/v1/sessions/current", s.accounts.SignOutAPI)
	own.Handle("GET /api/v1/orders", s.orders.ListAPI)
	own.Handle("GET /api/v1/orders/{id}", s.orders.OrderAPI)
	own.Handle("GET /api/v1/viewed", s.catalog.ViewedAPI)
	own.Handle("POST /api/v1/viewed/{id}", s.catalog.ViewAPI)
	own.Handle("DELETE /api/v1/viewed", s.catalog.ClearViewedAPI)

	own.With(g.writes).Handle("POST /api/v1/order-tokens", s.orders.TokenAPI) // a token is never stored for replay

	writes := own.With(g.writes, g.once)
	writes.Handle("POST /api/v1/products/{id}/reviews", s.catalog.PostReviewAPI)
	writes.Handle("POST /api/v1/orders", s.orders.PlaceAPI)
	writes.Handle("POST /api/v1/orders/{id}/payment", s.orders.PayAPI)
	writes.Handle("POST /api/v1/orders/{id}/reminder", s.orders.HurryAPI)

	s.saleRoutes(unlimited, g)
	s.adminRoutes(unlimited, g)

	limited.HandleUnmatched("/api/")
	public.HandleUnmatched("/")

	handler := web.CORS(cfg.origins, web.ExactAPIPaths(mux))
	if s.gateway == nil {
		limited.Handle("GET /api/v1/phone", s.accounts.PhoneAPI)
		handler = web.LoopbackOnly(handler)
	}
	return web.Protect(web.BehindProxies(cfg.proxies, handler))
}

// saleRoutes know the buyer before they count, since much of a crowd can share an address.
func (s *shop) saleRoutes(unlimited web.Router, g guards) {
	public := unlimited.With(s.accounts.Browse, g.requests)
	public.Handle("GET /sales", s.sales.ListPage)
	public.Handle("GET /sales/{id}", s.sales.SalePage)
	public.Handle("GET /sales/{id}/buy/{pass}", s.sales.BackToSale)

	pages := unlimited.With(s.accounts.Recognize, s.accounts.AskToSignIn)
	pages.With(g.requests).Handle("POST /sales/{id}", s.sales.SumForm)
	pages.With(g.requests, g.tries).Handle("POST /sales/{id}/buy/{pass}", s.sales.BuyForm) // a refusal draws a sum
	pages.With(g.requests).Handle("GET /reservations/{key}", s.sales.LinePage)

	anyone := unlimited.With(s.accounts.Recognize, g.requests)
	anyone.Handle("GET /api/v1/sales", s.sales.ListAPI)
	anyone.Handle("GET /api/v1/sales/{id}", s.sales.SaleAPI)

	// None takes an Idempotency-Key: the hidden address is its own.
	buyers := unlimited.With(s.accounts.Require)
	buyers.With(g.writes).Handle("POST /api/v1/sales/{id}/captchas", s.sales.CaptchaAPI)
	buyers.With(g.writes).Handle("POST /api/v1/sales/{id}/addresses", s.sales.AddressAPI)
	buyers.With(g.tries).Handle("POST /api/v1/sales/{id}/buy/{pass}", s.sales.BuyAPI)
	buyers.With(g.requests).Handle("GET /api/v1/reservations/{key}", s.sales.ResultAPI)
	buyers.With(g.requests).Mount("GET /events", s.hub.Handler(sale.Topics))
}

// adminRoutes have a limit of their own, so that a merchant can lift a ban on their own address.
func (s *shop) adminRoutes(unlimited web.Router, g guards) {
	door := unlimited.With(g.office)
	door.Handle("GET /admin/sign-in", s.admin.SignInPage)
	door.With(g.passwords).Handle("POST /admin/sign-in", s.admin.SignInForm)

	office := door.With(s.admin.Require)
	office.Handle("POST /admin/sign-out", s.admin.SignOutForm)
	office.Handle("GET /admin", s.admin.RemindersPage)
	office.Mount("GET /admin/events", s.hub.Handler(admin.Topics))
	office.Handle("GET /admin/products", s.admin.ProductsPage)
	office.Handle("GET /admin/new-product", s.admin.NewProductPage)
	office.Handle("POST /admin/new-product", s.admin.NewProductForm)
	office.Handle("GET /admin/products/{id}", s.admin.ProductPage)
	office.Handle("POST /admin/products/{id}", s.admin.ProductForm)
	office.Handle("GET /admin/products/{id}/photo", s.admin.ProductPage)
	office.Handle("GET /admin/words", s.admin.WordsPage)
	office.Handle("GET /admin/sales", s.admin.SalesPage)
	office.Handle("POST /admin/sales", s.admin.StartSaleForm)
	office.Handle("GET /admin/sales/{id}", s.admin.SalesPage)
	office.Handle("POST /admin/sales/{id}", s.admin.SaleForm)
	office.Handle("GET /admin/bans", s.admin.BansPage)
	office.Handle("POST /admin/bans", s.admin.LiftForm)
	office.Handle("GET /admin/dead-letters", s.admin.DeadLettersPage)
	office.Handle("POST /admin/dead-letters", s.admin.DeadLetterForm)
	office.Handle("GET /admin/log", s.admin.LogPage)
	office.Handle("GET /admin/charts", s.admin.ChartsPage)

	uploads := office.ForUploads()
	uploads.Handle("POST /admin/products/{id}/photo", s.admin.PhotoForm)
	uploads.Handle("POST /admin/words", s.admin.WordsForm)
}

// health leaves RabbitMQ out: without it the shop still sells, and the sweep cancels.
func (s *shop) health(w http.ResponseWriter, r *http.Request) error {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if errors.Join(s.db.Pool.PingContext(ctx), s.rdb.Ping(ctx).Err()) != nil {
		http.Error(w, "the database or Redis does not answer", http.StatusServiceUnavailable)
	} else {
		fmt.Fprintln(w, "ok")
	}
	return nil
}
