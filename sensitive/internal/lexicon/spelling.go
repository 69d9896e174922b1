package lexicon

// Spelling is a node of the trie of syllables: the letters that some of them start with.
type Spelling struct {
	Syllable Syllable // is what the letters spell, or 0
	next     [26]uint16
}

func (x *Lexicon) addSpelling(letters string, s Syllable) {
	node := 0
	for _, letter := range []byte(letters) {
		if x.spellings[node].next[letter-'a'] == 0 {
			x.spellings[node].next[letter-'a'] = uint16(len(x.spellings))
			x.spellings = append(x.spellings, Spelling{})
		}
		node = int(x.spellings[node].next[letter-'a'])
	}
	x.spellings[node].Syllable = s
}

// RootSpelling returns the root of the trie.
func (x *Lexicon) RootSpelling() *Spelling { return &x.spellings[0] }

// Extend adds a small letter to a spelling. It returns nil if no syllable starts so.
func (x *Lexicon) Extend(s *Spelling, letter rune) *Spelling {
	if i := uint(letter - 'a'); i < 26 && s.next[i] != 0 {
		return &x.spellings[s.next[i]]
	}
	return nil
}

// MayBePinyin looks at the ASCII letters that a text starts with, and rules out a word that
// cannot be cut into syllables.
func (x *Lexicon) MayBePinyin(text string) bool {
	// Bit n of cuts says that a syllable can start n letters after i.
	for i, cuts := 0, uint(1); cuts != 0; i, cuts = i+1, cuts>>1 {
		for s, end := x.RootSpelling(), i; cuts&1 == 1 && s != nil; end++ {
			if end == len(text) || text[end]|0x20-'a' >= 26 {
				if end == i || mayBeLetter(text[end:]) {
					return true
				}
				break
			}
			if s = x.Extend(s, rune(text[end]|0x20)); s != nil && s.Syllable != 0 {
				cuts |= 1 << (end + 1 - i)
			}
		}
	}
	return false
}

// mayBeLetter reports whether text may start with a letter that has a tone, or with an
// invisible or full-width character.
func mayBeLetter(text string) bool {
	return len(text) > 1 && (text[0] >= 0xC3 && text[0] <= 0xCC || text[0] == 0xE2 || text[0] == 0xEF && text[1] != 0xBC)
}
