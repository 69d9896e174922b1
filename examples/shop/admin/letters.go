package admin

import (
	"errors"
	"net/http"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/examples/shop/internal/audit"
	"github.com/purlin/purlin/examples/shop/internal/web"
)

const lettersOnAPage = 20

var (
	lettersPage = newPage[lettersView]("letters.html")

	errNoLetter = web.Refusal(http.StatusNotFound, "not_found", "That letter has been retried or deleted already.")
)

type lettersView struct {
	Letters    []delayqueue.DeadLetter
	Page, Next int // from 0; Next is 0 on the last
}

// DeadLettersPage lists the messages that the queue has given up on, the oldest first.
func (s *Service) DeadLettersPage(w http.ResponseWriter, r *http.Request) error {
	return s.showLetters(w, r, nil)
}

func (s *Service) showLetters(w http.ResponseWriter, r *http.Request, refusal error) (err error) {
	view := lettersView{Page: int(max(number(r.URL.Query(), "page", 1), 0))}
	if view.Letters, err = s.cfg.Queue.DeadLetters(r.Context(), view.Page*lettersOnAPage, lettersOnAPage+1); err != nil {
		return err
	}
	if len(view.Letters) > lettersOnAPage {
		view.Letters, view.Next = view.Letters[:lettersOnAPage], view.Page+1
	}
	return lettersPage.Refuse(w, r, refusal, view)
}

// DeadLetterForm retries a letter or deletes it.
func (s *Service) DeadLetterForm(w http.ResponseWriter, r *http.Request) error {
	form, err := web.ReadForm(r)
	if err != nil {
		return err
	}
	what, do := "Retried a dead letter", s.cfg.Queue.RetryDeadLetter
	if form.Get("do") == "delete" {
		what, do = "Deleted a dead letter", s.cfg.Queue.DeleteDeadLetter
	} else if form.Get("do") != "retry" {
		return errIncomplete
	}
	err = audit.Around(r.Context(), s.cfg.DB, what, form.Get("id"), func() error { return do(r.Context(), form.Get("ref")) })
	if errors.Is(err, delayqueue.ErrNotFound) || errors.Is(err, delayqueue.ErrInvalid) {
		return s.showLetters(w, r, errNoLetter)
	} else if err != nil {
		return err
	}
	return web.SeeOther(w, r, "/admin/dead-letters?done="+form.Get("do"))
}
