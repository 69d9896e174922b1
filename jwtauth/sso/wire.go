package sso

import (
	"encoding/json"
	"net/http"
	"net/url"
)

// oauthError is a refusal in the terms of RFC 6749.
type oauthError struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`
}

func (e *oauthError) Error() string { return "sso: " + e.Description }

// maxRequest bounds a query or a form, which may hold an access token of 8 KiB.
const maxRequest = 16 << 10

// repeats reports whether a parameter is there twice, which two parsers on the
// way might read differently.
func repeats(params url.Values) bool {
	for _, values := range params {
		if len(values) > 1 {
			return true
		}
	}
	return false
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body) // only a client that has gone makes this fail
}
