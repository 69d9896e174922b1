// Command push serves a page that shows the server's time, as it is pushed:
//
//	go run ./examples/push
package main

import (
	"context"
	"fmt"
	"log"
	"net/http"
	"time"

	"github.com/purlin/purlin/memredis"
	"github.com/purlin/purlin/push"
)

const page = `<!doctype html><title>push</title><h1 id="clock">Connecting</h1>
<script>
(function listen() {
  const socket = new WebSocket("ws://" + location.host + "/events");
  socket.onmessage = (event) => { document.getElementById("clock").textContent = event.data; };
  socket.onclose = () => setTimeout(listen, 500 + 2000 * Math.random());
})();
</script>`

func main() {
	redis, err := memredis.Start()
	if err != nil {
		panic(err)
	}
	defer redis.Close()
	hub, err := push.New(redis.Client(), "example", push.Config{})
	if err != nil {
		panic(err)
	}
	defer hub.Close()

	go func() {
		for now := range time.Tick(time.Second) {
			if err := hub.Publish(context.Background(), "clock", []byte(now.Format(time.TimeOnly))); err != nil {
				log.Print(err)
			}
		}
	}()

	mux := http.NewServeMux()
	mux.HandleFunc("GET /{$}", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	mux.Handle("GET /events", hub.Handler(func(*http.Request) ([]string, error) { return []string{"clock"}, nil }))
	server := &http.Server{Addr: "127.0.0.1:8080", Handler: mux, ReadHeaderTimeout: 5 * time.Second}
	fmt.Println("Open http://" + server.Addr)
	panic(server.ListenAndServe())
}
