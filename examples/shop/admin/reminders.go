package admin

import (
	"net/http"

	"github.com/purlin/purlin/examples/shop/order"
)

var remindersPage = newPage[[]order.Reminder]("reminders.html")

// Topics is for [push.Hub.Handler], behind [Service.Require].
func Topics(*http.Request) ([]string, error) { return []string{order.ReminderTopic}, nil }

// RemindersPage is the merchant's first page.
func (s *Service) RemindersPage(w http.ResponseWriter, r *http.Request) error {
	reminders, err := s.cfg.Orders.Reminders(r.Context())
	if err != nil {
		return err
	}
	return remindersPage.Show(w, r, reminders)
}
