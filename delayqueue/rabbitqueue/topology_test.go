package rabbitqueue

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

// matches is a topic exchange, for patterns without "#".
func matches(pattern, key string) bool {
	return slices.EqualFunc(strings.Split(pattern, "."), strings.Split(key, "."), func(p, k string) bool { return p == "*" || p == k })
}

// travel follows a message down the cascade, and adds up its waits.
func travel(t *testing.T, top *topology, exchange, key string) (waited time.Duration) {
	t.Helper()
	first := -1
	for level := range top.levels {
		for digit := 1; digit < top.radix; digit++ {
			if top.queue(level, digit) == exchange {
				first, waited = level, top.wait(level, digit)
			}
		}
	}
	for level := first - 1; level >= 0; level-- {
		routes := 0
		for digit := range top.radix {
			if matches(top.pattern(level, digit), key) {
				routes++
				waited += top.wait(level, digit)
			}
		}
		require.Equal(t, 1, routes, "level %d, key %s", level, key)
	}
	return waited
}

func TestCascadeWaitsOutAllButTheLastTick(t *testing.T) {
	const reach = (1<<delayBits - 1) * tick
	random := rand.New(rand.NewPCG(1, 2))
	for radix, queues := range map[int]int{2: 24, 4: 36, 8: 56, 16: 90} {
		top, err := newTopology("name", radix)
		require.NoError(t, err)
		require.Equal(t, queues, len(top.levels)*(radix-1))
		for range 2000 {
			delay := time.Duration(random.Int64N(1 << (20 + random.IntN(42))))
			exchange, key := top.route(delay)
			left := min(delay, reach) - travel(t, top, exchange, key)
			require.True(t, -slack <= left && left < tick, "radix %d leaves %v of %v", radix, left, delay)
		}
	}
}
