package order

import (
	"errors"
	"net/http"

	"github.com/purlin/purlin/examples/shop/internal/web"
)

// TokenAPI issues the one-time token that an order needs if it has no Idempotency-Key.
func (s *Service) TokenAPI(w http.ResponseWriter, r *http.Request) error {
	token, err := s.newToken(r.Context(), web.User(r))
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusCreated, map[string]string{"token": token})
}

// PlaceAPI places an order. A used token is refused, with the order that it made.
func (s *Service) PlaceAPI(w http.ResponseWriter, r *http.Request) error {
	req, err := web.ReadJSON[request](r)
	if err != nil {
		return err
	}
	o, err := s.place(r.Context(), web.User(r), req)
	if errors.Is(err, errRepeated) {
		return web.Refuse(w, errRepeated, o)
	} else if err != nil {
		return err
	}
	w.Header().Set("Location", "/api/v1/orders/"+o.ID)
	return web.Reply(w, http.StatusCreated, o)
}

// ListAPI lists the buyer's latest orders.
func (s *Service) ListAPI(w http.ResponseWriter, r *http.Request) error {
	orders, err := s.list(r.Context(), web.User(r))
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, orders)
}

// OrderAPI returns one of the buyer's orders.
func (s *Service) OrderAPI(w http.ResponseWriter, r *http.Request) error {
	o, err := s.byID(r.Context(), web.User(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, o)
}

// PayAPI pays an order, with pretend money.
func (s *Service) PayAPI(w http.ResponseWriter, r *http.Request) error {
	o, err := s.pay(r.Context(), web.User(r), r.PathValue("id"))
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, o)
}
