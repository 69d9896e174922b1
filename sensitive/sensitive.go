package sensitive

import (
	"cmp"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"unicode"
)

// Limits on a list. A text has none.
const (
	MaxWords      = 4_000_000 // entries in the banned list, and in the allowed one
	MaxWordLength = 256       // characters in an entry
)

// ErrInvalidList is wrapped by every error about what a list holds.
var ErrInvalidList = errors.New("sensitive: invalid word list")

// Matcher finds banned words. A [Filter] is one, and so is each of its views.
type Matcher interface {
	Contains(text string) bool
	Find(text string) []Match
	Mask(text string) string
}

// Word is an entry of a list.
type Word struct {
	Text string
	Tags []string // any labels, such as "ads"; see [Filter.Only]
}

// Words makes entries without tags.
func Words(texts ...string) []Word {
	words := make([]Word, len(texts))
	for i, text := range texts {
		words[i].Text = text
	}
	return words
}

// Match is one hit.
type Match struct {
	Start, End int  // byte offsets into the text as given
	Word       Word // the entry as listed; of entries that fold alike, the first, with the tags of all
}

// Mode says which hits [Filter.Find] returns.
type Mode int

const (
	// Longest returns the leftmost hits that do not overlap, and of those with
	// one start, the longest.
	Longest Mode = iota
	// Shortest is like Longest, but prefers the shortest.
	Shortest
	// All returns every hit, ordered by start and then by end.
	All
)

// Config adjusts a [Filter]. The zero value sees through the usual disguises and
// leaves innocent text alone.
type Config struct {
	// Allow holds phrases that cancel the hits lying wholly inside them. They
	// are matched by the same rules as the words.
	Allow []string

	// Mode is for Find. The default is Longest.
	Mode Mode

	// MaskRune stands for each character of a hit. The default is '*'.
	MaskRune rune

	// MaxGap is how many noise characters may stand between two characters of a
	// word. The default is 3, and the most is 64. A negative number allows none,
	// but for one where the entry has a space.
	MaxGap int

	// Exact matches entries as they are written: nothing is folded or skipped.
	// Word edges still count unless InsideWords is set. It cannot be combined
	// with a positive MaxGap, AcrossSentences, LookAlikes or Stretched.
	Exact bool

	// InsideWords lets a hit start or end inside a word or number, so that
	// "pear" hits "spear". Chinese and Japanese need no such switch.
	InsideWords bool

	// AcrossSentences makes sentence marks noise. Line ends still end a match.
	AcrossSentences bool

	// LookAlikes also reads characters that resemble an ASCII letter as that
	// letter, be they from another script or leet: "p3@r". It costs a second
	// pass over the text.
	LookAlikes bool

	// Stretched also lets a letter repeated three times or more stand for fewer:
	// "peeear". It costs a further pass, which is slower than the others.
	Stretched bool
}

const (
	defaultGap = 3
	maxGap     = 64
)

// Filter matches texts against a word list. It is safe for concurrent use.
type Filter struct {
	cfg       Config
	list      atomic.Pointer[list]
	reloading sync.Mutex // so that a slow Reload cannot undo a later one
}

// New compiles a filter. It keeps none of the slices that it is given.
func New(words []Word, cfg Config) (*Filter, error) {
	switch {
	case cfg.Mode < Longest || cfg.Mode > All:
		return nil, fmt.Errorf("sensitive: Mode %d is not Longest, Shortest or All", cfg.Mode)
	case cfg.MaskRune != 0 && !unicode.IsGraphic(cfg.MaskRune):
		return nil, fmt.Errorf("sensitive: MaskRune %U is not a character that can be shown", cfg.MaskRune)
	case cfg.MaxGap > maxGap:
		return nil, fmt.Errorf("sensitive: MaxGap is %d, and the limit is %d", cfg.MaxGap, maxGap)
	case cfg.Exact && (cfg.MaxGap > 0 || cfg.AcrossSentences || cfg.LookAlikes || cfg.Stretched):
		return nil, errors.New("sensitive: Exact cannot be combined with MaxGap, AcrossSentences, LookAlikes or Stretched")
	}
	cfg.MaskRune, cfg.MaxGap = cmp.Or(cfg.MaskRune, '*'), cmp.Or(cfg.MaxGap, defaultGap)

	f := &Filter{cfg: cfg}
	f.cfg.Allow = nil
	if err := f.Reload(words, cfg.Allow); err != nil {
		return nil, err
	}
	return f, nil
}

// Reload replaces both lists at once. Readers never wait for it, and each call
// of theirs sees either the old pair or the new. After an error the old stays.
func (f *Filter) Reload(words []Word, allow []string) error {
	f.reloading.Lock()
	defer f.reloading.Unlock()
	l, err := compile("word", words, &f.cfg)
	if err != nil {
		return err
	}
	if len(allow) > 0 {
		if l.allow, err = compile("allowed phrase", Words(allow...), &f.cfg); err != nil {
			return err
		}
	}
	f.list.Store(l)
	return nil
}

// Contains reports whether text has a hit.
func (f *Filter) Contains(text string) bool { return view{filter: f}.Contains(text) }

// Find returns the hits that [Config.Mode] selects, in the order of the text.
func (f *Filter) Find(text string) []Match { return view{filter: f}.Find(text) }

// Mask covers every hit, overlapping ones too, with one mask rune for each
// character or space. Invisible characters and marks in a hit vanish. All other
// bytes stay as they were, even those that are not UTF-8.
func (f *Filter) Mask(text string) string { return view{filter: f}.Mask(text) }

// Only returns a view with just the entries that have one of these tags. It
// follows every later Reload.
func (f *Filter) Only(tags ...string) Matcher {
	return view{filter: f, only: append([]string{}, tags...)}
}

type view struct {
	filter *Filter
	only   []string // nil means every entry
}

func (v view) search(text string, g goal) *search {
	return query{list: v.filter.list.Load(), text: text, goal: g, only: v.only}.run()
}

func (v view) Contains(text string) bool {
	s := v.search(text, anyHit)
	if s == nil {
		return false
	}
	s.release()
	return true
}

func (v view) Find(text string) []Match {
	s := v.search(text, [...]goal{Longest: longest, Shortest: shortest, All: everyHit}[v.filter.cfg.Mode])
	if s == nil {
		return nil
	}
	defer s.release()
	return s.matches()
}

func (v view) Mask(text string) string {
	s := v.search(text, coverage)
	if s == nil {
		return text
	}
	defer s.release()
	return s.masked(v.filter.cfg.MaskRune)
}
