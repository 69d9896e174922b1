package web

import (
	"context"
	"errors"
	"net/http"
	"net/url"

	"github.com/purlin/purlin/captcha"
)

var (
	errWrongSum = Refusal(http.StatusUnprocessableEntity, "wrong_captcha", "That is not the sum's answer. Try a new one.")
	errNoSum    = Refusal(http.StatusUnprocessableEntity, "no_captcha", "That sum has expired or been tried already. Try a new one.")
)

// Sum is a visitor's answer to a captcha.
type Sum struct {
	ID     string `json:"captcha_id"`
	Answer string `json:"captcha_answer"`
}

// SumIn reads the fields of the layout's "sum" template.
func SumIn(form url.Values) Sum { return Sum{form.Get("captcha_id"), form.Get("captcha_answer")} }

// Check uses up the question, and refuses all but its answer.
func (s Sum) Check(ctx context.Context, captchas captcha.Service, scope string) error {
	switch err := captchas.Verify(ctx, scope, s.ID, s.Answer); {
	case errors.Is(err, captcha.ErrMismatch):
		return errWrongSum
	case errors.Is(err, captcha.ErrNoChallenge):
		return errNoSum
	default:
		return err
	}
}
