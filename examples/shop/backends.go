package main

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"strings"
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

// openWords also returns words that a visitor may be told to try: none from a
// real list.
func (s *shop) openWords(path string) (filter *sensitive.Filter, toTry []string, err error) {
	if path == "" {
		toTry = []string{"darn", "heck", "rubbish", "笨蛋"}
		s.describe("words", "built in: "+strings.Join(toTry, ", "))
		filter, err = sensitive.New(sensitive.Words(toTry...), sensitive.Config{})
		return filter, toTry, err
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, nil, err
	}
	defer file.Close()
	words, err := sensitive.ReadWords(file)
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", path, err)
	}
	if len(words) == 0 {
		return nil, nil, fmt.Errorf("%s holds no words", path)
	}
	s.describe("words", fmt.Sprintf("%d from %s", len(words), path))
	filter, err = sensitive.New(words, sensitive.Config{})
	return filter, nil, err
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

func (s *shop) openQueue(ctx context.Context, rawURL string, rdb redis.UniversalClient, name string) (delayqueue.Queue, error) {
	if rawURL == "" {
		queue, err := redisqueue.New(rdb, name, delayqueue.Config{})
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
	queue, err := rabbitqueue.New(rabbitqueue.Broker{URLs: []string{rawURL}}, name, delayqueue.Config{})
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
