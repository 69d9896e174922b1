package sensitive

import "unicode/utf8"

// maxDenseCodes keeps a dense table within 16 MiB.
const maxDenseCodes = 128

// leave stands in a dense table for a state that is accepting, or too deep for it.
const leave = 1<<16 - 1

// dense is for a small alphabet, where states are deep and misses many. It has the
// next state for every code and each of the shallowest 65,535 states. A code's
// column is in one piece, so that the states where a text spends its time share
// cache lines and pages.
type dense struct {
	next    []uint16
	states  uint32      // the length of a column
	columns [256]uint32 // by byte: where its column starts; codeHard's, beyond ASCII
	toBreak uint32      // from the column of the space to that of codeBreak, if a space is noise
}

// newDense takes, for each state, whether it may be inside a hit that spans words.
func newDense(a *automaton, table *codeTable, crosses []bool) *dense {
	d := &dense{states: uint32(min(len(a.base), leave))}
	d.next = make([]uint16, d.states*a.codes)
	for c := range code(a.codes) {
		column := d.next[uint32(c)*d.states:][:d.states]
		for s := range d.states {
			switch {
			case c == codeSkip || c == codeBreak && crosses[s]:
				column[s] = uint16(s)
			case c == codeBreak:
				column[s] = 0 // no hit is under way, and shallow states stay in the cache
			case s > 0 && a.label[a.base[s]&^accepting+uint32(c)] != c:
				column[s] = column[a.fail[s]]
			default:
				column[s] = leave
				if next := a.step(s, c); a.base[next] < accepting {
					column[s] = uint16(min(next, leave))
				}
			}
		}
	}
	for b := range d.columns {
		d.columns[b] = uint32(codeHard) * d.states
		if b < utf8.RuneSelf {
			d.columns[b] = uint32(table[b]) * d.states
		}
	}
	if table[' '] == codeSkip {
		d.toBreak = uint32(codeBreak-codeSkip) * d.states
	}
	return d
}

// byteKinds has 1 for each ASCII letter, and 2 for the space.
var byteKinds = [256]uint8{
	' ': 2,
	'A': 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
	'a': 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1,
}

// wordBreak is the kinds of two letters, a space and a letter, in two bits each.
const wordBreak = 1<<6 | 1<<4 | 2<<2 | 1

// run is the part of automaton.run that ASCII text needs.
func (d *dense) run(text string, i int, s uint32) (int, uint32) {
	table, toBreak := d.next, d.toBreak
	kinds := byteKinds[text[i]] // of the last three bytes and the next
	for ; i >= 0 && i < len(text)-1; i++ {
		// A branch on the kinds would be mispredicted once for every word.
		kinds = kinds<<2 | byteKinds[text[i+1]]
		next := table[d.columns[text[i]]+toBreak&((uint32(kinds^wordBreak)-1)>>8)+s]
		if next == leave {
			return i, s
		}
		s = uint32(next)
	}
	if next := table[d.columns[text[i]]+s]; next != leave {
		return i + 1, uint32(next)
	}
	return i, s
}

// isLetter reports whether there is an ASCII letter at text[i].
func isLetter(text string, i int) bool {
	return uint(i) < uint(len(text)) && byteKinds[text[i]] == 1
}
