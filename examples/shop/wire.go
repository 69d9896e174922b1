package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/authcode"
	"github.com/purlin/purlin/bloom"
	"github.com/purlin/purlin/cache"
	"github.com/purlin/purlin/captcha"
	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/examples/shop/account"
	"github.com/purlin/purlin/examples/shop/admin"
	"github.com/purlin/purlin/examples/shop/catalog"
	"github.com/purlin/purlin/examples/shop/internal/database"
	"github.com/purlin/purlin/examples/shop/internal/keyfile"
	"github.com/purlin/purlin/examples/shop/internal/web"
	"github.com/purlin/purlin/examples/shop/order"
	"github.com/purlin/purlin/examples/shop/sale"
	"github.com/purlin/purlin/flashsale"
	"github.com/purlin/purlin/hotsearch"
	"github.com/purlin/purlin/idempotency"
	"github.com/purlin/purlin/jwtauth"
	"github.com/purlin/purlin/lock"
	"github.com/purlin/purlin/outbox"
	"github.com/purlin/purlin/passhash"
	"github.com/purlin/purlin/push"
	"github.com/purlin/purlin/ratelimit"
	"github.com/purlin/purlin/sensitive"
)

// saleWriters queue on a sale's row, so more would only take the pages' connections.
const saleWriters = 4

// shop is one instance. It keeps no state of its own, so any number can share a
// Redis, a database and a data folder.
type shop struct {
	db       *database.DB
	rdb      redis.UniversalClient
	captchas captcha.Service
	gateway  *account.Gateway // nil if codes go to the on-page phone
	hub      *push.Hub
	locks    *lock.Locks
	stock    *flashsale.Sales

	accounts *account.Service
	catalog  *catalog.Service
	orders   *order.Service
	sales    *sale.Service
	admin    *admin.Service

	handler http.Handler
	workers []func(context.Context) error // each runs until its context ends
	parts   []part
	closers []io.Closer
}

// part is a line of what the shop prints when it opens.
type part struct{ name, runsOn string }

// wire makes the whole shop. Close it afterwards, also after an error.
func (s *shop) wire(ctx context.Context, cfg config) error {
	// What the flags name comes first, so that a mistake there writes nothing.
	words, wordsToTry, err := s.openWords(cfg.words)
	if err != nil {
		return fmt.Errorf("-words: %w", err)
	}
	if cfg.smsURL != "" {
		if s.gateway, err = account.NewGateway(cfg.smsURL); err != nil {
			return fmt.Errorf("-sms-url: %w", err)
		}
	}
	if s.rdb, err = s.openRedis(ctx, cfg.redis); err != nil {
		return fmt.Errorf("-redis: %w", err)
	}
	unpaid, err := s.openQueue(ctx, cfg.amqp, s.rdb, "shop-unpaid")
	if err != nil {
		return fmt.Errorf("-amqp: %w", err)
	}
	if err := s.wireDatabase(ctx, cfg.db, cfg.data); err != nil {
		return err
	}

	key, err := keyfile.SigningKey(filepath.Join(cfg.data, "sessions.pem"))
	if err != nil {
		return err
	}
	if err := s.wireShared(); err != nil {
		return err
	}
	if err := s.wireAccounts(cfg.data, cfg.smsRegions, key); err != nil {
		return err
	}
	if err := s.wireCatalog(ctx, words, wordsToTry); err != nil {
		return err
	}
	if err := s.wireOrders(ctx, unpaid, cfg.payWithin); err != nil {
		return err
	}
	if err := s.wireSales(ctx); err != nil {
		return err
	}
	if err := s.wireAdmin(ctx, key, cfg.newPassword); err != nil {
		return err
	}
	guards, err := s.wireGuards()
	if err != nil {
		return err
	}
	s.handler = s.routes(cfg, guards)
	return nil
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

// wireShared makes the blocks that several features use.
func (s *shop) wireShared() (err error) {
	if s.hub, err = push.New(s.rdb, "shop", push.Config{}); err != nil {
		return err
	}
	s.own(s.hub)
	if s.locks, err = lock.New(s.rdb, "shop", lock.Config{TTL: 10 * time.Second}); err != nil {
		return err
	}
	s.own(s.locks)
	if s.stock, err = flashsale.New(s.rdb, "shop", flashsale.Config{Workers: saleWriters, Timeout: 5 * time.Second}); err != nil {
		return err
	}
	s.own(s.stock)

	if s.captchas != nil { // a test's, which cannot read pictures
		return nil
	}
	captchas, err := captcha.New(s.rdb, "shop", captcha.Config{})
	if err != nil {
		return err
	}
	s.own(captchas)
	s.captchas = captchas
	return nil
}

func (s *shop) wireAccounts(folder string, regions []string, key jwtauth.Key) error {
	secret, err := keyfile.Secret(filepath.Join(folder, "codes.key"))
	if err != nil {
		return err
	}

	var phone *account.Phone
	sending := authcode.Config{Secret: secret, NoEmail: true, Regions: regions}
	if len(regions) == 0 {
		sending.Regions = []string{"US"}
	}
	if s.gateway != nil {
		sending.Sender, s.workers = s.gateway, append(s.workers, s.gateway.Run)
		s.describe("codes", "posted to the SMS gateway")
	} else {
		phone = account.NewPhone(s.rdb, "shop")
		sending.Sender, sending.Regions = phone, append(sending.Regions, "*") // it is free
		s.describe("codes", "shown in an on-page phone")
	}
	codes, err := authcode.New(s.rdb, "shop", sending)
	if err != nil {
		return err
	}
	s.own(codes)

	sessions, err := jwtauth.New(s.rdb, "shop", jwtauth.Config{
		Issuer: "shop", Audience: "shop", Keys: []jwtauth.Key{key}, OnRefresh: account.KnownUsers(s.db),
	})
	if err != nil {
		return err
	}
	s.own(sessions)

	s.accounts, err = account.New(account.Config{
		DB: s.db, Captchas: s.captchas, Codes: codes, Phone: phone, Sessions: sessions,
		Cookies: jwtauth.Cookies{Name: "shop", Insecure: s.gateway == nil}, // loopback has no TLS
	})
	return err
}

func (s *shop) wireCatalog(ctx context.Context, words sensitive.Matcher, wordsToTry []string) error {
	filter, err := bloom.New(s.rdb, "shop-products", bloom.Config{Capacity: 10_000, FalsePositiveRate: 0.000001})
	if err != nil {
		return err
	}
	s.own(filter)
	ids := catalog.NewIDs(s.db, filter)
	if err := ids.Build(ctx); err != nil {
		return err
	}
	s.workers = append(s.workers, ids.Run)

	products, err := cache.New[catalog.Product](s.rdb, "shop-products-v1", cache.Config{Filter: ids})
	if err != nil {
		return err
	}
	s.own(products)

	trending, err := hotsearch.New(s.rdb, "shop", hotsearch.Config{
		Accept: func(term string) bool { return !words.Contains(term) },
		// The fewest that keep one search private. Someone who tries the shop alone
		// gets there by searching once signed out and once signed in.
		MinVoters: 2,
	})
	if err != nil {
		return err
	}
	s.own(trending)

	votes, err := ratelimit.New(s.rdb, "shop-votes", ratelimit.Config{
		Rules: []ratelimit.Rule{ratelimit.TokenBucket(30, time.Hour, 8)},
	})
	if err != nil {
		return err
	}
	s.own(votes)

	s.catalog = catalog.New(catalog.Config{
		DB: s.db, Products: products, Trending: trending, AccountVotes: votes, Words: words, WordsToTry: wordsToTry,
	})
	return nil
}

func (s *shop) wireOrders(ctx context.Context, unpaid delayqueue.Queue, payWithin time.Duration) error {
	tokens, err := idempotency.NewTokens(s.rdb, "shop", idempotency.TokenConfig{})
	if err != nil {
		return err
	}
	s.own(tokens)

	box, err := outbox.New(s.db.Pool, s.db.Dialect, "shop", outbox.Config{})
	if err != nil {
		return err
	}
	if err := box.Migrate(ctx); err != nil {
		return err
	}

	s.orders = order.New(order.Config{
		DB: s.db, Catalog: s.catalog, Tokens: tokens, Outbox: box, Sales: s.stock, Push: s.hub, PayWithin: payWithin,
	})
	s.describe("orders", "cancelled unless paid within "+web.Duration(payWithin))
	s.workers = append(s.workers,
		func(ctx context.Context) error {
			return box.Run(ctx, map[string]delayqueue.Scheduler{order.DeadlineQueue: unpaid})
		},
		func(ctx context.Context) error { return unpaid.Run(ctx, s.orders.HandleDeadline) },
		func(ctx context.Context) error {
			return s.locks.RunOn(ctx, "sweep", lock.Every(2*time.Second), s.orders.SweepLate)
		},
	)
	return s.orders.Sweep(ctx, time.Now()) // what fell due while the shop was shut
}

func (s *shop) wireSales(ctx context.Context) error {
	s.sales = sale.New(sale.Config{DB: s.db, Sales: s.stock, Orders: s.orders, Captchas: s.captchas, Push: s.hub})
	s.workers = append(s.workers,
		s.sales.RunBoard,
		func(ctx context.Context) error { return s.stock.Run(ctx, s.sales.WriteOrder) },
	)
	if err := lock.Do(ctx, s.locks, "first-sale", func(ctx context.Context, _ lock.Lease) error {
		return sale.CreateFirst(ctx, s.db)
	}); err != nil {
		return err
	}
	return s.sales.Refresh(ctx)
}

func (s *shop) wireAdmin(ctx context.Context, key jwtauth.Key, newPassword bool) error {
	passwords, err := passhash.New(passhash.Config{})
	if err != nil {
		return err
	}
	sessions, err := jwtauth.New(s.rdb, "shop-admin", jwtauth.Config{
		Issuer: "shop", Audience: "shop-admin", Keys: []jwtauth.Key{key}, MaxIdle: 12 * time.Hour,
	})
	if err != nil {
		return err
	}
	s.own(sessions)
	if s.admin, err = admin.New(admin.Config{
		DB: s.db, Passwords: passwords, Catalog: s.catalog, Orders: s.orders, Sales: s.sales,
		Sessions: sessions, Cookies: jwtauth.Cookies{Name: "merchant", Insecure: s.gateway == nil},
	}); err != nil {
		return err
	}

	generate := s.admin.FirstPassword
	if newPassword {
		generate = s.admin.NewPassword
	}
	password, err := generate(ctx)
	if password != "" {
		fmt.Printf("The merchant's password, for /admin, is shown only this once: %s\n", password)
	}
	return err
}

func (s *shop) describe(name, runsOn string) { s.parts = append(s.parts, part{name, runsOn}) }

func (s *shop) own(c io.Closer) { s.closers = append(s.closers, c) }

// close goes backwards, so that each block still has its Redis.
func (s *shop) close() (err error) {
	for _, c := range slices.Backward(s.closers) {
		err = errors.Join(err, c.Close())
	}
	return err
}
