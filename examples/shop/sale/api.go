package sale

import (
	"net/http"

	"github.com/purlin/purlin/examples/shop/internal/web"
)

// ListAPI lists the sales.
func (s *Service) ListAPI(w http.ResponseWriter, _ *http.Request) error {
	return web.Reply(w, http.StatusOK, s.List())
}

// SaleAPI returns a sale, with the time until its start.
func (s *Service) SaleAPI(w http.ResponseWriter, r *http.Request) error {
	sale, err := s.find(r.PathValue("id"))
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, sale)
}

// CaptchaAPI asks the buyer a sum, once the sale is open.
func (s *Service) CaptchaAPI(w http.ResponseWriter, r *http.Request) error {
	if err := s.onSale(r); err != nil {
		return err
	}
	sum, err := s.cfg.Captchas.Issue(r.Context(), scope(r))
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusCreated, sum)
}

// AddressAPI trades the sum's answer for the hidden address.
func (s *Service) AddressAPI(w http.ResponseWriter, r *http.Request) error {
	sum, err := web.ReadJSON[web.Sum](r)
	if err != nil {
		return err
	}
	path, err := s.address(r, sum)
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusCreated, map[string]string{"address": "/api/v1" + path})
}

// BuyAPI is the hidden address. It puts the buyer in line.
func (s *Service) BuyAPI(w http.ResponseWriter, r *http.Request) error {
	key, err := s.reserve(r.Context(), r.PathValue("id"), web.User(r), r.PathValue("pass"))
	if err != nil {
		return err
	}
	w.Header().Set("Location", "/api/v1/reservations/"+key)
	return web.Reply(w, http.StatusAccepted, Result{Reservation: key, State: InLine})
}

// ResultAPI is for polling.
func (s *Service) ResultAPI(w http.ResponseWriter, r *http.Request) error {
	result, err := s.result(r.Context(), web.User(r), r.PathValue("key"))
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, result)
}
