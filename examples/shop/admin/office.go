package admin

import (
	"net/http"

	"github.com/purlin/purlin/examples/shop/internal/web"
)

var officePage = web.NewPage[officeView](templates, "office.html")

type officeView struct{ Paid int }

// OfficePage is the merchant's first page.
func (s *Service) OfficePage(w http.ResponseWriter, r *http.Request) error {
	var view officeView
	if err := s.cfg.DB.QueryRowContext(r.Context(), `SELECT COUNT(*) FROM orders WHERE status = 'paid'`).Scan(&view.Paid); err != nil {
		return err
	}
	return officePage.Show(w, r, view)
}
