package sensitive_test

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin/sensitive"
)

// scenario is a random list over a few characters, so that entries overlap.
type scenario struct {
	rng      *rand.Rand
	alphabet []rune
	words    []sensitive.Word
	cfg      sensitive.Config
}

func newScenario(seed uint64) *scenario {
	s := &scenario{rng: rand.New(rand.NewPCG(seed, 0))}
	for range 2 + s.rng.IntN(3) {
		s.alphabet = append(s.alphabet, s.pick(naiveLetters+naiveDigits+naiveHan))
	}
	s.alphabet = append(slices.Repeat(s.alphabet, 2), ' ', s.pick(naiveAlphabet), s.pick(naiveAlphabet))
	for range 1 + s.rng.IntN(8) {
		s.words = append(s.words, sensitive.Word{Text: s.entry(), Tags: []string{string(s.pick("xy"))}})
	}
	if s.rng.IntN(2) == 0 { // too many characters for the dense table
		for r := range rune(130) {
			s.words[0].Text += string('가' + r)
		}
	}
	s.cfg = sensitive.Config{
		Mode: sensitive.Mode(s.rng.IntN(3)), MaxGap: s.rng.IntN(4) - 1,
		InsideWords: s.rng.IntN(3) == 0, AcrossSentences: s.rng.IntN(4) == 0,
	}
	for range s.rng.IntN(3) {
		s.cfg.Allow = append(s.cfg.Allow, s.entry())
	}
	return s
}

func (s *scenario) pick(from string) rune {
	runes := []rune(from)
	return runes[s.rng.IntN(len(runes))]
}

func (s *scenario) entry() string {
	for {
		runes := make([]rune, 1+s.rng.IntN(5))
		for i := range runes {
			runes[i] = s.pick(string(s.alphabet))
		}
		if strings.Trim(string(runes), naiveInvisible+" \u3000\n") != "" {
			return string(runes)
		}
	}
}

// text strings together entries, disguised or not, and stray characters.
func (s *scenario) text() string {
	var text strings.Builder
	for range s.rng.IntN(12) {
		piece := s.entry()
		if s.rng.IntN(2) == 0 {
			piece, _, _ = strings.Cut(s.words[s.rng.IntN(len(s.words))].Text, "가")
		}
		noise := s.rng.IntN(3)
		for _, r := range piece {
			text.WriteRune(r)
			for s.rng.IntN(4) < noise {
				text.WriteRune(s.pick(naiveSpaces + naiveSymbols + naiveInvisible + " ,"))
			}
		}
		text.WriteString([]string{"", " ", " ", "\xff", string(s.pick(naiveAlphabet))}[s.rng.IntN(5)])
	}
	return text.String()
}

// known reports whether the naive matcher can judge text.
func known(text string) bool {
	marks := 0
	for _, r := range text {
		if marks++; !strings.ContainsRune(naiveInvisible, r) {
			marks = 0
		}
		if marks > 8 || !strings.ContainsRune(naiveAlphabet, r) {
			return false
		}
	}
	return true
}

func (s *scenario) compare(t *testing.T, f *sensitive.Filter, text string) (hit bool) {
	t.Helper()
	for tag, m := range map[string]sensitive.Matcher{"": f, "x": f.Only("x")} {
		found, masked := naiveMatch(s.words, s.cfg, tag, text)
		about := []any{"text %q, list %q, view %q, %+v", text, s.words, tag, s.cfg}
		require.Equal(t, found, m.Find(text), about...)
		require.Equal(t, masked, m.Mask(text), about...)
		require.Equal(t, found != nil, m.Contains(text), about...)
		hit = hit || found != nil
	}
	return hit
}

func scenarios() uint64 {
	if raceDetector {
		return 60
	}
	return 600
}

func TestFindAndMaskAgreeWithANaiveMatcher(t *testing.T) {
	texts, hits := 0, 0
	for seed := range scenarios() {
		s := newScenario(seed)
		f, err := sensitive.New(s.words, s.cfg)
		require.NoError(t, err)
		for range 25 {
			if text := s.text(); known(text) {
				if texts++; s.compare(t, f, text) {
					hits++
				}
			}
		}
	}
	require.InDelta(t, 0.5, float64(hits)/float64(texts), 0.35, "the texts are too one-sided to prove much")
}

func TestLookAlikesAndStretchingOnlyAddHits(t *testing.T) {
	for seed := range scenarios() / 4 {
		s := newScenario(seed)
		s.cfg.Mode, s.cfg.Allow = sensitive.All, nil
		plain, err := sensitive.New(s.words, s.cfg)
		require.NoError(t, err)
		s.cfg.LookAlikes, s.cfg.Stretched = true, true
		keen, err := sensitive.New(s.words, s.cfg)
		require.NoError(t, err)
		for range 25 {
			text := s.text()
			require.Subset(t, keen.Find(text), plain.Find(text), "text %q, list %q", text, s.words)
		}
	}
}

func TestExactFindsWhatAStringSearchDoes(t *testing.T) {
	unattached := strings.NewReplacer("\u0301", "a", "\u0336", "b", "\u200b", "1", "\ufffd", "-")
	for seed := range scenarios() / 4 {
		s := newScenario(seed)
		word := unattached.Replace(s.entry())
		f, err := sensitive.New(sensitive.Words(word), sensitive.Config{Exact: true, InsideWords: true})
		require.NoError(t, err)
		for range 25 {
			text := unattached.Replace(s.text())
			require.Equal(t, strings.Count(text, word), len(f.Find(text)), "%q in %q", word, text) //nolint:testifylint // a count reads better than the matches
		}
	}
}

func FuzzFindAndMask(f *testing.F) {
	for seed := range uint64(8) {
		f.Add(seed, newScenario(seed).text())
	}
	f.Add(uint64(9), "ﷺ\u0e33\u1100\u1161\u0345=\u0338™\u0301\xe8\x8b\xed\xa0\x80")
	f.Fuzz(func(t *testing.T, seed uint64, raw string) {
		s := newScenario(seed)
		raw = raw[:min(len(raw), 200)]
		filter, err := sensitive.New(s.words, s.cfg)
		require.NoError(t, err)
		text := strings.Map(func(r rune) rune {
			if strings.ContainsRune(naiveAlphabet, r) {
				return r
			}
			return s.alphabet[int(r)%len(s.alphabet)]
		}, raw)
		if known(text) {
			s.compare(t, filter, text)
		}

		// Beyond what the naive matcher knows: any entry finds itself.
		cfg := sensitive.Config{Exact: seed%3 == 0, LookAlikes: seed%3 == 1, Stretched: seed%3 == 1}
		if filter, err = sensitive.New(sensitive.Words(raw), cfg); err == nil {
			require.True(t, filter.Contains(raw))
			require.True(t, utf8.ValidString(filter.Mask(raw)))
		}
	})
}
