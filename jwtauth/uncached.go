package jwtauth

import (
	"bufio"
	"net"
	"net/http"
)

// uncached is the writer of an answer that carries renewed cookies. The handler
// does not know of them, and may call its page public: a shared cache would then
// hand the session to the next visitor.
type uncached struct{ http.ResponseWriter }

func (w uncached) forbidCaching() {
	w.Header().Set("Cache-Control", "no-store")
}

func (w uncached) WriteHeader(status int) {
	w.forbidCaching()
	w.ResponseWriter.WriteHeader(status)
}

func (w uncached) Write(data []byte) (int, error) {
	w.forbidCaching()
	return w.ResponseWriter.Write(data)
}

func (w uncached) FlushError() error {
	w.forbidCaching()
	return http.NewResponseController(w.ResponseWriter).Flush()
}

// Flush is for handlers that look for an [http.Flusher].
func (w uncached) Flush() { _ = w.FlushError() }

// Hijack is for handlers that look for an [http.Hijacker].
func (w uncached) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

func (w uncached) Unwrap() http.ResponseWriter { return w.ResponseWriter }
