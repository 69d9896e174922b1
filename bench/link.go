package main

import (
	"io"
	"net"
	"sync"
	"time"
)

// slowLink returns a loopback address that leads to Redis, with each reply held
// for delay. Replies wait side by side, as on a long wire.
func (b *bench) slowLink(delay time.Duration) string {
	listener := must(new(net.ListenConfig).Listen(b.ctx, "tcp", "127.0.0.1:0"))
	b.later(listener.Close)
	go func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			go b.relay(client, delay)
		}
	}()
	return listener.Addr().String()
}

// relay ends when either side closes; a failure shows as the client's error.
func (b *bench) relay(client net.Conn, delay time.Duration) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(b.ctx, "tcp", b.server.Addr)
	if err != nil {
		return
	}
	type reply struct {
		data []byte
		due  time.Time
	}
	replies := make(chan reply, 64)
	var pumps sync.WaitGroup
	defer pumps.Wait()
	pumps.Go(func() {
		_, _ = io.Copy(server, client)
		_ = server.Close()
	})
	pumps.Go(func() {
		defer close(replies)
		buf := make([]byte, 64<<10)
		for n, err := server.Read(buf); err == nil; n, err = server.Read(buf) {
			replies <- reply{data: append([]byte(nil), buf[:n]...), due: time.Now().Add(delay)}
		}
	})
	for r := range replies {
		time.Sleep(time.Until(r.due))
		_, _ = client.Write(r.data)
	}
}
