package main

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/purlin/purlin/examples/shop/internal/web"
)

func (s *shop) routes(g guards) http.Handler {
	mux := http.NewServeMux()
	unlimited := web.NewRouter(mux)
	unlimited.Handle("GET /healthz", s.health)
	unlimited.Handle("GET /static/{file}", web.Static)

	limited := unlimited.With(g.requests)

	// A form posts to its own page, so that signing in can lead back to it.
	public := limited.With(s.accounts.Browse)
	public.Handle("GET /{$}", s.catalog.HomePage)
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
	ownPages.Handle("GET /checkout/{id}", s.orders.CheckoutPage)

	forms := ownPages.With(g.writes)
	forms.Handle("POST /products/{id}", s.catalog.ReviewForm)
	forms.Handle("POST /checkout/{id}", s.orders.CheckoutForm)
	forms.Handle("POST /orders/{id}", s.orders.PayForm)

	limited.Handle("GET /admin/sign-in", s.admin.SignInPage)
	limited.With(g.passwords).Handle("POST /admin/sign-in", s.admin.SignInForm)
	office := limited.With(s.admin.Require)
	office.Handle("GET /admin", s.admin.OfficePage)
	office.Handle("POST /admin/sign-out", s.admin.SignOutForm)

	limited.Handle("POST /api/v1/captchas", s.accounts.CaptchaAPI)
	limited.Handle("POST /api/v1/codes", s.accounts.SendCodeAPI)
	limited.Handle("GET /api/v1/phone", s.accounts.PhoneAPI)
	limited.Handle("POST /api/v1/sessions", s.accounts.SignInAPI)
	limited.Handle("POST /api/v1/sessions/refresh", s.accounts.RefreshAPI)
	limited.Handle("GET /api/v1/products", s.catalog.ListAPI)
	limited.Handle("GET /api/v1/products/{id}", s.catalog.ProductAPI)
	limited.Handle("GET /api/v1/products/{id}/reviews", s.catalog.ReviewsAPI)
	limited.Handle("GET /api/v1/trending", s.catalog.TrendingAPI)
	limited.With(s.accounts.Recognize).Handle("GET /api/v1/search", s.catalog.SearchAPI)

	own := limited.With(s.accounts.Require)
	own.Handle("GET /api/v1/sessions", s.accounts.DevicesAPI)
	own.Handle("DELETE /api/v1/sessions", s.accounts.SignOutEverywhereAPI)
	own.Handle("DELETE /api/v1/sessions/{id}", s.accounts.SignOutDeviceAPI)
	own.Handle("DELETE /api/v1/sessions/current", s.accounts.SignOutAPI)
	own.Handle("GET /api/v1/orders", s.orders.ListAPI)
	own.Handle("GET /api/v1/orders/{id}", s.orders.OrderAPI)

	own.With(g.writes).Handle("POST /api/v1/order-tokens", s.orders.TokenAPI) // a token is never stored for replay

	writes := own.With(g.writes, g.once)
	writes.Handle("POST /api/v1/products/{id}/reviews", s.catalog.PostReviewAPI)
	writes.Handle("POST /api/v1/orders", s.orders.PlaceAPI)
	writes.Handle("POST /api/v1/orders/{id}/payment", s.orders.PayAPI)

	limited.HandleUnmatched("/api/")
	public.HandleUnmatched("/")
	return web.Protect(web.LoopbackOnly(web.SameOrigin(web.ExactAPIPaths(mux))))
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
