package account

import (
	"net/http"

	"github.com/purlin/purlin/examples/shop/internal/web"
)

// CaptchaAPI asks the sum that SendCodeAPI needs the answer to.
func (s *Service) CaptchaAPI(w http.ResponseWriter, r *http.Request) error {
	sum, err := s.cfg.Captchas.Issue(r.Context(), purpose)
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusCreated, sum)
}

// SendCodeAPI sends a sign-in code.
func (s *Service) SendCodeAPI(w http.ResponseWriter, r *http.Request) error {
	body, err := web.ReadJSON[struct {
		Phone string `json:"phone"`
		web.Sum
	}](r)
	if err != nil {
		return err
	}
	if err := s.sendCode(r.Context(), body.Phone, web.Address(r), body.Sum); err != nil {
		return err
	}
	return web.Reply(w, http.StatusAccepted, nil)
}

// PhoneAPI lists the on-page phone's messages.
func (s *Service) PhoneAPI(w http.ResponseWriter, r *http.Request) error {
	messages, err := s.cfg.Phone.latest(r.Context(), inboxSize)
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, messages)
}

// SignInAPI trades a code for a pair of tokens.
func (s *Service) SignInAPI(w http.ResponseWriter, r *http.Request) error {
	body, err := web.ReadJSON[struct {
		Phone string `json:"phone"`
		Code  string `json:"code"`
	}](r)
	if err != nil {
		return err
	}
	pair, err := s.signIn(r.Context(), body.Phone, body.Code, r.UserAgent())
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusCreated, pair)
}

// RefreshAPI trades a refresh token for a new pair.
func (s *Service) RefreshAPI(w http.ResponseWriter, r *http.Request) error {
	body, err := web.ReadJSON[struct {
		Token string `json:"refresh_token"`
	}](r)
	if err != nil {
		return err
	}
	pair, err := s.refresh(r.Context(), body.Token)
	if err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, pair)
}

// SignOutAPI ends the caller's session.
func (s *Service) SignOutAPI(w http.ResponseWriter, r *http.Request) error {
	if err := s.signOut(r.Context()); err != nil {
		return err
	}
	return web.Reply(w, http.StatusOK, nil)
}
