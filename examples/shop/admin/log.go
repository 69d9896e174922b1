package admin

import (
	"net/http"

	"github.com/purlin/purlin/examples/shop/internal/audit"
)

var logPage = newPage[logView]("log.html")

type logView struct {
	Entries []audit.Entry
	Older   string // the next page's ?before=
}

// LogPage shows who did what.
func (s *Service) LogPage(w http.ResponseWriter, r *http.Request) (err error) {
	var view logView
	if view.Entries, err = audit.Read(r.Context(), s.cfg.DB, r.URL.Query().Get("before")); err != nil {
		return err
	}
	if len(view.Entries) == audit.PageSize {
		view.Older = view.Entries[audit.PageSize-1].ID
	}
	return logPage.Show(w, r, view)
}
