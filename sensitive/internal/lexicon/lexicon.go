// Package lexicon holds what matching by sound must know of Mandarin: how characters are read,
// how syllables are spelled in pinyin, and how common words are.
package lexicon

import (
	"slices"
	"strconv"
	"strings"
)

// Syllable is a pinyin syllable without its tone. They are numbered from 1.
type Syllable uint16

// Sound numbers a set of readings, which many characters share. It is 0 for a character that has none.
type Sound uint16

// Lexicon never changes once it is parsed.
type Lexicon struct {
	sounds    []Sound      // by rune
	readings  [][]Syllable // by Sound
	readAs    [][]Sound    // by Syllable
	spellings []Spelling   // are the nodes of a trie, from its root

	costs   []uint8          // by rune, for the character as a word of its own
	words   map[uint64]uint8 // the costs of longer words
	english map[string]bool
}

const (
	runes = 0x32400 // covers all Chinese characters

	// MaxSyllable is the most letters that a syllable has.
	MaxSyllable = 6
)

// Parse reads the generated tables. Each has a heading line. A line of readings has a syllable and its
// characters; a line of words has a cost and the words that have it; english has words parted by spaces.
func Parse(readings, words, english string) *Lexicon {
	x := &Lexicon{
		sounds: make([]Sound, runes), readings: [][]Syllable{nil}, readAs: [][]Sound{nil}, spellings: make([]Spelling, 1),
		costs: slices.Repeat([]uint8{rareCost}, runes), words: make(map[uint64]uint8, strings.Count(words, " ")), english: map[string]bool{},
	}
	eachRow(readings, x.addSyllable)
	eachRow(words, func(number, words string) {
		cost, _ := strconv.Atoi(number) // the table is generated
		for word := range strings.FieldsSeq(words) {
			if chars := []rune(word); len(chars) == 1 {
				x.costs[chars[0]] = uint8(cost)
			} else {
				x.words[pack(chars)] = uint8(cost)
			}
		}
	})
	eachRow(english, func(first, rest string) {
		for word := range strings.FieldsSeq(first + " " + rest) {
			x.english[word] = true
		}
	})
	x.dropUnusedSounds()
	return x
}

func eachRow(table string, use func(first, rest string)) {
	_, rows, _ := strings.Cut(table, "\n")
	for row := range strings.Lines(rows) {
		first, rest, _ := strings.Cut(strings.TrimSpace(row), " ")
		use(first, rest)
	}
}

func (x *Lexicon) addSyllable(spelling, characters string) {
	s := Syllable(len(x.readAs))
	x.readAs = append(x.readAs, nil)
	x.addSpelling(spelling, s)
	if len(spelling) > 1 && spelling[1] == 'u' && strings.ContainsRune("lnjqxy", rune(spelling[0])) { // ü is typed u or v
		x.addSpelling(spelling[:1]+"v"+spelling[2:], s)
	}
	extended := map[Sound]Sound{}
	for _, r := range characters {
		old := x.sounds[r]
		if extended[old] == 0 {
			extended[old] = Sound(len(x.readings))
			x.readings = append(x.readings, append(slices.Clone(x.readings[old]), s))
		}
		x.sounds[r] = extended[old]
	}
}

// dropUnusedSounds fills readAs with the sounds that characters are left with.
func (x *Lexicon) dropUnusedSounds() {
	listed := make([]bool, len(x.readings))
	for _, sound := range x.sounds {
		if !listed[sound] {
			listed[sound] = true
			for _, s := range x.readings[sound] {
				x.readAs[s] = append(x.readAs[s], sound)
			}
		}
	}
}

// Sound returns the sound of a simplified character.
func (x *Lexicon) Sound(r rune) Sound {
	if uint(r) < uint(len(x.sounds)) {
		return x.sounds[r]
	}
	return 0
}

// Readings returns the common readings of a character.
func (x *Lexicon) Readings(r rune) []Syllable { return x.readings[x.Sound(r)] }

// ReadAs returns the sounds that have s among their readings.
func (x *Lexicon) ReadAs(s Syllable) []Sound { return x.readAs[s] }

// IsEnglish reports whether small letters that are pinyin are also an English word.
func (x *Lexicon) IsEnglish(letters []byte) bool { return x.english[string(letters)] }
