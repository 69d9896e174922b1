package testserver

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin/internal/faultproxy"
)

// DebianRabbit is the server itself. The one on PATH is a wrapper, which turns
// into the rabbitmq user and uses the system's folders.
const DebianRabbit = "/usr/lib/rabbitmq/bin/rabbitmq-server"

// Rabbit is a running RabbitMQ broker, with an Erlang port mapper of its own.
type Rabbit struct {
	Addr string
	URL  string

	program, dir string
	settings     string
	env          []string
	epmd, server *Process
}

var sharedRabbit struct {
	sync.Once
	broker *Rabbit
	err    error
}

// SharedRabbit returns the broker that all of a package's tests share, since
// one takes seconds to start. It is Debian's, or the program that
// PURLIN_RABBITMQ_SERVER names.
func SharedRabbit(t testing.TB) *Rabbit {
	t.Helper()
	program := RabbitProgram(t)
	sharedRabbit.Do(func() {
		if sharedRabbit.broker, sharedRabbit.err = StartRabbit(program); sharedRabbit.err == nil {
			AtExit(sharedRabbit.broker.Stop)
		}
	})
	require.NoError(t, sharedRabbit.err)
	return sharedRabbit.broker
}

// OwnRabbit starts a broker for one test, which may crash it.
func OwnRabbit(t testing.TB, settings ...string) *Rabbit {
	t.Helper()
	broker, err := StartRabbit(RabbitProgram(t), settings...)
	require.NoError(t, err)
	t.Cleanup(broker.Stop)
	return broker
}

// RabbitProgram returns the program for [StartRabbit]. Without it, the test ends.
func RabbitProgram(t testing.TB) string {
	t.Helper()
	return Program(t, "PURLIN_RABBITMQ_SERVER", DebianRabbit)
}

// StartRabbit starts an empty broker. settings are terms for its advanced.config.
func StartRabbit(program string, settings ...string) (r *Rabbit, err error) {
	for range 3 {
		r = &Rabbit{program: program, settings: strings.Join(settings, ", ")}
		if err = r.start(); err == nil {
			return r, nil
		}
		r.Stop()
	}
	return nil, err
}

func (r *Rabbit) start() error {
	ports, err := FreePorts(3)
	if err != nil {
		return err
	}
	if r.dir, err = os.MkdirTemp("", "purlin-rabbit-"); err != nil {
		return err
	}
	r.Addr = loopback(ports[0])
	r.URL = rabbitURL(r.Addr)
	if err := r.configure(ports[1], ports[2]); err != nil {
		return err
	}
	if r.epmd, err = StartProcess(r.dir, r.env, "epmd"); err != nil {
		return err
	}
	if err := r.epmd.Await(10*time.Second, func() error { return listening(loopback(ports[1])) }); err != nil {
		return err
	}
	return r.launch()
}

// Crash kills the broker as kill -9 does, and starts it again on its data.
func (r *Rabbit) Crash() error {
	r.server.Kill()
	return r.launch()
}

func (r *Rabbit) launch() (err error) {
	if r.server, err = StartProcess(r.dir, r.env, r.program); err != nil {
		return err
	}
	// The AMQP listener is the last thing that a broker starts.
	return r.server.Await(2*time.Minute, func() error { return listening(r.Addr) })
}

// configure keeps the broker away from every file and port of the system's.
func (r *Rabbit) configure(epmdPort, distPort int) error {
	in := func(name string) string { return filepath.Join(r.dir, name) }
	// Spinning schedulers would starve the tests on a small machine.
	const erlang = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1} +sbwt none +sbwtdcpu none +sbwtdio none"
	r.env = []string{
		"HOME=" + r.dir,
		"ERL_EPMD_ADDRESS=127.0.0.1",
		"ERL_EPMD_PORT=" + strconv.Itoa(epmdPort),
		"RABBITMQ_NODENAME=purlin@localhost",
		"RABBITMQ_DIST_PORT=" + strconv.Itoa(distPort),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=" + erlang,
		"RABBITMQ_CTL_ERL_ARGS=" + erlang,
		"RABBITMQ_CONF_ENV_FILE=" + in("env.conf"),
		"RABBITMQ_CONFIG_FILE=" + in("rabbitmq.conf"),
		"RABBITMQ_CONFIG_FILES=" + in("conf.d"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + in("advanced.config"),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + in("plugins"),
		"RABBITMQ_MNESIA_BASE=" + in("data"),
		"RABBITMQ_LOG_BASE=" + in("log"),
		"RABBITMQ_PID_FILE=" + in("pid"),
		// With this the script becomes the Erlang machine instead of forking
		// it, so the process that was started is the one to kill.
		"RUNNING_UNDER_SYSTEMD=true",
	}
	return errors.Join(
		os.WriteFile(in("env.conf"), nil, 0o600),
		os.WriteFile(in("advanced.config"), []byte("[{rabbit, ["+r.settings+"]}].\n"), 0o600),
		os.WriteFile(in("plugins"), []byte("[].\n"), 0o600),
		os.WriteFile(in("rabbitmq.conf"), []byte("listeners.tcp.1 = "+r.Addr+"\n"), 0o600))
}

// Proxied returns a URL of the broker, and the proxy through which it leads.
func (r *Rabbit) Proxied(t testing.TB) (url string, proxy *faultproxy.Proxy) {
	t.Helper()
	proxy = faultproxy.Start(t, r.Addr)
	return rabbitURL(proxy.Addr()), proxy
}

// Ctl runs rabbitmqctl on the broker, and returns what it printed.
func (r *Rabbit) Ctl(t testing.TB, args ...string) string {
	t.Helper()
	// Not the test's context, which has ended by the time a clean-up calls this.
	ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
	defer cancel()
	cmd := exec.CommandContext(ctx, filepath.Join(filepath.Dir(r.program), "rabbitmqctl"), args...)
	cmd.Dir, cmd.Env = r.dir, append(os.Environ(), r.env...)
	out, err := cmd.CombinedOutput()
	require.NoError(t, err, "%s", out)
	return string(out)
}

// Stop kills the broker and removes its data.
func (r *Rabbit) Stop() {
	for _, p := range []*Process{r.server, r.epmd} {
		if p != nil {
			p.Kill()
		}
	}
	_ = os.RemoveAll(r.dir)
}

func rabbitURL(addr string) string {
	return "amqp://guest:guest@" + addr + "/"
}

func loopback(port int) string {
	return fmt.Sprintf("127.0.0.1:%d", port)
}

func listening(addr string) error {
	conn, err := new(net.Dialer).DialContext(context.Background(), "tcp", addr)
	if err != nil {
		return err
	}
	return conn.Close()
}
