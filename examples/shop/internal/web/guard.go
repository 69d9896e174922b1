package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"path"
	"strings"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"form-action 'self'; base-uri 'none'; frame-ancestors 'none'"

// Protect sets the headers of every answer.
func Protect(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Referrer-Policy", "same-origin")
		w.Header().Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

// LoopbackOnly refuses any Host but this machine. Listening on loopback is not
// enough: a site can point its own name there, and have a browser read the answers.
func LoopbackOnly(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := (&url.URL{Host: r.Host}).Hostname()
		if addr, _ := netip.ParseAddr(host); !addr.IsLoopback() && !strings.EqualFold(host, "localhost") {
			Fail(w, r, errHost)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// ExactAPIPaths answers 404 where the mux would redirect an API call to a tidier
// path, with a page in place of the envelope.
func ExactAPIPaths(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if asked := r.URL.EscapedPath(); IsAPI(r) && (asked != path.Clean(asked) || asked == "/api") {
			Fail(w, r, errNotFound)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// IsAPI reports whether a request is to be answered in the envelope.
func IsAPI(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, "/api/") || strings.HasPrefix(path.Clean(r.URL.Path)+"/", "/api/")
}

// SameOrigin refuses what another site makes a browser post. jwtauth does that
// for signed-in requests; this also covers signing in and asking for codes.
func SameOrigin(next http.Handler) http.Handler {
	protection := http.NewCrossOriginProtection()
	protection.SetDenyHandler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		Fail(w, r, errCrossOrigin)
	}))
	return protection.Handler(next)
}
