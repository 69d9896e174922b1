package main

import (
	"fmt"
	"runtime"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"
)

// callers is the number of goroutines, unless a row says otherwise.
const callers = 64

// side makes one round of a measurement, and returns its figure.
type side func() float64

// wants reports whether -match picks a row.
func (b *bench) wants(work string) bool {
	return b.match.MatchString(work)
}

// compare measures two sides in turns, after a round of each to warm up, and
// reports their medians.
func (b *bench) compare(r row, ours, theirs side) {
	if !b.wants(r.work) {
		return
	}
	sides, figures := [2]side{ours, theirs}, [2][]float64{}
	for round := range 1 + b.rounds {
		for turn := range sides {
			i := (round + turn) % 2 // neither always goes first
			check(b.ctx.Err())
			runtime.GC()
			figures[i] = append(figures[i], sides[i]())
		}
	}
	// A shared machine's speed drifts, so each round is set against the peer's round beside it.
	quotients := make([]float64, b.rounds)
	for i := range quotients {
		quotients[i] = figures[0][1+i] / figures[1][1+i]
	}
	r.ours, r.theirs, r.quotient = median(figures[0][1:]), median(figures[1][1:]), median(quotients)
	b.report(r)
}

// rates compares two rates, and sets their sides up only if -match picks the row.
func (b *bench) rates(work, peer string, sides func() (ours, theirs side)) {
	if b.wants(work) {
		ours, theirs := sides()
		b.compare(row{work: work, peer: peer, unit: perSecond}, ours, theirs)
	}
}

// rateAlone reports the rate of something that has no peer.
func (b *bench) rateAlone(work string, ours func() side) {
	if b.wants(work) {
		b.report(row{work: work, unit: perSecond, ours: b.alone(ours())})
	}
}

// serial reports the rate of an operation that is called from one goroutine, as an operator's is.
func (b *bench) serial(work string, setUp func() (op func(n int))) {
	b.rateAlone(work+", one goroutine", func() side { return b.rate(1, setUp()) })
}

// until waits for something that gives no signal.
func (b *bench) until(what string, done func() bool) {
	for began := time.Now(); !done(); time.Sleep(2 * time.Millisecond) {
		check(b.ctx.Err())
		expect(time.Since(began) < 30*time.Second, "gave up waiting until %s", what)
	}
}

// beside has background called every millisecond during a side's rounds.
func (b *bench) beside(s side, background func()) side {
	return func() float64 {
		var over atomic.Bool
		var group errgroup.Group
		group.Go(func() (err error) {
			defer catch(&err)
			for ; !over.Load(); time.Sleep(time.Millisecond) {
				background()
			}
			return nil
		})
		time.Sleep(10 * time.Millisecond)
		figure := s()
		over.Store(true)
		check(group.Wait())
		time.Sleep(100 * time.Millisecond) // lets a read lease lapse before the next round
		return figure
	}
}

// alone gives the median of a side that has no peer to take turns with.
func (b *bench) alone(s side) float64 {
	figures := make([]float64, 1+b.rounds)
	for i := range figures {
		figures[i] = s()
	}
	return median(figures[1:])
}

func (b *bench) report(r row) {
	r.block = b.block
	b.rows = append(b.rows, r)
	fmt.Println(r)
}

func median(figures []float64) float64 {
	slices.Sort(figures)
	return (figures[(len(figures)-1)/2] + figures[len(figures)/2]) / 2
}

// rate has goroutines repeat op for a round, and gives the calls a second. The
// calls are numbered so that goroutines are far apart, and no round repeats the last.
func (b *bench) rate(goroutines int, op func(n int)) side {
	next := firstNumbers(goroutines)
	return func() float64 {
		calls, took := b.repeat(next, op)
		return float64(calls) / took
	}
}

func firstNumbers(goroutines int) []int {
	first := make([]int, goroutines)
	for g := range first {
		first[g] = g * 1_061_803 // far apart modulo any of the key counts, too
	}
	return first
}

// repeat is one round of rate, with a goroutine for each of the numbers, which it advances.
func (b *bench) repeat(next []int, op func(n int)) (total int64, took float64) {
	var over atomic.Bool
	var calls atomic.Int64
	var group errgroup.Group
	began := time.Now()
	time.AfterFunc(b.length, func() { over.Store(true) })
	for g := range next {
		group.Go(func() (err error) {
			defer catch(&err)
			n := next[g]
			for first := true; first || !over.Load(); first = false {
				op(n)
				n++
			}
			calls.Add(int64(n - next[g]))
			next[g] = n
			return nil
		})
	}
	check(group.Wait())
	return calls.Load(), time.Since(began).Seconds()
}

// spread has the callers call op for each number below n.
func spread(n int, op func(i int)) {
	var group errgroup.Group
	for g := range callers {
		group.Go(func() (err error) {
			defer catch(&err)
			for i := g; i < n; i += callers {
				op(i)
			}
			return nil
		})
	}
	check(group.Wait())
}

// times scales a side's figure.
func (s side) times(factor float64) side {
	return func() float64 { return s() * factor }
}

// inverse turns one goroutine's rate into the milliseconds that a call takes.
func (s side) inverse() side {
	return func() float64 { return 1000 / s() }
}

// seconds times some work.
func seconds(work func()) float64 {
	began := time.Now()
	work()
	return time.Since(began).Seconds()
}

// heapOf returns the bytes that stay allocated for what build returns.
func heapOf[T any](build func() T) float64 {
	live := func() float64 {
		runtime.GC()
		runtime.GC() // the first only moves pooled objects aside
		var stats runtime.MemStats
		runtime.ReadMemStats(&stats)
		return float64(stats.HeapAlloc)
	}
	before := live()
	built := build()
	defer runtime.KeepAlive(built)
	return live() - before
}

// redisBytes returns the memory that fill takes in an empty Redis.
func (b *bench) redisBytes(fill func()) float64 {
	used := func() float64 {
		memory := must(b.server.Admin.InfoMap(b.ctx, "memory").Result())["Memory"]
		return must(strconv.ParseFloat(memory["used_memory"], 64)) - must(strconv.ParseFloat(memory["mem_clients_normal"], 64))
	}
	b.flush()
	before := used()
	fill()
	return used() - before
}

func numbered(prefix string, n int) []string {
	keys := make([]string, n)
	for i := range keys {
		keys[i] = prefix + strconv.Itoa(i)
	}
	return keys
}
