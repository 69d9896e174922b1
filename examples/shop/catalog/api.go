package catalog

import (
	"net/http"

	"github.com/purlin/purlin/examples/shop/internal/web"
)

// ListAPI lists the products.
func (s *Service) ListAPI(w http.ResponseWriter, r *http.Request) error {
	offers, err := s.Offers(r.Context())
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, offers)
}

// SearchAPI lists the products that match ?q=, and counts the search.
func (s *Service) SearchAPI(w http.ResponseWriter, r *http.Request) error {
	offers, err := s.search(r, r.URL.Query().Get("q"))
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, offers)
}

// TrendingAPI lists the terms that are searched most.
func (s *Service) TrendingAPI(w http.ResponseWriter, r *http.Request) error {
	trends, err := s.trending(r.Context())
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, trends)
}

// SuggestionsAPI lists the trending terms that start with ?q=.
func (s *Service) SuggestionsAPI(w http.ResponseWriter, r *http.Request) error {
	trends, err := s.suggestions(r.Context(), r.URL.Query().Get("q"))
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, trends)
}

// ProductAPI returns one product.
func (s *Service) ProductAPI(w http.ResponseWriter, r *http.Request) error {
	offer, err := s.Offer(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, offer)
}

// ReviewsAPI lists a product's reviews, masked.
func (s *Service) ReviewsAPI(w http.ResponseWriter, r *http.Request) error {
	product, err := s.Product(r.Context(), r.PathValue("id"))
	if err != nil {
		return err
	}
	reviews, err := s.reviews(r.Context(), product)
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, reviews)
}

// PostReviewAPI posts a review, and returns it masked.
func (s *Service) PostReviewAPI(w http.ResponseWriter, r *http.Request) error {
	d, err := web.ReadJSON[draft](r)
	if err != nil {
		return err
	}
	posted, err := s.postReview(r.Context(), web.User(r), r.PathValue("id"), d)
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusCreated, posted)
}
