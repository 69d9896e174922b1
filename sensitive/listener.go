package sensitive

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/purlin/purlin/sensitive/internal/lexicon"
)

// token is a Chinese character or a Latin letter.
type token struct {
	span
	r      rune // is a small ASCII letter for a Latin one
	apart  bool // noise or a tone number stands before it
	toned  bool
	isWord bool // it is a letter that belongs to a word, be it pinyin or not
}

func (t *token) isLatin() bool { return t.r != 0 && t.r < utf8.RuneSelf }

// listener reads the tokens from one place in a text, as far as the trie asks for them.
type listener struct {
	*sounds
	reader reader
	tokens []token // if the last has no rune, no hit goes on from there
	starts []int   // has the first token of each syllable on the path through the trie
}

// listenFrom adds the hits by sound that start at an offset.
func (s *search) listenFrom(offset int) {
	if l := &s.listener; !s.done() {
		l.reader.reset(l.charset, folding, s.text, offset)
		l.tokens, l.starts = l.tokens[:0], l.starts[:0]
		s.follow(0, 0)
	}
}

// follow goes down the trie from a node, along every reading of the tokens from i on.
func (s *search) follow(node uint32, i int) {
	l := &s.listener
	step := func(syllable lexicon.Syllable, end int) {
		if next := l.edges[edgeOf(node, syllable)]; next != 0 {
			l.starts = append(l.starts, i)
			s.collectSounded(l.ends[next], end)
			s.follow(next, end)
			l.starts = l.starts[:len(l.starts)-1]
		}
	}
	if t := l.token(i); !t.isLatin() {
		for _, syllable := range l.lexicon.Readings(t.r) {
			step(syllable, i+1)
		}
		return
	}
	for end, spelled := i, l.lexicon.RootSpelling(); end == i || !l.token(end).apart; end++ {
		if spelled = l.lexicon.Extend(spelled, l.token(end).r); spelled == nil {
			return
		} else if spelled.Syllable != 0 {
			step(spelled.Syllable, end+1)
		}
	}
}

// collectSounded keeps the hits among the entries that sound like the tokens before end.
func (s *search) collectSounded(first uint32, end int) {
	l := &s.listener
	if first == 0 || l.tokens[end-1].isLatin() && l.token(end).isWord && !l.token(end).apart {
		return
	}
	where := span{l.tokens[0].start, l.tokens[end-1].end}
	for i := first; i != 0; i = l.entries[i].next {
		if e := &l.entries[i]; l.isDisguise(e.text, end) && s.wants(e.entry) && !s.isAllowed(where) {
			if s.hits = append(s.hits, hit{where, e.entry, s.layer, true}); s.goal != everyHit {
				return
			}
		}
	}
}

// token returns token i, which is at most one past those that have been read.
func (l *listener) token(i int) *token {
	if i == len(l.tokens) {
		l.tokens = append(l.tokens, l.read())
	}
	return &l.tokens[i]
}

func (l *listener) read() token {
	var gap noise
	c := l.reader.take()
	for ; c != nil && !c.kind.alphanumeric() && !gap.broken; c = l.reader.take() {
		gap.add(c, unspaced, &l.rules)
	}
	if c == nil || gap.broken || gap.stopped {
		return token{}
	}
	t := token{span: span{c.start, c.end}, r: c.r, apart: gap.count > 0, isWord: c.kind == letter}
	if n := len(l.tokens); n > 0 && l.tokens[n-1].isLatin() && isToneNumber(l.reader.text[l.tokens[n-1].end-1]) {
		t.apart = true
	}
	if !t.isWord {
		if l.lexicon.Sound(c.r) == 0 {
			t.r = 0
		}
		return t
	}
	t.r, t.toned = withoutTone(c.r)
	if rest := l.reader.text[t.end:]; rest != "" && isToneNumber(rest[0]) && (len(rest) == 1 || !unicode.IsDigit(rune(rest[1]))) {
		t.end = l.reader.take().end
	}
	return t
}

func isToneNumber(b byte) bool { return '1' <= b && b <= '5' }

// withoutTone returns the ASCII letter for a letter of pinyin, and 0 for any other.
func withoutTone(r rune) (_ rune, toned bool) {
	if r < utf8.RuneSelf {
		return r, false
	}
	for _, forms := range [...]string{"aāáǎàăɑ", "eēéěèĕ", "iīíǐìĭ", "oōóǒòŏ", "uūúǔùŭüǖǘǚǜ", "gɡ"} {
		if strings.ContainsRune(forms, r) {
			return rune(forms[0]), true
		}
	}
	return 0, false
}
