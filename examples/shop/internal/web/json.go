package web

import (
	"encoding/json"
	"net/http"
)

// envelope is every answer of the API.
type envelope struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data"`
}

// Reply answers an API call that succeeded.
func Reply(w http.ResponseWriter, status int, data any) error {
	return writeJSON(w, status, envelope{"ok", http.StatusText(status), data})
}

// Refuse answers an API call with a refusal that has data. Without any, return
// the refusal from the handler.
func Refuse(w http.ResponseWriter, refusal *Error, data any) error {
	refusal.setHeaders(w.Header())
	return writeJSON(w, refusal.Status, envelope{refusal.Code, refusal.Message, data})
}

func writeJSON(w http.ResponseWriter, status int, answer envelope) error {
	body, err := json.Marshal(answer)
	if err != nil {
		return err
	}
	send(w, status, "application/json", append(body, '\n'))
	return nil
}

func send(w http.ResponseWriter, status int, contentType string, body []byte) {
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // only a client that has gone makes this fail
}
