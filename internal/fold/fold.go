// Package fold removes the differences between texts that a reader would call
// the same. Bytes that are not UTF-8 pass through unchanged, so that folding
// never makes two of them equal.
package fold

import (
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/cases"
	"golang.org/x/text/unicode/norm"
)

// Invisible reports whether r has Unicode's Default_Ignorable_Code_Point
// property: zero-width spaces, direction marks, variation selectors, fillers.
func Invisible(r rune) bool {
	// These format characters show, so Unicode leaves them out.
	if r < 0xAD || 0xFFF9 <= r && r <= 0xFFFB || 0x13430 <= r && r <= 0x13440 {
		return false
	}
	return unicode.In(r, unicode.Cf, unicode.Variation_Selector, unicode.Other_Default_Ignorable_Code_Point) &&
		!unicode.Is(unicode.Prepended_Concatenation_Mark, r)
}

// Forms drops invisible characters and replaces compatibility forms, such as
// full-width digits, with the plain ones (NFKC). It keeps case.
func Forms(s string) string {
	if isASCII(s) {
		return s
	}
	return norm.NFKC.String(mapRunes(s, func(r rune) rune {
		if Invisible(r) {
			return -1
		}
		return r
	}))
}

// Caseless is [Forms] with case folded too: "Straße" becomes "strasse".
func Caseless(s string) string {
	if isASCII(s) {
		return strings.ToLower(s)
	}
	// Case folding alone leaves Cherokee in two cases, and can undo NFKC.
	return norm.NFKC.String(mapRunes(cases.Fold().String(Forms(s)), unicode.ToLower))
}

// mapRunes is strings.Map, except that it keeps invalid bytes.
func mapRunes(s string, mapping func(rune) rune) string {
	var out strings.Builder
	copied := 0
	for i, r := range s {
		mapped := mapping(r)
		if mapped == r {
			continue
		}
		out.WriteString(s[copied:i])
		if mapped >= 0 {
			out.WriteRune(mapped)
		}
		copied = i + utf8.RuneLen(r)
	}
	if copied == 0 {
		return s
	}
	out.WriteString(s[copied:])
	return out.String()
}

func isASCII(s string) bool {
	for i := range len(s) {
		if s[i] >= utf8.RuneSelf {
			return false
		}
	}
	return true
}
