package sensitive

import (
	"errors"
	"fmt"
	"slices"
	"unicode/utf8"
)

// list is a compiled word list. It never changes, so readers need no lock.
type list struct {
	charset *charset
	passes  []*pass
	allow   *list // nil if there are no allowed phrases

	// The entries as listed. One string holds all texts, and equal sets of tags
	// are stored once: for a large list, []Word would outweigh the automaton.
	texts   string
	entries []entry
	tagSets [][]string
}

type entry struct {
	end    uint32 // of its text, which starts where the one before ends
	tagSet uint32
}

func (l *list) tags(e uint32) []string { return l.tagSets[l.entries[e].tagSet] }

func (l *list) word(e uint32) Word {
	var start uint32
	if e > 0 {
		start = l.entries[e-1].end
	}
	return Word{Text: l.texts[start:l.entries[e].end], Tags: slices.Clone(l.tags(e))}
}

// compile builds a list. In its errors, an entry is called what.
func compile(what string, words []Word, cfg *Config) (*list, error) {
	if len(words) > MaxWords {
		return nil, fmt.Errorf("%w: %d entries, and the limit is %d", ErrInvalidList, len(words), MaxWords)
	}
	l := &list{charset: loadCharset(), entries: make([]entry, 0, len(words))}
	var (
		rd        reader
		spellings = make([]string, 0, len(words))
		tags      = make([][]string, 0, len(words))
		texts     []byte
		known     = make(map[string]int, len(words))
	)
	for i, word := range words {
		spelling, err := spellEntry(&rd, word, cfg.Exact)
		if err != nil {
			return nil, fmt.Errorf("%w: %s %d (%.40q) %w", ErrInvalidList, what, i+1, word.Text, err)
		}
		e, ok := known[spelling]
		if !ok {
			e = len(spellings)
			known[spelling] = e
			spellings, tags, texts = append(spellings, spelling), append(tags, nil), append(texts, word.Text...)
			l.entries = append(l.entries, entry{end: uint32(len(texts))})
		}
		for _, tag := range word.Tags {
			if !slices.Contains(tags[e], tag) {
				tags[e] = append(tags[e], tag)
			}
		}
		if len(tags[e]) > maxTags {
			return nil, fmt.Errorf("%w: %s %d (%.40q) has over %d tags", ErrInvalidList, what, i+1, word.Text, maxTags)
		}
	}
	l.texts, l.entries = string(texts), slices.Clone(l.entries)
	l.shareTags(tags)

	for _, rules := range rulesFor(l.charset, cfg) {
		p, err := newPass(rules, spellings)
		if err != nil {
			return nil, err
		}
		if p != nil {
			l.passes = append(l.passes, p)
		}
	}
	return l, nil
}

func (l *list) shareTags(tags [][]string) {
	l.tagSets = [][]string{nil}
	known := map[string]uint32{"": 0}
	var id []byte
	for e, set := range tags {
		id = id[:0]
		for _, tag := range set {
			id = append(append(id, byte(len(tag))), tag...)
		}
		index, ok := known[string(id)]
		if !ok {
			index = uint32(len(l.tagSets))
			known[string(id)] = index
			l.tagSets = append(l.tagSets, set)
		}
		l.entries[e].tagSet = index
	}
}

// Limits on the tags of one entry.
const (
	maxTags     = 64
	maxTagBytes = 255
)

var (
	errBlank   = errors.New("is blank")
	errNotUTF8 = errors.New("is not UTF-8")
	errLong    = fmt.Errorf("is longer than %d characters", MaxWordLength)
	errLongTag = fmt.Errorf("has a tag longer than %d bytes", maxTagBytes)
)

// spellEntry checks an entry and returns it folded, with one space for each run
// of spaces inside it. Entries with the same spelling are one entry.
func spellEntry(rd *reader, word Word, exact bool) (string, error) {
	switch {
	case len(word.Text) > MaxWordLength*utf8.UTFMax, utf8.RuneCountInString(word.Text) > MaxWordLength:
		return "", errLong
	case !utf8.ValidString(word.Text):
		return "", errNotUTF8
	case slices.ContainsFunc(word.Tags, func(tag string) bool { return len(tag) > maxTagBytes }):
		return "", errLongTag
	}

	spelling := make([]byte, 0, 64)
	rd.reset(loadCharset(), folding, word.Text, 0)
	spaced := false
	for c := rd.take(); c != nil; c = rd.take() {
		if c.kind == space || c.kind == lineEnd {
			spaced = len(spelling) > 0
			continue
		}
		if spaced {
			spelling = append(spelling, ' ')
			spaced = false
		}
		spelling = utf8.AppendRune(spelling, c.r)
	}
	switch {
	case len(spelling) == 0:
		return "", errBlank
	case exact || string(spelling) == word.Text:
		return word.Text, nil
	default:
		return string(spelling), nil
	}
}
