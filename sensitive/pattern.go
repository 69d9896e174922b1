package sensitive

// pattern is an entry as one pass sees it.
type pattern struct {
	entry uint32
	next  uint32 // the next pattern that ends wherever this one does, or 0; it is no longer
	shape uint32 // in pass.shapes; 0 for a pattern that is nothing but its keys
	keys  uint16

	spellable bool // it has three letters or more, so it may be written "p e a r"
	overhangs bool // it, or a pattern after it, has symbols before or after its keys
}

// shape is what an entry asks for beyond the order of its keys.
type shape struct {
	lead, trail joint   // before the first key and after the last
	joints      []joint // between keys
	letters     []run   // for a loose pass: each key as the entry has it
}

// joint is the spaces and symbols that an entry has at one place.
type joint struct {
	before  int // the key that follows it
	symbols []rune
	limits  []int // how much noise may come before each symbol, and after the last
}

type run struct {
	r     rune
	count int
}

// parse splits an entry's spelling into keys, which it appends to keys, and the
// shape round them. It appends nothing if the entry is not for this pass.
func (ru *rules) parse(spelling string, keys []rune) (_ []rune, sh shape, letters int) {
	if !ru.covers(spelling) {
		return keys, sh, 0
	}
	first := len(keys)
	var gap joint
	limit := ru.maxGap
	for _, r := range spelling {
		t := ru.charset.traits(r)
		n := len(keys) - first
		switch {
		case r == ' ' && ru.reading != verbatim:
			gap.before, limit = n, max(ru.maxGap, 1)
			continue
		case !ru.isKey(t.kind()), ru.symbols && n > 0: // an entry of symbols is found by its first
			gap = joint{before: n, symbols: append(gap.symbols, r), limits: append(gap.limits, limit)}
			limit = ru.maxGap
			continue
		case ru.stretched && n > 0 && gap.before == 0 && t.kind() == letter && sh.letters[n-1].r == r:
			sh.letters[n-1].count++
			continue
		case gap.before > 0:
			gap.limits = append(gap.limits, limit)
			sh.joints = append(sh.joints, gap)
		case gap.symbols != nil:
			gap.limits = append(gap.limits, limit)
			sh.lead = gap
		}
		gap, limit = joint{}, ru.maxGap

		as, _ := ru.read(r, t)
		keys = append(keys, ru.spelled(as))
		if t.kind() == letter {
			letters++
		}
		if ru.loose() {
			sh.letters = append(sh.letters, run{r, 1})
		}
	}
	sh.trail = gap
	return keys, sh, letters
}

// covers reports whether this pass can find an entry where the others cannot.
func (ru *rules) covers(spelling string) bool {
	for _, r := range spelling {
		switch k := ru.charset.traits(r).kind(); {
		case ru.symbols:
			if k.alphanumeric() {
				return false
			}
		case ru.reading == disguising:
			if 'a' <= r && r <= 'z' {
				return true
			}
		case ru.stretched:
			if k == letter {
				return true
			}
		case ru.isKey(k):
			return true
		}
	}
	return ru.symbols
}

func (sh *shape) overhangs() bool { return sh.lead.symbols != nil || sh.trail.symbols != nil }

func (sh *shape) empty() bool { return !sh.overhangs() && sh.joints == nil && sh.letters == nil }
