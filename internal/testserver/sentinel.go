package testserver

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/stretchr/testify/require"
)

// Sentinel is a primary, its two replicas, and a Sentinel that watches them.
type Sentinel struct {
	Addr, Name string
	Primary    *RedisProcess // at first
	Replicas   []*RedisProcess
}

// StartSentinel returns once a failover is possible.
func StartSentinel(t testing.TB) *Sentinel {
	t.Helper()
	ports, err := FreePorts(1)
	require.NoError(t, err)
	s := &Sentinel{Addr: loopback(ports[0]), Name: "purlin", Primary: OwnRedis(t, "--repl-diskless-sync-delay", "0")}
	for range 2 {
		replica := OwnRedis(t, "--repl-diskless-sync-delay", "0", "--replicaof", "127.0.0.1", strconv.Itoa(s.Primary.port))
		require.NoError(t, replica.Await(time.Minute, func() error {
			if !strings.Contains(replica.Admin.Info(t.Context(), "replication").Val(), "master_link_status:up") {
				return errors.New("it does not replicate")
			}
			return nil
		}))
		s.Replicas = append(s.Replicas, replica)
	}

	dir := t.TempDir()
	config := filepath.Join(dir, "sentinel.conf")
	require.NoError(t, os.WriteFile(config, fmt.Appendf(nil, `bind 127.0.0.1
port %d
sentinel monitor %[2]s 127.0.0.1 %[3]d 1
sentinel down-after-milliseconds %[2]s 2000
sentinel failover-timeout %[2]s 5000
`, ports[0], s.Name, s.Primary.port), 0o600))
	process, err := StartProcess(dir, nil, redisProgram(t), config, "--sentinel")
	require.NoError(t, err)
	t.Cleanup(process.Kill)

	admin := redis.NewSentinelClient(&redis.Options{Addr: s.Addr})
	defer admin.Close()
	require.NoError(t, process.Await(time.Minute, func() error {
		replicas, err := admin.Replicas(t.Context(), s.Name).Result()
		if len(replicas) < 2 || replicas[0]["master-link-status"] != "ok" || replicas[1]["master-link-status"] != "ok" {
			return errors.Join(errors.New("it does not know both replicas"), err)
		}
		return nil
	}))
	return s
}
