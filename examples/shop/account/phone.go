package account

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin"
	"github.com/purlin/purlin/authcode"
)

const inboxSize = 100

// Phone stands in for an SMS gateway: it receives every number's messages, and
// shows them to anyone. Its inbox is in Redis, so that every instance has it.
type Phone struct {
	rdb redis.UniversalClient
	key string
}

type message struct {
	To      string    `json:"to"`
	Code    string    `json:"code"`
	Expires time.Time `json:"expires"`
}

func newMessage(m authcode.Message) message {
	return message{m.To, m.Code, time.Now().Add(m.TTL).UTC().Truncate(time.Second)}
}

// NewPhone returns the phone of the shop with this name.
func NewPhone(rdb redis.UniversalClient, name string) *Phone {
	return &Phone{rdb: rdb, key: name + ":phone:v1"}
}

// Send implements [authcode.Sender].
func (p *Phone) Send(ctx context.Context, m authcode.Message) error {
	entry, err := json.Marshal(newMessage(m))
	if err != nil {
		return err
	}
	_, err = p.rdb.TxPipelined(ctx, func(tx redis.Pipeliner) error {
		tx.LPush(ctx, p.key, entry)
		tx.LTrim(ctx, p.key, 0, inboxSize-1)
		tx.Expire(ctx, p.key, m.TTL)
		return nil
	})
	if err != nil {
		return fmt.Errorf("%w: %w", purlin.ErrUnavailable, err)
	}
	return nil
}

// latest returns up to n messages that have not expired, the newest first.
func (p *Phone) latest(ctx context.Context, n int64) ([]message, error) {
	entries, err := p.rdb.LRange(ctx, p.key, 0, n-1).Result()
	if err != nil {
		return nil, fmt.Errorf("%w: %w", purlin.ErrUnavailable, err)
	}
	messages := []message{}
	for _, entry := range entries {
		var m message
		if err := json.Unmarshal([]byte(entry), &m); err != nil {
			return nil, err
		}
		if time.Now().Before(m.Expires) {
			messages = append(messages, m)
		}
	}
	return messages, nil
}
