package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/purlin/purlin/examples/shop/internal/web"
)

// listen keeps to loopback without a gateway, since whoever reaches the on-page phone
// can sign in as anybody.
func listen(addr string, gateway bool) (*net.TCPListener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, err
	}
	if !gateway && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%q is beyond loopback, and the shop shows sign-in codes to every visitor; use an address such as 127.0.0.1:8080, or -sms-url", addr)
	}
	return net.ListenTCP("tcp", resolved)
}

func serve(ctx context.Context, listener *net.TCPListener, handler http.Handler) error {
	trackUnused := closeUnused(ctx)
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       web.RequestTimeout,
		WriteTimeout:      2 * web.RequestTimeout, // leaves time to say that a request timed out
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelError),
		ConnState: func(conn net.Conn, state http.ConnState) {
			trackUnused(conn, state)
			conn.(*politeConn).enter(state)
		},
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(politeListener{listener}) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), server.WriteTimeout)
	defer cancel()
	return server.Shutdown(ctx)
}

// closeUnused closes, when ctx ends, the connections that have sent no request.
// Browsers open them ahead of need, and Shutdown would wait five seconds for each.
func closeUnused(ctx context.Context) func(net.Conn, http.ConnState) {
	var unused sync.Map
	return func(conn net.Conn, state http.ConnState) {
		if state == http.StateNew {
			unused.Store(conn, context.AfterFunc(ctx, func() { conn.Close() }))
		} else if keep, ok := unused.LoadAndDelete(conn); ok {
			keep.(func() bool)()
		}
	}
}

// politeListener accepts connections that answer slow headers with 408, where net/http
// would hang up without a word.
type politeListener struct{ *net.TCPListener }

func (l politeListener) Accept() (net.Conn, error) {
	conn, err := l.AcceptTCP()
	if err != nil {
		return nil, err
	}
	return &politeConn{TCPConn: conn}, nil
}

type politeConn struct {
	*net.TCPConn
	inHandler atomic.Bool // a request's headers have all come
	begun     atomic.Bool // some of them have
}

func (c *politeConn) enter(state http.ConnState) {
	c.inHandler.Store(state != http.StateNew && state != http.StateIdle)
	c.begun.Store(false)
}

func (c *politeConn) Read(p []byte) (int, error) {
	n, err := c.TCPConn.Read(p)
	switch {
	case c.inHandler.Load():
	case n > 0:
		c.begun.Store(true)
	case c.begun.Load() && errors.Is(err, os.ErrDeadlineExceeded):
		const why = "The request's headers took too long to arrive.\n"
		_ = c.SetWriteDeadline(time.Now().Add(time.Second))
		fmt.Fprintf(c, "HTTP/1.1 408 Request Timeout\r\nConnection: close\r\nContent-Type: text/plain\r\nContent-Length: %d\r\n\r\n%s", len(why), why)
		_ = c.CloseWrite() // net/http closes the rest
	}
	return n, err
}
