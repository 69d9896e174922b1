package main

import (
	"math/rand/v2"
	"strconv"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/purlin/purlin/hotsearch"
)

// votes is a stream of searches whose terms follow Zipf's law. No voter repeats a
// term or reaches the cap, so both sides must count every vote.
type votes struct {
	terms, voters []string
	forFirst      int // the votes for the term "term 0"
}

func zipfVotes(count, terms int) (v votes) {
	random := rand.New(rand.NewPCG(1, 2))
	zipf := rand.NewZipf(random, 1.1, 1, uint64(terms-1))
	for voter := 0; len(v.terms) < count; voter++ {
		searched := map[uint64]bool{}
		for range 1 + random.IntN(5) {
			if term := zipf.Uint64(); !searched[term] {
				searched[term] = true
				v.terms, v.voters = append(v.terms, "term "+strconv.FormatUint(term, 10)), append(v.voters, "user "+strconv.Itoa(voter))
			}
		}
		if searched[0] {
			v.forFirst++
		}
	}
	random.Shuffle(len(v.terms), func(i, j int) {
		v.terms[i], v.terms[j] = v.terms[j], v.terms[i]
		v.voters[i], v.voters[j] = v.voters[j], v.voters[i]
	})
	return v
}

func benchHotsearch(b *bench) {
	rdb, usual := b.client(), zipfVotes(90_000, 10_000)
	b.compare(row{work: "votes stored, Zipf over 10,000 terms", peer: "one ZINCRBY a vote", unit: perSecond},
		b.storing(rdb, usual),
		func() float64 {
			b.flush()
			took := seconds(func() {
				spread(len(usual.terms), func(i int) { check(rdb.ZIncrBy(b.ctx, "ranking", 1, usual.terms[i]).Err()) })
			})
			expect(must(rdb.ZScore(b.ctx, "ranking", "term 0").Result()) == float64(usual.forFirst), "ZINCRBY lost votes")
			return float64(len(usual.terms)) / took
		})
	b.compare(row{work: "votes stored, Zipf over 100,000 terms", peer: itself, unit: perSecond},
		b.storing(rdb, zipfVotes(90_000, 100_000)), b.storing(rdb, usual))

	b.compareReading(rdb)

	flood := func(terms int) side {
		return func() float64 {
			return b.redisBytes(func() {
				board := must(hotsearch.New(rdb, "bench", hotsearch.Config{}))
				for i := range terms {
					check(board.Record(b.ctx, "junk "+strconv.Itoa(i), "user "+strconv.Itoa(i%5000)))
					if i%50_000 == 0 {
						check(board.Flush(b.ctx))
					}
				}
				check(board.Close())
			}) / 1e6
		}
	}
	if work := "Redis memory after 500,000 unique terms"; b.wants(work) {
		b.report(row{work: work, peer: itself, unit: megabytes, ours: flood(500_000)(), theirs: flood(50_000)()})
	}
}

// storing counts from the first Record until Flush has returned.
func (b *bench) storing(rdb *redis.Client, v votes) side {
	return func() float64 {
		b.flush()
		board := must(hotsearch.New(rdb, "bench", hotsearch.Config{}))
		defer func() { check(board.Close()) }()
		took := seconds(func() {
			spread(len(v.terms), func(i int) { check(board.Record(b.ctx, v.terms[i], v.voters[i])) })
			check(board.Flush(b.ctx))
		})
		top := must(board.Top(b.ctx, 1))
		expect(len(top) == 1 && top[0].Text == "term 0" && top[0].Score > 0.999*float64(v.forFirst), "hotsearch lost votes: %v of %d", top, v.forFirst)
		return float64(len(v.terms)) / took
	}
}

// compareReading sets Top and Suggest against reading a sorted set's first ten members.
func (b *bench) compareReading(rdb *redis.Client) {
	filled := func(name string, count int) (*hotsearch.Board, []string) {
		board, terms := must(hotsearch.New(rdb, name, hotsearch.Config{MinVoters: 1, Capacity: count})), englishCorpus().words[:count]
		b.later(board.Close)
		for i, term := range terms {
			check(board.Record(b.ctx, term, term))
			check(rdb.ZAdd(b.ctx, "sorted", redis.Z{Score: float64(i), Member: term}).Err())
		}
		check(board.Flush(b.ctx))
		return board, terms
	}
	suggesting := func(board *hotsearch.Board, terms []string) side {
		return b.rate(callers, func(n int) {
			prefix := terms[n%len(terms)][:1+n/7%4]
			expect(strings.HasPrefix(must(board.Suggest(b.ctx, prefix, 10))[0].Text, prefix), "a wrong suggestion")
		})
	}
	peer := b.rate(callers, func(int) {
		expect(len(must(rdb.ZRevRangeWithScores(b.ctx, "sorted", 0, 9).Result())) == 10, "no ranking")
	})
	b.rates("`Top` of 10", "one ZREVRANGE", func() (side, side) {
		board, _ := filled("top", 10_000)
		return b.rate(callers, func(int) { expect(len(must(board.Top(b.ctx, 10))) == 10, "no ranking") }), peer
	})
	b.serial("`Hide` and `Unhide`, each with a `Top`, 10,000 terms", func() func(int) {
		board, terms := filled("hidden", 10_000)
		check(board.Record(b.ctx, terms[0], "another voter"))
		check(board.Flush(b.ctx))
		leads := func() bool { return must(board.Top(b.ctx, 1))[0].Text == terms[0] }
		return func(int) {
			check(board.Hide(b.ctx, terms[0]))
			expect(!leads(), "a hidden term is shown")
			check(board.Unhide(b.ctx, terms[0]))
			expect(leads(), "the term is still hidden")
		}
	})
	b.rates("`Suggest` over 10,000 terms", "one ZREVRANGE", func() (side, side) { return suggesting(filled("suggest", 10_000)), peer })
	b.rates("`Suggest` over 100,000 terms", itself, func() (side, side) {
		return suggesting(filled("many", 100_000)), suggesting(filled("fewer", 10_000))
	})
}
