package ratelimit

import (
	"cmp"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/block"
	"github.com/purlin/purlin/internal/httpx"
)

// LimitError is what [MiddlewareConfig.OnError] gets for a refused request.
type LimitError struct {
	Result
}

func (e *LimitError) Error() string {
	return fmt.Sprintf("ratelimit: over the limit %s; retry after %v", e.Policy, e.RetryAfter)
}

// HTTPStatus is for [purlin.Status].
func (e *LimitError) HTTPStatus() (status int, detail string) {
	return http.StatusTooManyRequests, "Too many requests. Try again in " + httpx.Seconds(max(e.RetryAfter, 1)) + " s."
}

// MiddlewareConfig describes how requests are limited.
type MiddlewareConfig struct {
	// Request picks a request's key, cost and rules. With no key, or no function,
	// the key is the client's address, as [AddressKey] writes it. Start keys of
	// your own with a word such as "user:", so that none can pass for an address.
	Request func(*http.Request) Request

	// TrustedProxies are the peers whose X-Forwarded-For is believed; see
	// [ClientIP]. For a proxy on a Unix socket, list the loopback address. Default: none.
	TrustedProxies []netip.Prefix

	// OnError answers in place of the default problem details; [purlin.Status] gives the
	// status. A refusal is a [*LimitError]. Retry-After and the RateLimit headers are
	// set before it is called.
	OnError func(http.ResponseWriter, *http.Request, error)

	// Logger is told, once, of a proxy that seems to be missing from
	// TrustedProxies. Default: slog.Default().
	Logger *slog.Logger
}

type middleware struct {
	limiter Limiter
	cfg     MiddlewareConfig
	warned  sync.Once

	policies [64]atomic.Pointer[policyField] // is a direct-mapped cache
}

// Middleware limits requests. Every answer says where the client stands, in the
// IETF's RateLimit-Policy and RateLimit headers, and a 429 has Retry-After.
func Middleware(l Limiter, cfg MiddlewareConfig) (func(http.Handler) http.Handler, error) {
	if l == nil {
		return nil, pkg.Invalid("the limiter is nil")
	}
	for _, proxy := range cfg.TrustedProxies {
		if !proxy.IsValid() || proxy.Addr().Is4In6() {
			return nil, pkg.Invalid("the trusted proxy %q is not a plain IPv4 or IPv6 prefix", proxy)
		}
	}
	cfg.TrustedProxies = slices.Clone(cfg.TrustedProxies)
	cfg.Logger = cmp.Or(cfg.Logger, slog.Default()).With("block", string(pkg))
	if cfg.OnError == nil {
		cfg.OnError = httpx.WriteError
	}
	m := &middleware{limiter: l, cfg: cfg}
	return func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if err := m.admit(w.Header(), r); err != nil {
				cfg.OnError(w, r, err)
				return
			}
			next.ServeHTTP(w, r)
		})
	}, nil
}

func (m *middleware) admit(header http.Header, r *http.Request) error {
	var req Request
	if m.cfg.Request != nil {
		req = m.cfg.Request(r)
	}
	if req.Key == "" {
		req.Key = m.addressKey(r)
	}
	res, err := m.limiter.Take(r.Context(), req)
	if err != nil && errors.Is(err, ErrInvalid) && !errors.Is(err, ErrTooLarge) {
		return block.ServerFault(err) // the rules and the cost are the service's choice
	} else if err != nil {
		return err
	}
	m.describe(header, &res)
	if !res.Allowed {
		return &LimitError{Result: res}
	}
	return nil
}

func (m *middleware) addressKey(r *http.Request) string {
	if len(r.Header[forwardedFor]) > 0 {
		peer := httpx.ParseAddr(r.RemoteAddr)
		if (peer.IsPrivate() || peer.IsLoopback() || !peer.IsValid()) && !isTrusted(r, peer, m.cfg.TrustedProxies) {
			m.warned.Do(func() {
				m.cfg.Logger.Warn("a proxy that is not in TrustedProxies forwards requests, "+
					"so all its users share one limit", "proxy", peer)
			})
		}
	} else if peer, err := netip.ParseAddrPort(r.RemoteAddr); err == nil && peer.Addr().Is4() {
		// An IPv4 address has one spelling, so the request has its key already.
		return r.RemoteAddr[:strings.LastIndexByte(r.RemoteAddr, ':')]
	}
	return AddressKey(ClientIP(r, m.cfg.TrustedProxies))
}

// describe adds to the headers, which are lists, so that limiters can be stacked. It runs for
// every request, so the fields' names are in canonical form.
func (m *middleware) describe(header http.Header, res *Result) {
	reset := res.ResetAfter
	if !res.Allowed {
		// The two headers must not name different moments.
		reset = max(res.RetryAfter, 1)
		header.Set("Retry-After", httpx.Seconds(reset))
	}
	if res.Policy == "" {
		return
	}
	policy := m.policyOf(res)
	text := append(append(make([]byte, 0, 128), policy.quoted...), ";r="...)
	text = appendSeconds(append(strconv.AppendInt(text, int64(res.Remaining), 10), ";t="...), reset)

	values := []string{policy.text, string(text)}
	for i, field := range [...]string{"Ratelimit-Policy", "Ratelimit"} {
		if earlier := header[field]; len(earlier) > 0 {
			header[field] = append(earlier, values[i])
		} else {
			header[field] = values[i : i+1 : i+1]
		}
	}
}

// policyField is the RateLimit-Policy of one rule, which is formatted once for many requests.
type policyField struct {
	name         string
	limit        int
	window       time.Duration
	quoted, text string
}

func (m *middleware) policyOf(res *Result) *policyField {
	cached := &m.policies[(uint64(res.Limit)+uint64(res.Window))*0x9E3779B97F4A7C15>>58]
	p := cached.Load()
	if p == nil || p.name != res.Policy || p.limit != res.Limit || p.window != res.Window {
		p = &policyField{name: res.Policy, limit: res.Limit, window: res.Window, quoted: strconv.QuoteToASCII(res.Policy)}
		p.text = p.quoted + ";q=" + strconv.Itoa(p.limit) + ";w=" + httpx.Seconds(p.window)
		cached.Store(p)
	}
	return p
}

// appendSeconds rounds up, as [httpx.Seconds] does.
func appendSeconds(text []byte, d time.Duration) []byte {
	return strconv.AppendInt(text, int64((d+time.Second-1)/time.Second), 10)
}

// Status is [purlin.Status].
func Status(err error) (status int, detail string) { return purlin.Status(err) }
