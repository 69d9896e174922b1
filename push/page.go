package push

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"github.com/coder/websocket"

	"github.com/purlin/purlin/internal/worker"
)

const (
	// farewell is how long a connection that has ended gets to take its close frame.
	farewell = time.Second
	// overhead is charged to the buffer for each message, so that empty ones count too.
	overhead = 32
	// maxIncoming bounds what a page sends, which is read only to be thrown away.
	maxIncoming = 1024
)

// ending is why a connection ends: the reason in its close frame, and its event's outcome.
type ending string

const (
	gone        ending = "gone"
	slow        ending = "slow"
	aged        ending = "aged"
	interrupted ending = "interrupted"
	closing     ending = "closing"
)

func (e ending) status() websocket.StatusCode {
	switch e {
	case aged:
		return websocket.StatusNormalClosure
	case closing:
		return websocket.StatusGoingAway
	default:
		return websocket.StatusTryAgainLater
	}
}

// page is one connection.
type page struct {
	cfg    *Config
	topics []string
	tuned  bool // guarded by the audience's lock

	life   context.Context
	cancel context.CancelFunc
	once   sync.Once
	why    ending // set before life ends

	mail    chan struct{}
	mu      sync.Mutex
	backlog [][]byte
	bytes   int
}

func newPage(cfg *Config, topics []string) *page {
	p := &page{cfg: cfg, topics: topics, mail: make(chan struct{}, 1)}
	p.life, p.cancel = context.WithCancel(context.Background())
	return p
}

func (p *page) end(why ending) {
	p.once.Do(func() {
		p.why = why
		p.cancel()
	})
}

// offer never blocks. A page gets nothing that follows a message which it missed.
func (p *page) offer(body []byte) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.bytes+len(body)+overhead > p.cfg.Buffer {
		p.end(slow)
	}
	if p.life.Err() != nil {
		return
	}
	p.backlog, p.bytes = append(p.backlog, body), p.bytes+len(body)+overhead
	worker.Signal(p.mail)
}

func (p *page) next() (body []byte, ok bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if len(p.backlog) == 0 {
		p.backlog = nil
		return nil, false
	}
	body, p.backlog[0] = p.backlog[0], nil
	p.backlog, p.bytes = p.backlog[1:], p.bytes-len(body)-overhead
	return body, true
}

// serve returns when the connection is closed.
func (p *page) serve(ws *websocket.Conn) ending {
	// A read or write whose context ends cuts the connection.
	wire, cut := context.WithCancel(context.Background())
	var tasks sync.WaitGroup
	tasks.Go(func() { p.read(wire, ws) })
	tasks.Go(func() { p.write(wire, ws) })
	age := time.AfterFunc(p.cfg.MaxAge-rand.N(p.cfg.MaxAge/10+1), func() { p.end(aged) })
	defer age.Stop()

	pings := time.NewTicker(p.cfg.Ping)
	defer pings.Stop()
	for p.life.Err() == nil {
		select {
		case <-p.life.Done():
		case <-pings.C:
			tasks.Go(func() { p.promptly(wire, ws.Ping) })
		}
	}

	if p.why != gone {
		defer time.AfterFunc(farewell, cut).Stop()
		_ = ws.Close(p.why.status(), string(p.why)) // a page that cannot be told is cut off all the same
	}
	cut()
	_ = ws.CloseNow()
	tasks.Wait()
	return p.why
}

// read lets the library see pongs and close frames.
func (p *page) read(wire context.Context, ws *websocket.Conn) {
	ws.SetReadLimit(maxIncoming)
	for {
		if _, _, err := ws.Read(wire); err != nil {
			p.end(gone)
			return
		}
	}
}

func (p *page) write(wire context.Context, ws *websocket.Conn) {
	for p.life.Err() == nil {
		if body, ok := p.next(); ok {
			p.promptly(wire, func(ctx context.Context) error { return ws.Write(ctx, websocket.MessageText, body) })
			continue
		}
		select {
		case <-p.mail:
		case <-p.life.Done():
		}
	}
}

// promptly ends the page if send fails, or takes as long as the time between pings.
func (p *page) promptly(wire context.Context, send func(context.Context) error) {
	ctx, cancel := context.WithTimeout(wire, p.cfg.Ping)
	defer cancel()
	if send(ctx) != nil {
		p.end(gone)
	}
}
