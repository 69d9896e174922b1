package main

import (
	"strings"
	"sync"

	"github.com/purlin/purlin/sensitive"
)

func benchWordLists(b *bench) {
	corpus := sync.OnceValue(chineseCorpus)
	b.serial("`ReadWords` and `Reload` of 10,000 words", func() func(int) {
		words, filter := corpus().words[:10_000], newFilter(nil)
		files := [2]string{strings.Join(words, "\n") + "\ndurian", strings.Join(words, "\n")}
		return func(n int) {
			check(filter.Reload(must(sensitive.ReadWords(strings.NewReader(files[n%2]))), nil))
			expect(filter.Contains("durian") == (n%2 == 0), "the list was not reloaded")
		}
	})
	b.rates("`Contains` through `Only`, Chinese lines, half of 10,000 words", "a list of that half", func() (side, side) {
		c := corpus()
		words := sensitive.Words(c.words[:10_000]...)
		for i := range 5000 {
			words[i].Tags = []string{"ads"}
		}
		text, _ := c.planted(c.words[:10_000])
		lines, half := shortLines(text), newFilter(c.words[:5000])
		hits := make([]bool, len(lines))
		for i, line := range lines {
			hits[i] = half.Contains(line)
		}
		judging := func(m sensitive.Matcher) side {
			return b.rate(1, func(n int) { expect(m.Contains(lines[n%len(lines)]) == hits[n%len(lines)], "a line was misjudged") })
		}
		return judging(must(sensitive.New(words, sensitive.Config{})).Only("ads")), judging(half)
	})
}
