// Package subscription gives a block instance one Redis subscription, however
// many of its callers wait, and tells it when notices may have been missed.
//
// Pub/sub delivers at most once, so a notice only ever shortens a wait: whoever
// waits also polls, slowly.
package subscription

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/internal/rediscall"
	"github.com/purlin/purlin/internal/worker"
)

const (
	// quiet is how long the server may be silent before it is pinged, and then
	// how long it has to answer.
	quiet = 500 * time.Millisecond
	// overdue leaves room for a goroutine that a saturated process is slow to run.
	overdue = 2 * time.Second

	minBackOff = 20 * time.Millisecond
	maxBackOff = time.Second
)

// Listener hears of everything on the channel. Its functions, which may be nil,
// are called one at a time and must not block.
type Listener struct {
	// Notice gets each message.
	Notice func(message string)
	// Doubt is called whenever notices may have been missed: after Sure has
	// turned false, and again before it turns true.
	Doubt func()
}

// Subscription listens to one channel.
type Subscription struct {
	rdb      redis.UniversalClient
	channel  string
	listener Listener
	sure     atomic.Bool

	ctx    context.Context
	cancel context.CancelFunc
	start  sync.Once
	gone   chan struct{} // closed when the goroutine has ended, or will never start

	mu       sync.Mutex
	watchers map[string]map[chan struct{}]struct{}
}

// New does no I/O: the first Start or Watch subscribes.
func New(rdb redis.UniversalClient, channel string, listener Listener) *Subscription {
	ctx, cancel := context.WithCancel(context.Background())
	return &Subscription{
		rdb: rdb, channel: channel, listener: listener, ctx: ctx, cancel: cancel, gone: make(chan struct{}),
		watchers: map[string]map[chan struct{}]struct{}{},
	}
}

// Start subscribes in the background, and again whenever the connection fails.
// It can be repeated.
func (s *Subscription) Start() {
	s.start.Do(func() { go s.run() })
}

// Sure reports whether notices are arriving. It notices a silent connection
// within a second or two.
func (s *Subscription) Sure() bool {
	return s.sure.Load()
}

// Watch returns a channel that is signalled when the message is published, or
// may have been. Call it before looking at what you wait for, and stop after.
func (s *Subscription) Watch(message string) (wake <-chan struct{}, stop func()) {
	signal := make(chan struct{}, 1)
	s.mu.Lock()
	if s.watchers[message] == nil {
		s.watchers[message] = map[chan struct{}]struct{}{}
	}
	s.watchers[message][signal] = struct{}{}
	s.mu.Unlock()
	s.Start()
	return signal, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.watchers[message], signal)
		if len(s.watchers[message]) == 0 {
			delete(s.watchers, message)
		}
	}
}

// Close ends the subscription and waits for its goroutine. It can be repeated.
func (s *Subscription) Close() {
	s.cancel()
	s.start.Do(func() { close(s.gone) })
	select {
	case <-s.gone:
	case <-time.After(rediscall.CloseGrace): // go-redis is stuck greeting a hung server
	}
}

func (s *Subscription) run() {
	defer close(s.gone)
	for wait := minBackOff; ; wait = min(2*wait, maxBackOff) {
		if s.listen() {
			wait = minBackOff
		}
		if !worker.Sleep(s.ctx, wait) {
			return
		}
	}
}

// listen serves one connection until it fails, and reports whether it ever
// worked.
func (s *Subscription) listen() (worked bool) {
	pubsub := s.rdb.Subscribe(s.ctx, s.channel)
	defer pubsub.Close()
	// Closing is the only way to interrupt a read.
	defer context.AfterFunc(s.ctx, func() { _ = pubsub.Close() })()
	// Doubt comes first: go-redis may take seconds to close a hung connection.
	defer func() {
		if s.sure.Swap(false) {
			s.doubt()
		}
	}()

	pinged := false
	for {
		received, err := s.receive(pubsub)
		if errors.Is(err, os.ErrDeadlineExceeded) && !pinged && pubsub.Ping(s.ctx) == nil {
			pinged = true
			continue
		}
		if err != nil {
			return worked
		}
		pinged = false
		switch received := received.(type) {
		case *redis.Subscription:
			worked = true
			s.doubt()
			s.sure.Store(true)
		case *redis.Message:
			s.notice(received.Payload)
		}
	}
}

// receive reads the next message. When a connection breaks, go-redis dials a new
// one before it returns the error, which can take seconds; the timer raises the
// doubt meanwhile.
func (s *Subscription) receive(pubsub *redis.PubSub) (any, error) {
	raised := make(chan struct{})
	late := time.AfterFunc(overdue, func() {
		defer close(raised)
		if s.sure.Swap(false) {
			s.doubt()
		}
	})
	received, err := pubsub.ReceiveTimeout(s.ctx, quiet)
	if !late.Stop() {
		<-raised
		return nil, errors.New("subscription: the connection stalled")
	}
	return received, err
}

func (s *Subscription) notice(message string) {
	if s.listener.Notice != nil {
		s.listener.Notice(message)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	signalAll(s.watchers[message])
}

func (s *Subscription) doubt() {
	if s.listener.Doubt != nil {
		s.listener.Doubt()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, watchers := range s.watchers {
		signalAll(watchers)
	}
}

func signalAll(watchers map[chan struct{}]struct{}) {
	for signal := range watchers {
		worker.Signal(signal)
	}
}
