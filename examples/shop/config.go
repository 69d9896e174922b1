package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"
	"time"
)

type config struct {
	addr, data, db, redis, amqp, words string
	cpuProfile                         string
	newPassword                        bool
	payWithin                          time.Duration
}

// parseConfig reads the flags, and the environment for those that are not given.
// It tells out what is wrong.
func parseConfig(args []string, getenv func(string) string, out io.Writer) (config, error) {
	var cfg config
	flags := flag.NewFlagSet("shop", flag.ContinueOnError)
	flags.SetOutput(out)
	flags.StringVar(&cfg.addr, "addr", "127.0.0.1:8080", "the loopback `address` to listen on; port 0 picks a free one")
	flags.StringVar(&cfg.data, "data", "shop-data", "the `folder` for the generated keys and the SQLite file")
	flags.StringVar(&cfg.db, "db", "", "a postgres:// or mysql:// `URL`, in place of the SQLite file")
	flags.StringVar(&cfg.redis, "redis", "", "a redis://, redis+sentinel:// or redis+cluster:// `URL`, in place of the embedded Redis")
	flags.StringVar(&cfg.amqp, "amqp", "", "RabbitMQ's amqp:// `URL`, to keep the delay queue there and not in Redis")
	flags.StringVar(&cfg.words, "words", "", "a `file` with one banned word a line, in place of the built-in list")
	flags.DurationVar(&cfg.payWithin, "pay-within", 30*time.Minute, "how long an order may stay unpaid")
	flags.StringVar(&cfg.cpuProfile, "cpu-profile", "", "a `file` for a CPU profile, from the opening to the stop")
	flags.BoolVar(&cfg.newPassword, "new-password", false, "replace the merchant's password, and print the new one")
	flags.VisitAll(func(f *flag.Flag) { f.Usage += " [$" + variable(f) + "]" })
	if err := flags.Parse(args); err != nil {
		return cfg, err
	}

	err := errors.Join(fillFromEnvironment(flags, getenv), cfg.check())
	if flags.NArg() > 0 {
		err = errors.New("it takes flags only; see -help")
	}
	if err != nil {
		fmt.Fprintln(out, "shop:", err)
	}
	return cfg, err
}

// fillFromEnvironment does not make the variables the flags' defaults: -help
// would print those, passwords and all.
func fillFromEnvironment(flags *flag.FlagSet, getenv func(string) string) (err error) {
	given := map[string]bool{}
	flags.Visit(func(f *flag.Flag) { given[f.Name] = true })
	flags.VisitAll(func(f *flag.Flag) {
		value := getenv(variable(f))
		if value != "" && !given[f.Name] && f.Value.Set(value) != nil {
			err = fmt.Errorf("%s: %q is not a value for -%s", variable(f), value, f.Name)
		}
	})
	return err
}

func variable(f *flag.Flag) string {
	return "SHOP_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
}

func (cfg *config) check() error {
	if cfg.data == "" {
		return errors.New("-data must name a folder")
	}
	if cfg.payWithin < time.Second || cfg.payWithin > 30*24*time.Hour {
		return errors.New("-pay-within must be from 1s to 720h, such as 30m")
	}
	return nil
}
