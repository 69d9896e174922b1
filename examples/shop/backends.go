package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/delayqueue/rabbitqueue"
	"github.com/purlin/purlin/delayqueue/redisqueue"
	"github.com/purlin/purlin/examples/shop/internal/connect"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/examples/shop/order"
	"github.com/purlin/purlin/memredis"
	"github.com/purlin/purlin/sensitive"
)

// answerWithin is how long a server has at the start. The blocks would wait for
// it, but a mistyped URL is better found now.
const answerWithin = 3 * time.Second

// builtInWords are harmless, so a visitor may be told to try them.
var builtInWords = []string{"darn", "heck", "rubbish", "笨蛋"}

func readWords(path string) ([]sensitive.Word, error) {
	if path == "" {
		return sensitive.Words(builtInWords...), nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	words, err := sensitive.ReadWords(file)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(words) == 0 {
		return nil, fmt.Errorf("%s holds no words", path)
	}
	return words, nil
}

func (s *shop) wireDatabase(ctx context.Context, rawURL, folder string) (err error) {
	if rawURL != "" {
		if s.db, err = s.openDatabase(ctx, rawURL); err != nil {
			return fmt.Errorf("-db: %w", err)
		}
	}
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return fmt.Errorf("-data: %w", err)
	}
	if rawURL == "" {
		path := filepath.Join(folder, "shop.db")
		if s.db, err = database.OpenFile(ctx, path); err != nil {
			return fmt.Errorf("-data: %w", err)
		}
		s.own(s.db)
		s.describe("database", "SQLite at "+path)
	}
	if err := s.db.Migrate(ctx); err != nil {
		return fmt.Errorf("migrating the database: %w", err)
	}
	return nil
}

func (s *shop) openDatabase(ctx context.Context, rawURL string) (*database.DB, error) {
	u, err := connect.ParseURL(rawURL)
	if err != nil {
		return nil, err
	}
	db, err := database.OpenURL(u)
	if err != nil {
		return nil, err
	}
	s.own(db)
	s.describe("database", printable(u))
	return db, reach(ctx, u, db.Pool.PingContext)
}

func (s *shop) openRedis(ctx context.Context, rawURL string) (redis.UniversalClient, error) {
	if rawURL == "" {
		server, err := memredis.Start()
		if err != nil {
			return nil, err
		}
		s.own(server)
		s.describe("redis", "embedded; a restart signs everyone out")
		return server.Client(), nil
	}
	u, err := connect.ParseURL(rawURL)
	if err != nil {
		return nil, err
	}
	rdb, err := connect.Redis(*u)
	if err != nil {
		return nil, err
	}
	s.own(rdb)
	s.describe("redis", printable(u))
	return rdb, reach(ctx, u, func(ctx context.Context) error { return rdb.Ping(ctx).Err() })
}

func reach(ctx context.Context, u *url.URL, ping func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	if err := ping(ctx); err != nil {
		return fmt.Errorf("cannot reach %s: %w", printable(u), err)
	}
	return nil
}

// queue is what both back ends are.
type queue interface {
	delayqueue.Queue
	delayqueue.Inspector
}

func (s *shop) openQueue(ctx context.Context, rawURL, name string) (queue, error) {
	if rawURL == "" {
		queue, err := redisqueue.New(s.rdb, name, delayqueue.Config{Observer: s.meter.Observe})
		if err != nil {
			return nil, err
		}
		s.own(queue)
		s.describe("queue", "in Redis")
		return queue, nil
	}
	u, err := connect.ParseURL(rawURL)
	if err != nil {
		return nil, err
	}
	queue, err := rabbitqueue.New(rabbitqueue.Broker{URLs: []string{rawURL}}, name, delayqueue.Config{Observer: s.meter.Observe})
	if err != nil {
		return nil, err
	}
	s.own(queue)
	s.describe("queue", "RabbitMQ at "+printable(u))

	ctx, cancel := context.WithTimeout(ctx, 10*answerWithin)
	defer cancel()
	if _, err := queue.Stats(ctx); err != nil {
		return nil, fmt.Errorf("cannot reach %s: %w", printable(u), err)
	}
	// The first message declares the whole cascade. On a new broker that takes
	// seconds, by which the first order's cancellation would be late.
	if err := order.WarmUp(ctx, queue); err != nil {
		return nil, fmt.Errorf("cannot send to %s: %w", printable(u), err)
	}
	return queue, nil
}

// printable leaves out the user and the query, where passwords go.
func printable(u *url.URL) string {
	return u.Scheme + "://" + u.Host + u.Path
}
