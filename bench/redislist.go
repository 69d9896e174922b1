package main

import (
	"strconv"

	"github.com/purlin/purlin/sensitive"
	"github.com/purlin/purlin/sensitive/redislist"
)

func benchRedisList(b *bench) {
	const searching, editing = "Chinese lines, 10,000 words that follow Redis", "add and remove a word, a list of 10,000, one goroutine"
	if !b.wants(searching) && !b.wants(editing) {
		return
	}
	c := chineseCorpus()
	follow := func(words int) (*sensitive.Filter, *redislist.List) {
		filter := newFilter(nil)
		list := must(redislist.New(b.client(), "of"+strconv.Itoa(words), redislist.Config{Filter: filter}))
		b.later(list.Close)
		check(list.Replace(b.ctx, sensitive.Words(c.words[:words]...), nil))
		stop := b.background(list.Run)
		b.later(func() error { stop(); return nil })
		return filter, list
	}
	filter, large := follow(10_000)
	text, planted := c.planted(c.words[:10_000])
	b.compare(row{work: searching, peer: "itself with a fixed list", unit: throughput},
		b.finding(filter, shortLines(text), planted), b.finding(newFilter(c.words[:10_000]), shortLines(text), planted))

	edits := func(list *redislist.List) side {
		return b.rate(1, func(int) {
			check(list.Add(b.ctx, sensitive.Word{Text: "durian"}))
			expect(must(list.Remove(b.ctx, "durian")) == 1, "the word was not added")
		})
	}
	_, small := follow(1000)
	b.compare(row{work: editing, peer: itself, unit: perSecond}, edits(large), edits(small))
}

func benchListEdits(b *bench) {
	b.serial("`Allow`, `Get`, `Disallow`, `Update` and `Sync`, a list of 1,000", func() func(int) {
		filter, words := newFilter(nil), sensitive.Words(chineseCorpus().words[:1000]...)
		list := must(redislist.New(b.client(), "edited", redislist.Config{Filter: filter}))
		b.later(list.Close)
		check(list.Replace(b.ctx, words, nil))
		return func(n int) {
			check(list.Allow(b.ctx, "durian cake"))
			_, allowed, err := list.Get(b.ctx)
			expect(len(must(allowed, err)) == 1 && must(list.Disallow(b.ctx, "durian cake")) == 1, "the phrase was not allowed")
			word := "durian" + strconv.Itoa(n)
			check(list.Update(b.ctx, func(lists *redislist.Lists) error { lists.Words[0].Text = word; return nil }))
			check(list.Sync(b.ctx))
			expect(filter.Contains(word), "the filter lacks the new word")
		}
	})
}
