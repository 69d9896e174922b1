package sensitive

import (
	"testing"
	"unicode"

	"golang.org/x/text/unicode/norm"
)

// Entries are stored folded and looked up again, so a second folding must be idle.
func TestAFoldedRuneFoldsToItself(t *testing.T) {
	cs := loadCharset()
	for r := range rune(0x40000) {
		parts := cs.expansions[r]
		if parts == nil {
			parts = []traits{cs.traits(r)}
		}
		for _, part := range parts {
			if again := cs.traits(part.folded()); again.folded() != part.folded() || again.kind() != part.kind() || again&expands != 0 {
				t.Errorf("%U folds to %U, and that to %U", r, part.folded(), again.folded())
			}
		}
	}
}

func TestEveryComposedCharacterReadsLikeItsParts(t *testing.T) {
	var rd reader
	for r := range rune(0x30000) {
		composed := string(r)
		if parts := norm.NFD.String(composed); parts != composed && unicode.IsLetter(r) {
			a, _ := spellEntry(&rd, Word{Text: composed}, false)
			if b, _ := spellEntry(&rd, Word{Text: parts}, false); a != b {
				t.Errorf("%U reads %+q, and its parts %+q", r, a, b)
			}
		}
	}
}
