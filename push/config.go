package push

import (
	"cmp"
	"log/slog"
	"net/http"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/internal/httpx"
)

// Config holds a Hub's settings. A zero field means its default.
type Config struct {
	// TrustedOrigins are the other sites whose pages may connect, such as
	// "https://app.example.com" or "https://*.example.com". A browser sends cookies
	// with any site's WebSocket, so the default is none: the same origin only.
	TrustedOrigins []string

	// MaxAge is when a connection is closed, so that its user's right to listen is
	// checked again. Each goes up to a tenth sooner, which spreads the reconnects.
	// Default: 15 minutes.
	MaxAge time.Duration

	// Ping is the time between pings, and how long a client has to answer one.
	// Default: 25 s, which is within most proxies' idle timeouts.
	Ping time.Duration

	// MaxConnections is how many connections this Hub holds. Default: 10,000.
	MaxConnections int

	// Buffer is how many bytes may wait for one connection before it is dropped.
	// It must be at least twice MaxBody. Default: 1 MiB.
	Buffer int

	// OnError answers a request that is refused, in place of the default problem
	// details; [purlin.Status] gives the status.
	OnError func(http.ResponseWriter, *http.Request, error)

	// Observer gets the op "publish"; "connect" with the outcome "ok" or "refused"; and
	// "disconnect" with "gone", "slow", "aged", "unauthorized", "interrupted" or "closing".
	Observer purlin.Observer

	// Logger is told when an outage closes connections. Default: slog.Default().
	Logger *slog.Logger
}

func (c *Config) complete() error {
	c.MaxAge = cmp.Or(c.MaxAge, 15*time.Minute)
	c.Ping = cmp.Or(c.Ping, 25*time.Second)
	c.MaxConnections = cmp.Or(c.MaxConnections, 10_000)
	c.Buffer = cmp.Or(c.Buffer, 1<<20)
	c.TrustedOrigins = slices.Clone(c.TrustedOrigins)
	if c.OnError == nil {
		c.OnError = httpx.WriteError
	}
	if c.MaxAge < 0 || c.Ping < 0 || c.MaxConnections < 0 {
		return pkg.Invalid("MaxAge, Ping and MaxConnections cannot be negative")
	}
	if c.Buffer < 2*MaxBody {
		return pkg.Invalid("Buffer must be at least %d bytes, not %d", 2*MaxBody, c.Buffer)
	}
	for _, origin := range c.TrustedOrigins {
		if _, err := path.Match(origin, ""); err != nil || !strings.Contains(origin, "://") {
			return pkg.Invalid("the origin %q is not of the form https://app.example.com", origin)
		}
	}
	return nil
}
