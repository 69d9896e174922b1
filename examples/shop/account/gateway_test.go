package account

import (
	"bytes"
	"context"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/authcode"
)

var aCode = authcode.Message{To: "+12025550143", Code: "012345", TTL: time.Minute}

func runGateway(t *testing.T, handler http.HandlerFunc) (_ *Gateway, stop func()) {
	t.Helper()
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	g, err := NewGateway(server.URL, func(context.Context, purlin.Event) {})
	require.NoError(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { assert.NoError(t, g.Run(ctx)) })
	stop = func() { cancel(); running.Wait() }
	t.Cleanup(stop)
	return g, stop
}

func TestSlowGatewayHoldsNoRequestAndAStopSendsWhatWaits(t *testing.T) {
	var sent atomic.Int32
	slow := make(chan struct{})
	g, stop := runGateway(t, func(http.ResponseWriter, *http.Request) { <-slow; sent.Add(1) })
	accepted := 0
	for g.Send(t.Context(), aCode) == nil {
		accepted++
	}
	assert.InDelta(t, gatewayBacklog, accepted, gatewayWorkers)
	close(slow)
	stop()
	assert.EqualValues(t, accepted, sent.Load())
}

func TestFailingGatewayIsReportedToTheBuyer(t *testing.T) {
	g, _ := runGateway(t, func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusBadGateway) })
	for range 10 {
		require.NoError(t, g.Send(t.Context(), aCode))
	}
	require.Eventually(t, func() bool { return g.downUntil.Load() > 0 }, time.Minute, time.Millisecond)
	assert.ErrorIs(t, g.Send(t.Context(), aCode), purlin.ErrUnavailable)
}

func TestEveryCodeThatIsDroppedIsLogged(t *testing.T) {
	var log bytes.Buffer
	defer slog.SetDefault(slog.Default())
	slog.SetDefault(slog.New(slog.NewTextHandler(&log, nil)))
	queued := make(chan struct{})
	g, stop := runGateway(t, func(w http.ResponseWriter, _ *http.Request) { <-queued; w.WriteHeader(http.StatusBadGateway) })
	for range 100 {
		require.NoError(t, g.Send(t.Context(), aCode))
	}
	close(queued)
	stop()
	assert.Equal(t, 100, strings.Count(log.String(), "did not take a code"))
	assert.Contains(t, log.String(), "the breaker is open")
	assert.NotContains(t, log.String(), aCode.Code)
}
