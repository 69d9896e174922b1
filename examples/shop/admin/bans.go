package admin

import (
	"net/http"
	"time"

	"github.com/purlin/purlin/examples/shop/internal/audit"
	"github.com/purlin/purlin/examples/shop/internal/bans"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/ratelimit"
)

const (
	maxBans = 200
	maxKey  = 100 // bytes; an address or a user's id is shorter
)

var bansPage = newPage[bansView]("bans.html")

type bansView struct {
	Bans           []ratelimit.Ban
	Own            string // the merchant's address
	Strikes        int
	Window, Length time.Duration
}

// BansPage lists the newest bans.
func (s *Service) BansPage(w http.ResponseWriter, r *http.Request) error {
	list, err := s.cfg.Bans.List(r.Context(), maxBans)
	if err != nil {
		return err
	}
	return bansPage.Show(w, r, bansView{list, web.Address(r), bans.Strikes, bans.Window, bans.Length})
}

// LiftForm lifts a ban.
func (s *Service) LiftForm(w http.ResponseWriter, r *http.Request) error {
	form, err := web.ReadForm(r)
	if err != nil {
		return err
	}
	key := form.Get("key")
	if key == "" || len(key) > maxKey {
		return errIncomplete
	}
	if err := audit.Around(r.Context(), s.cfg.DB, "Lifted a ban", key, func() error { return s.cfg.Bans.Lift(r.Context(), key) }); err != nil {
		return err
	}
	return web.SeeOther(w, r, "/admin/bans?done=lift")
}
