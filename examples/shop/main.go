// Shop is a small, real shop that runs on Purlin's blocks. It needs nothing but Go:
//
//	go run ./examples/shop
//
// Start reading at wire.go, which makes every block and hands it to a feature,
// and at routes.go, which lists every page and API call.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"os"
	"os/signal"
	"runtime/pprof"
	"sync"
	"syscall"
	"time"

	"github.com/redis/go-redis/v9/logging"
	"golang.org/x/sync/errgroup"

	"github.com/purlin/purlin/examples/shop/internal/web"
)

func main() { new(shop).main() }

func (s *shop) main() {
	cfg, err := parseConfig(os.Args[1:], os.Getenv, os.Stderr)
	if errors.Is(err, flag.ErrHelp) {
		return
	} else if err != nil {
		os.Exit(2)
	}
	logging.Disable() // go-redis would log every failed dial; the blocks report an outage once

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	context.AfterFunc(ctx, stop) // a second signal ends the process at once
	if err := s.run(ctx, cfg); err != nil && !errors.Is(err, context.Canceled) {
		fmt.Fprintln(os.Stderr, "shop:", err)
		os.Exit(1)
	}
	fmt.Println("The shop has stopped.")
}

// run serves until ctx ends, and then finishes the work that it holds.
func (s *shop) run(ctx context.Context, cfg config) (err error) {
	listener, err := listen(cfg.addr, cfg.smsURL != "")
	if err != nil {
		return fmt.Errorf("-addr: %w", err)
	}
	defer listener.Close()

	defer func() { err = errors.Join(err, s.close()) }()
	if err := s.wire(ctx, cfg); err != nil {
		return err
	}

	if cfg.cpuProfile != "" {
		file, err := os.Create(cfg.cpuProfile)
		if err != nil {
			return fmt.Errorf("-cpu-profile: %w", err)
		}
		defer file.Close()
		if err := pprof.StartCPUProfile(file); err != nil {
			return fmt.Errorf("-cpu-profile: %w", err)
		}
		defer pprof.StopCPUProfile()
	}

	fmt.Printf("The shop is open at http://%s\n", listener.Addr())
	for _, p := range s.parts {
		fmt.Printf("  %-9s %s\n", p.name, p.runsOn)
	}

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return serve(ctx, listener, s.handler) })
	for _, worker := range s.workers {
		group.Go(func() error { return worker(ctx) })
	}
	return group.Wait()
}

// listen keeps to loopback without a gateway, since whoever reaches the on-page phone
// can sign in as anybody.
func listen(addr string, gateway bool) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", addr)
	if err != nil {
		return nil, err
	}
	if !gateway && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("%q is beyond loopback, and the shop shows sign-in codes to every visitor; use an address such as 127.0.0.1:8080, or -sms-url", addr)
	}
	return net.ListenTCP("tcp", resolved)
}

func serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	server := &http.Server{
		Handler:           handler,
		ReadHeaderTimeout: 5 * time.Second,
		ReadTimeout:       web.RequestTimeout,
		WriteTimeout:      2 * web.RequestTimeout, // leaves time to say that a request timed out
		IdleTimeout:       time.Minute,
		MaxHeaderBytes:    64 << 10,
		ConnState:         closeUnused(ctx),
		ErrorLog:          slog.NewLogLogger(slog.Default().Handler(), slog.LevelError),
	}
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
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
