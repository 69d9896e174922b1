package sensitive

import (
	"math/bits"
	"slices"
)

// newAutomaton builds the automaton for patterns 1 to n-1, whose codes are given
// by spell and are in ascending order. It also returns, for each pattern, the
// next that ends wherever it does: an equal one, its longest suffix, or 0.
// spansWords says whether a pattern's hit may run from one word into the next.
func newAutomaton(table *codeTable, codes int, n uint32, spell func(pattern uint32) []code, spansWords func(pattern uint32) bool) (*automaton, []uint32) {
	a := &automaton{codes: uint32(codes), levels: []uint32{0, 1}}
	slots := slotPacker{automaton: a}
	slots.reserve(0)
	next := make([]uint32, n)

	// The patterns from lo up to hi are those that start with a state's text.
	type span struct{ lo, hi uint32 }
	level := make([]span, codes-1)
	for p := uint32(1); p < n; p++ {
		first := &level[spell(p)[0]-1]
		if first.lo == 0 {
			first.lo = p
		}
		first.hi = p + 1
	}
	room := codes + 2*int(n) // about what a Chinese list needs
	a.base, a.out, a.fail = make([]uint32, 1, room), make([]uint32, 1, room), make([]uint32, codes, room)

	var labels []code
	crosses := []bool{false} // by state: it may be inside a hit that spans words
	for depth := 1; len(level) > 0; depth++ {
		a.levels = append(a.levels, uint32(len(a.fail)))
		deeper := make([]span, 0, len(level))
		for _, rest := range level {
			s := uint32(len(a.base))
			out := a.out[a.fail[s]]
			for ; rest.lo < rest.hi && len(spell(rest.lo)) == depth; rest.lo++ {
				next[rest.lo], out = out, rest.lo
			}

			labels = labels[:0]
			crosses = append(crosses, crosses[a.fail[s]])
			for p := rest.lo; p < rest.hi; p++ {
				crosses[s] = crosses[s] || spansWords(p)
				if c := spell(p)[depth]; len(labels) == 0 || c != labels[len(labels)-1] {
					labels = append(labels, c)
					deeper = append(deeper, span{lo: p})
				}
				deeper[len(deeper)-1].hi = p + 1
			}
			base := slots.place(labels)
			for _, c := range labels {
				a.label[base+uint32(c)], a.target[base+uint32(c)] = c, uint32(len(a.fail))
				a.fail = append(a.fail, a.step(a.fail[s], c))
			}
			if out != 0 {
				base |= accepting
			}
			a.base, a.out = append(a.base, base), append(a.out, out)
		}
		level = deeper
	}
	a.base[codeHard] = accepting // so that run needs no test of its own for it

	// The copies have none of the room to spare that append leaves.
	a.base, a.fail, a.out = slices.Clone(a.base), slices.Clone(a.fail), slices.Clone(a.out)
	a.label, a.target = slices.Clone(a.label), slices.Clone(a.target)
	if table != nil && codes <= maxDenseCodes {
		a.dense = newDense(a, table, crosses)
	} else if table != nil {
		a.trigrams = newTrigrams(a, n, spell)
	}
	return a, next
}

// slotPacker finds each state a base of its own whose slots are free, trying 64
// bases at a time.
type slotPacker struct {
	*automaton
	usedBases, usedSlots []uint64
	// Where the last search for about as many edges ended. Never looking back
	// keeps the build linear; states with fewer edges fill the holes.
	resume [17]int
}

func (p *slotPacker) place(labels []code) uint32 {
	if len(labels) == 0 {
		return 0
	}
	for word := &p.resume[bits.Len(uint(len(labels)))]; ; *word++ {
		p.reserve(*word)
		taken := p.usedBases[*word]
		if *word == 0 {
			taken |= 1 // base 0 is for states without edges
		}
		for _, c := range labels {
			at, shift := *word+int(c/64), c%64
			if taken |= p.usedSlots[at]>>shift | p.usedSlots[at+1]<<(64-shift); ^taken == 0 {
				break
			}
		}
		if ^taken == 0 {
			continue
		}
		base := uint32(*word*64 + bits.TrailingZeros64(^taken))
		p.usedBases[*word] |= 1 << (base % 64)
		for _, c := range labels {
			slot := base + uint32(c)
			p.usedSlots[slot/64] |= 1 << (slot % 64)
		}
		return base
	}
}

// reserve makes room for every code after each of the 64 bases of a word.
func (p *slotPacker) reserve(word int) {
	for len(p.usedSlots) < word+int(p.codes/64)+2 {
		p.usedBases, p.usedSlots = append(p.usedBases, 0), append(p.usedSlots, 0)
		for range 64 {
			p.label, p.target = append(p.label, codeSkip), append(p.target, 0) // no step asks for codeSkip
		}
	}
}
