package account

import (
	"embed"
	"errors"
	"net/http"
	"strings"
	"unicode"

	"github.com/purlin/purlin/examples/shop/internal/web"
)

//go:embed *.html
var templates embed.FS

var signInPage = web.NewPage[signInView](templates, "sign-in.html")

type signInView struct {
	Number, Next string
	AskForCode   bool
	Messages     []message
}

// SignInPage asks for a phone number.
func (s *Service) SignInPage(w http.ResponseWriter, r *http.Request) error {
	next := localPath(r.URL.Query().Get("next"))
	if web.User(r) != "" {
		return web.SeeOther(w, r, next)
	}
	return signInPage.Show(w, r, signInView{Next: next})
}

// SignInForm sends a code to the number, or signs in if the form has the code.
func (s *Service) SignInForm(w http.ResponseWriter, r *http.Request) error {
	form, err := web.ReadForm(r)
	if err != nil {
		return err
	}
	view := signInView{Number: form.Get("phone"), Next: localPath(form.Get("next"))}
	if !form.Has("code") {
		return s.askForCode(w, r, view, s.sendCode(r.Context(), view.Number, web.Address(r)))
	}
	pair, err := s.signIn(r.Context(), view.Number, form.Get("code"))
	if err != nil {
		return s.askForCode(w, r, view, err)
	}
	if err := s.cfg.Cookies.Set(w, pair); err != nil {
		return err
	}
	return web.SeeOther(w, r, view.Next)
}

// askForCode does so even if sending was refused as too soon: after a double
// click, the first click's code is there to use.
func (s *Service) askForCode(w http.ResponseWriter, r *http.Request, view signInView, refusal error) (err error) {
	if view.AskForCode = !errors.Is(refusal, errNumber); view.AskForCode {
		if view.Messages, err = s.cfg.Phone.latest(r.Context(), 3); err != nil {
			return err
		}
	}
	return signInPage.Refuse(w, r, refusal, view)
}

// SignOutForm ends the browser's session.
func (s *Service) SignOutForm(w http.ResponseWriter, r *http.Request) error {
	if err := s.signOut(r.Context()); err != nil {
		return err
	}
	s.cfg.Cookies.Clear(w)
	return web.SeeOther(w, r, "/")
}

// localPath keeps a link to the sign-in page from leading on to another site.
// Browsers read a backslash as a slash, and drop tabs and line breaks.
func localPath(next string) string {
	misread := func(r rune) bool { return r == '\\' || unicode.IsControl(r) }
	if !strings.HasPrefix(next, "/") || strings.HasPrefix(next, "//") || strings.ContainsFunc(next, misread) {
		return "/"
	}
	return next
}
