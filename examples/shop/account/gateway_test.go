package account

import (
	"bytes"
	"context"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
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

// captureLog takes the default logger's output, which passes through package log.
func captureLog(t *testing.T) *bytes.Buffer {
	var logged bytes.Buffer
	usual := log.Writer()
	log.SetOutput(&logged)
	t.Cleanup(func() { log.SetOutput(usual) })
	return &logged
}

func TestEveryCodeThatIsDroppedIsLogged(t *testing.T) {
	logged := captureLog(t)
	queued := make(chan struct{})
	g, stop := runGateway(t, func(w http.ResponseWriter, _ *http.Request) { <-queued; w.WriteHeader(http.StatusBadGateway) })
	for range 100 {
		require.NoError(t, g.Send(t.Context(), aCode))
	}
	close(queued)
	stop()
	assert.Equal(t, 100, strings.Count(logged.String(), "did not take a code"))
	assert.Contains(t, logged.String(), "the breaker is open")
	assert.NotContains(t, logged.String(), aCode.Code)
}

type hungTransport struct{}

func (hungTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestCodesThatAStopLeavesUnsentAreLogged(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		logged := captureLog(t)
		g, err := NewGateway("http://127.0.0.1", func(context.Context, purlin.Event) {})
		require.NoError(t, err)
		g.client.Transport = hungTransport{}
		for range 100 {
			require.NoError(t, g.Send(t.Context(), aCode))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		began := time.Now()
		require.NoError(t, g.Run(ctx))
		assert.Equal(t, time.Second+gatewayTimeout, time.Since(began))
		assert.Equal(t, 100, strings.Count(logged.String(), "did not take a code"))
	})
}
