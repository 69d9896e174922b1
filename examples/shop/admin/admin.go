// Package admin is the merchant's back office, behind a password. It uses passhash
// and jwtauth.
package admin

import (
	"embed"
	"net/http"

	"github.com/purlin/purlin/examples/shop/catalog"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/examples/shop/order"
	"github.com/purlin/purlin/examples/shop/sale"
	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/passhash"
)

//go:embed *.html
var templates embed.FS

// Config is what the back office runs on. Every field is required.
type Config struct {
	DB        *database.DB
	Passwords passhash.Service
	Catalog   *catalog.Service
	Orders    *order.Service
	Sales     *sale.Service

	// These are not the shoppers', so one browser can be both.
	Sessions *jwtauth.Auth
	Cookies  jwtauth.Cookies
}

// Service is the feature's pages and middleware.
type Service struct {
	cfg       Config
	recognize web.Middleware
}

// New returns the feature.
func New(cfg Config) (*Service, error) {
	recognize, err := jwtauth.Middleware(cfg.Sessions, jwtauth.MiddlewareConfig{Cookies: cfg.Cookies, OnError: web.Fail, Optional: true})
	return &Service{cfg, recognize}, err
}

// Require sends all but the merchant to sign in.
func (s *Service) Require(next http.Handler) http.Handler {
	return s.recognize(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if !web.IsMerchant(r) {
			http.Redirect(w, r, "/admin/sign-in", http.StatusSeeOther)
			return
		}
		next.ServeHTTP(w, r)
	}))
}
