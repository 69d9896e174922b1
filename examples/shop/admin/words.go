package admin

import (
	"bytes"
	"errors"
	"net/http"
	"strings"

	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/examples/shop/wordlist"
	"github.com/purlin/purlin/sensitive"
)

var wordsPage = newPage[wordsView]("words.html")

type wordsView struct {
	Banned, Allowed, Edition string
	Try, Masked              string
	Changes                  string // that saving again would make, after someone else's edit
}

// WordsPage shows the lists, and what they make of ?try=.
func (s *Service) WordsPage(w http.ResponseWriter, r *http.Request) error {
	lists, edition, err := s.cfg.Words.Read(r.Context())
	if err != nil {
		return err
	}
	try := r.URL.Query().Get("try")
	return wordsPage.Show(w, r, wordsView{
		Banned: wordlist.Text(lists.Banned), Allowed: wordlist.Text(lists.Allowed), Edition: edition, Try: try, Masked: s.cfg.Filter.Mask(try),
	})
}

// WordsForm saves the lists, each with the entries of its file added.
func (s *Service) WordsForm(w http.ResponseWriter, r *http.Request) error {
	fields, err := web.ReadUpload(w, r)
	if err != nil {
		return err
	}
	if fields["banned"].Content == nil || fields["allowed"].Content == nil { // or a list would be emptied by mistake
		return errIncomplete
	}
	view := wordsView{Banned: string(fields["banned"].Content), Allowed: string(fields["allowed"].Content), Edition: string(fields["edition"].Content)}
	var lists wordlist.Lists
	for _, part := range []struct {
		field, label string
		list         *[]sensitive.Word
	}{
		{"banned", "the banned words", &lists.Banned},
		{"banned_file", "the file of banned words", &lists.Banned},
		{"allowed", "the allowed phrases", &lists.Allowed},
		{"allowed_file", "the file of allowed phrases", &lists.Allowed},
	} {
		words, err := sensitive.ReadWords(bytes.NewReader(fields[part.field].Content))
		if err == nil && len(words) == 0 && fields[part.field].IsFile {
			err = web.Invalid("Nothing was saved, since " + part.label + " has no entries.")
		}
		if err != nil {
			return wordsPage.Refuse(w, r, explainList(part.label, err), view)
		}
		*part.list = append(*part.list, words...)
	}

	err = s.cfg.Words.Save(r.Context(), lists, view.Edition)
	if err == nil {
		return web.SeeOther(w, r, "/admin/words?done=saved")
	}
	refusal := explainList("the lists", err)
	if errors.Is(err, wordlist.ErrChanged) { // a page cannot fill in a file field, so the boxes get the files' entries
		now, edition, err := s.cfg.Words.Read(r.Context())
		if err != nil {
			return err
		}
		view = wordsView{Banned: wordlist.Text(lists.Banned), Allowed: wordlist.Text(lists.Allowed), Edition: edition, Changes: lists.ChangesTo(now)}
	}
	return wordsPage.Refuse(w, r, refusal, view)
}

// explainList turns sensitive's refusal, which names the line and the cure, into the shop's.
func explainList(label string, err error) error {
	if !errors.Is(err, sensitive.ErrInvalidList) {
		return err
	}
	return web.Invalid("Nothing was saved. In " + label + ", " + strings.TrimPrefix(err.Error(), sensitive.ErrInvalidList.Error()+": ") + ".")
}
