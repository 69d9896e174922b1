package web

import (
	"net/http"
	"net/netip"
	"slices"

	"github.com/purlin/purlin/ratelimit"
)

// BehindProxies has a request that comes through one of the proxies carry its
// client's address, for every limit and vote after it.
func BehindProxies(proxies []netip.Prefix, next http.Handler) http.Handler {
	if len(proxies) == 0 {
		return next
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		client := ratelimit.ClientIP(r, proxies)
		r = r.Clone(r.Context())
		r.RemoteAddr = netip.AddrPortFrom(client, 0).String()
		r.Header.Del("X-Forwarded-For")
		next.ServeHTTP(w, r)
	})
}

// CORS is [SameOrigin], except that pages of these origins may call the API. They
// need a Bearer token, since no cookie of theirs is read.
func CORS(origins []string, next http.Handler) http.Handler {
	guarded := SameOrigin(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		origin := r.Header.Get("Origin")
		if len(origins) > 0 && IsAPI(r) {
			w.Header().Add("Vary", "Origin")
		}
		if !IsAPI(r) || !slices.Contains(origins, origin) || r.Header.Get("Sec-Fetch-Site") == "same-origin" {
			guarded.ServeHTTP(w, r)
			return
		}
		w.Header().Set("Access-Control-Allow-Origin", origin)
		if r.Method == http.MethodOptions {
			w.Header().Set("Access-Control-Allow-Methods", "GET, POST, DELETE")
			w.Header().Set("Access-Control-Allow-Headers", "Authorization, Content-Type, Idempotency-Key")
			w.Header().Set("Access-Control-Max-Age", "600")
			w.WriteHeader(http.StatusNoContent)
			return
		}
		w.Header().Set("Access-Control-Expose-Headers", "Retry-After, RateLimit, RateLimit-Policy, Idempotent-Replayed")
		r = r.Clone(r.Context())
		r.Header.Del("Cookie")
		next.ServeHTTP(w, r)
	})
}
