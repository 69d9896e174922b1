package sensitive

import "math/bits"

// trigrams is a blocked Bloom filter of the ways in which a pattern can start, for a large
// alphabet. Ordinary text often has a pattern's first two characters, but seldom its first
// three. So a search can pass over most text with no step of the automaton.
//
// Two codes pick a cell. It has the bits of each code that comes before those two at the start
// of a pattern, and if the two are a whole pattern, the bits of the second.
type trigrams struct {
	cells []uint32
	bits  []uint32 // by code: two bits, or none if the code alone needs a closer look
}

func newTrigrams(a *automaton, n uint32, spell func(pattern uint32) []code) *trigrams {
	t := &trigrams{cells: make([]uint32, 8192+n), bits: make([]uint32, a.codes)}
	for c := range a.codes {
		if a.base[c] < accepting {
			t.bits[c] = bits.RotateLeft32(1|2<<(c/32%15), int(c))
		}
	}
	for p := uint32(1); p < n; p++ {
		if codes := spell(p); len(codes) == 2 {
			*cellOf(t.cells, uint32(codes[0])<<16|uint32(codes[1])) |= t.bits[codes[1]]
		} else if len(codes) > 2 {
			*cellOf(t.cells, uint32(codes[1])<<16|uint32(codes[2])) |= t.bits[codes[0]]
		}
	}
	return t
}

func cellOf(cells []uint32, pair uint32) *uint32 {
	return &cells[uint64(pair*0x9E3779B1)*uint64(len(cells))>>32]
}

// run passes over runes of one byte or three, from offset i, while no pattern ends or gets to
// its third code. pair has the last two codes before an offset, the last in its low half.
func (t *trigrams) run(table *codeTable, text string, i int, pair uint32) (int, uint32) {
	cells, bitsOf := t.cells, t.bits
	_ = table[0]
	for i >= 0 && i < len(text)-3 {
		w := uint32(text[i]) | uint32(text[i+1])<<8 | uint32(text[i+2])<<16 | uint32(text[i+3])<<24
		r, after := uint16(w&0x7F), i+1
		if w&0xC0C0F0 == 0x8080E0 {
			if r, after = uint16(w<<12)|uint16(w>>2&0xFC0|w>>16&0x3F), i+3; r < 0x800 {
				break
			}
		} else if w&0x80 != 0 {
			break
		}
		if c := table[r]; c != codeSkip {
			next := pair<<16 | uint32(c)
			if unset := ^*cellOf(cells, next); bitsOf[c]&unset == 0 || bitsOf[pair>>16]&unset == 0 {
				break
			}
			pair = next
		}
		i = after
	}
	return i, pair
}
