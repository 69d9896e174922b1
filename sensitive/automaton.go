package sensitive

import (
	"slices"
	"unicode/utf8"
)

// code is a character's number in one automaton.
type code = uint16

const (
	codeOther code = iota // in no pattern: back to the root
	codeSkip              // noise: the state stays
	codeHard              // it takes a reader to tell
	codeBreak             // a space between a word of two letters or more and the next, in the dense table
	firstCode             // the patterns' characters, the commonest first
)

// codeTable gives each rune of the Basic Multilingual Plane its code, which
// folds it and marks noise in the same look-up.
type codeTable [1 << 16]code

// accepting is set in the base of a state where a pattern ends.
const accepting = 1 << 31

// automaton is an Aho-Corasick automaton over codes, kept as a double array.
//
// States are numbered breadth first. The root is 0, and every code c has a state
// c at depth 1, whether or not a pattern starts with it. So on the commonest
// step, a miss near the root, the next state waits for no load.
type automaton struct {
	codes  uint32   // how many there are; the states below this are at depth 0 or 1
	base   []uint32 // by state: its edge for code c is in slot base+c
	fail   []uint32 // by state: the longest proper suffix that is a state too
	out    []uint32 // by state: the longest pattern that ends there, or 0
	label  []code   // by slot: the edge's code. No two parents share a base, so this proves whose it is.
	target []uint32 // by slot
	levels []uint32 // the first state of each depth

	// An automaton with a codeTable has one of these, by the size of its alphabet.
	dense    *dense
	trigrams *trigrams
}

func (a *automaton) step(s uint32, c code) uint32 {
	for {
		if slot := a.base[s]&^accepting + uint32(c); a.label[slot] == c {
			return a.target[slot]
		}
		if s < a.codes {
			return uint32(c)
		}
		s = a.fail[s]
	}
}

func (a *automaton) depth(s uint32) int {
	next, _ := slices.BinarySearch(a.levels, s+1)
	return next - 1
}

// run follows text from offset i and state s. It stops before the first rune
// that ends a pattern, is hard, or is not valid UTF-8 of up to three bytes, and
// returns that offset and the state there. Nearly all time is spent in
// dense.run and trigrams.run, which therefore make no calls.
func (a *automaton) run(table *codeTable, text string, i int, s uint32) (int, uint32) {
	for i < len(text) {
		if a.dense == nil && s < a.codes {
			next, pair := a.trigrams.run(table, text, i, s) // a state at depth 1 is its own code
			i, s = next, a.step(pair>>16, code(pair))
		} else if a.dense != nil && s < leave && text[i] < utf8.RuneSelf {
			i, s = a.dense.run(text, i, s)
		}
		if i == len(text) {
			break
		}
		r, size := uint16(text[i]), 1
		if r >= utf8.RuneSelf {
			if r, size = decode3(text, i), 3; r < 0x800 {
				if r, size = decode2(text, i), 2; r < 0x80 {
					break
				}
			}
		}
		if c := table[r]; c != codeSkip {
			next := a.step(s, c)
			if a.base[next] >= accepting {
				break
			}
			s = next
		}
		i += size
	}
	return i, s
}

// decode3 returns the three-byte rune at text[i], or less than 0x800.
func decode3(text string, i int) uint16 {
	if i+2 >= len(text) {
		return 0
	}
	x, y, z := uint16(text[i])^0xE0, uint16(text[i+1])^0x80, uint16(text[i+2])^0x80
	if x<<2|y|z >= 0x40 {
		return 0
	}
	return x<<12 | y<<6 | z
}

// decode2 returns the two-byte rune at text[i], or less than 0x80.
func decode2(text string, i int) uint16 {
	if i+1 >= len(text) {
		return 0
	}
	x, y := uint16(text[i])^0xC0, uint16(text[i+1])^0x80
	if x<<1|y >= 0x40 {
		return 0
	}
	return x<<6 | y
}
