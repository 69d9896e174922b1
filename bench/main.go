// Command bench measures each block beside the library that a user would
// otherwise pick, in one run, and prints a table of ratios:
//
//	go run -C bench . [-only ratelimit]
//
// docs/performance.md gives the method, and the Debian packages that it needs.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"log/slog"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/zeromicro/go-zero/core/logx"

	"github.com/purlin/purlin/internal/test/testserver"
)

type suite struct {
	block string
	run   func(*bench)
}

var suites = []suite{
	{"sensitive", benchSensitive},
	{"sensitive", benchWordLists},
	{"redislist", benchRedisList},
	{"redislist", benchListEdits},
	{"hotsearch", benchHotsearch},
	{"ratelimit", benchRatelimit},
	{"ratelimit", benchLimiterControls},
	{"bloom", benchBloom},
	{"bloom", benchBloomUpkeep},
	{"cache", benchCache},
	{"delayqueue", benchRedisQueue},
	{"delayqueue", benchRabbitQueue},
	{"authcode", benchAuthcode},
	{"totp", benchTOTP},
	{"captcha", benchCaptcha},
	{"passhash", benchPasshash},
	{"jwtauth", benchSessions},
	{"jwtauth", benchJWT},
	{"sso", benchSSO},
	{"oauthlogin", benchOAuthLogin},
	{"oauthlogin", benchProviders},
	{"request", benchRequest},
	{"idempotency", benchIdempotency},
	{"idempotency", benchRequestControls},
	{"resilience", benchResilience},
	{"push", benchPush},
	{"lock", benchLock},
	{"cron", benchCron},
	{"cron", benchCronControls},
	{"outbox", benchOutbox},
	{"outbox", benchOutboxControls},
	{"saga", benchSaga},
	{"saga", benchSagaControls},
	{"flashsale", benchFlashsale},
	{"flashsale", benchSaleControls},
	{"liveconfig", benchLiveconfig},
	{"console", benchMeter},
	{"console", benchConsole},
	{"contrib", benchGin},
	{"contrib", benchEcho},
	{"contrib", benchGRPC},
	{"contrib", benchOTel},
	{"contrib", benchTracing},
	{"memory", benchMemory},
}

// quiet is the logger of rows whose work fails on purpose.
var quiet = slog.New(slog.DiscardHandler)

// bench is one run.
type bench struct {
	ctx    context.Context // can be cancelled, as a request's can
	rounds int
	length time.Duration // of a round
	match  *regexp.Regexp
	server *testserver.RedisProcess

	requests [callers]context.Context // see request

	block   string // being measured
	rows    []row
	closers []func() error
}

func main() {
	log.SetFlags(0)
	logx.Disable() // go-zero prints statistics once it is imported
	if err := run(); err != nil {
		log.Fatal("bench: ", err)
	}
}

func run() (err error) {
	b := &bench{}
	only := flag.String("only", "", "measure just this `block`")
	chart := flag.String("chart", "", "also draw the ratios in this SVG `file`")
	profile := flag.String("cpuprofile", "", "write a CPU profile to this `file`")
	b.match = regexp.MustCompile("")
	flag.TextVar(b.match, "match", b.match, "measure just the rows whose work matches this `regexp`")
	flag.IntVar(&b.rounds, "rounds", 11, "rounds for each side of a row")
	flag.DurationVar(&b.length, "round", 150*time.Millisecond, "length of a round")
	flag.Parse()
	picked := slices.DeleteFunc(slices.Clone(suites), func(s suite) bool { return *only != "" && s.block != *only })
	if len(picked) == 0 {
		return fmt.Errorf("there is no benchmark of %q", *only)
	}
	if b.rounds < 1 || b.length <= 0 {
		return errors.New("-rounds and -round must be positive")
	}

	defer catch(&err)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()
	b.ctx, b.server = ctx, must(startRedis())
	defer b.server.Stop()
	for i := range b.requests {
		request, cancel := context.WithCancel(ctx)
		defer cancel()
		b.requests[i] = request
	}
	if *profile != "" {
		file := must(os.Create(*profile))
		defer file.Close()
		check(pprof.StartCPUProfile(file))
		defer pprof.StopCPUProfile()
	}

	fmt.Print(tableHead)
	for _, s := range picked {
		b.runSuite(s)
	}
	if *chart != "" {
		return os.WriteFile(*chart, drawChart(b.rows), 0o644)
	}
	return nil
}

func startRedis() (*testserver.RedisProcess, error) {
	return testserver.StartRedis(cmp.Or(os.Getenv("PURLIN_REDIS_SERVER"), "redis-server"))
}

func (b *bench) runSuite(s suite) {
	b.block, b.closers = s.block, nil
	s.run(b)
	for _, closer := range slices.Backward(b.closers) {
		check(closer())
	}
	b.flush()
}

// request returns the context for a numbered call that derives another from it. Requests have a
// context each, and goroutines that shared one would mostly wait for its lock.
func (b *bench) request(n int) context.Context { return b.requests[n%callers] }

// later runs closer when the block has been measured.
func (b *bench) later(closer func() error) {
	b.closers = append(b.closers, closer)
}

// client returns a client with a connection for every goroutine, so that no peer
// waits for the pool.
func (b *bench) client() *redis.Client {
	return b.clientOf(b.server.Addr)
}

func (b *bench) clientOf(addr string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: addr, PoolSize: callers})
	b.later(client.Close)
	return client
}

func (b *bench) flush() {
	check(b.server.Admin.FlushAll(b.ctx).Err())
}
