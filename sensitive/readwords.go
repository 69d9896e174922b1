package sensitive

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode"
	"unicode/utf8"

	textunicode "golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/purlin/purlin/internal/fold"
)

const (
	maxLineBytes = 64 << 10

	commas     = ",，、､"
	separators = commas + ";；|｜"
	lineEnds   = "\n\v\f\r\u0085\u2028\u2029"
)

// ReadWords reads a list with one entry a line. Tags follow a tab, and are parted
// by tabs, commas, semicolons or bars.
//
// The text is UTF-8, or UTF-16 with a byte-order mark, with any line ends. Blank
// lines, comments that start with "# ", outer spaces, trailing commas and double
// quotes round an entry make no difference. An entry that holds a comma, a
// semicolon or a bar must be quoted, since the line could as well be two words.
// Within quotes, a quote is written twice. The Chinese forms of all these marks,
// such as 、 and “ ”, count too.
func ReadWords(r io.Reader) ([]Word, error) {
	lines := bufio.NewScanner(transform.NewReader(r, textunicode.BOMOverride(transform.Nop)))
	lines.Buffer(nil, maxLineBytes)
	lines.Split(new(lineSplitter).split)

	var (
		words []Word
		rd    reader
	)
	number := 1
	for ; lines.Scan() && lines.Err() == nil; number++ { // a failed read leaves half a line
		word, err := parseLine(lines.Text())
		if err == nil {
			if _, err = spellEntry(&rd, word, false); errors.Is(err, errBlank) && word.Tags == nil {
				continue
			}
			if err != nil {
				err = fmt.Errorf("the entry %w; put one word or phrase at the start of each line", err)
			}
		}
		if err == nil && len(words) == MaxWords {
			err = fmt.Errorf("the limit is %d entries; split the list", MaxWords)
		}
		if err != nil {
			return nil, fmt.Errorf("%w: line %d: %w", ErrInvalidList, number, err)
		}
		words = append(words, word)
	}
	switch err := lines.Err(); {
	case errors.Is(err, bufio.ErrTooLong):
		return nil, fmt.Errorf("%w: line %d: over %d bytes long; put one entry on each line", ErrInvalidList, number, maxLineBytes)
	case err != nil:
		return nil, fmt.Errorf("sensitive: reading the word list: %w", err)
	}
	return words, nil
}

// lineSplitter is bufio.ScanLines for every kind of line end.
type lineSplitter struct {
	searched int // so that a line that arrives in pieces is searched once
}

func (s *lineSplitter) split(data []byte, atEOF bool) (advance int, line []byte, err error) {
	i := bytes.IndexAny(data[s.searched:], lineEnds)
	if !atEOF && (i < 0 || string(data[s.searched+i:]) == "\r") { // \n may be still to come
		s.searched = max(len(data)-utf8.UTFMax, 0)
		return 0, nil, nil
	}
	end := s.searched + i
	s.searched = 0
	switch {
	case len(data) == 0:
		return 0, nil, nil
	case i < 0:
		return len(data), data, nil
	case bytes.HasPrefix(data[end:], []byte("\r\n")):
		return end + 2, data[:end], nil
	}
	_, size := utf8.DecodeRune(data[end:])
	return end + size, data[:end], nil
}

// parseLine returns a line's entry, which is empty for a blank line or a comment.
func parseLine(line string) (Word, error) {
	// A decoder leaves U+FFFD for what it cannot read, and UTF-16 without its
	// mark is full of NULs.
	if strings.ContainsAny(line, "\ufffd\x00") {
		return Word{}, errors.New("the text is not UTF-8; save the file as UTF-8")
	}
	if isComment(strings.TrimRightFunc(strings.TrimLeftFunc(line, isBlank), isFiller)) {
		return Word{}, nil
	}
	text, rest, err := cutEntry(line)
	if err != nil {
		return Word{}, err
	}
	word := Word{Text: text}
	for tag := range strings.FieldsFuncSeq(rest, func(r rune) bool { return r == '\t' || strings.ContainsRune(separators, r) }) {
		if tag = strings.TrimFunc(tag, func(r rune) bool { return strings.ContainsRune(`"＂“”`, r) || isBlank(r) }); tag != "" {
			word.Tags = append(word.Tags, tag)
		}
	}
	return word, nil
}

// isComment takes a space of any width after the #, but no tab: that starts the
// tags of the entry "#".
func isComment(line string) bool {
	rest, ok := strings.CutPrefix(line, "#")
	next, _ := utf8.DecodeRuneInString(rest)
	return ok && (rest == "" || unicode.Is(unicode.Zs, next))
}

// cutEntry splits a line at the tab after its entry.
func cutEntry(line string) (text, tags string, err error) {
	text, tags, _ = strings.Cut(line, "\t")
	text = strings.TrimRightFunc(strings.TrimLeftFunc(text, isBlank), isFiller)
	for _, quotes := range [...][2]string{{`"`, `"`}, {"＂", "＂"}, {"“", "”"}} {
		inner, quoted := strings.CutPrefix(text, quotes[0])
		if !quoted {
			continue
		}
		quote := quotes[1]
		inner, closed := strings.CutSuffix(inner, quote)
		if !closed || strings.Contains(strings.ReplaceAll(inner, quote+quote, ""), quote) {
			return "", "", fmt.Errorf(`%.40q is not one quoted entry; put one on each line, with tags after a tab, `+
				`and write a quote inside it as %s`, text, quote+quote)
		}
		return strings.TrimFunc(strings.ReplaceAll(inner, quote+quote, quote), isBlank), tags, nil
	}
	if strings.ContainsAny(text, separators) {
		return "", "", fmt.Errorf("%.40q could be two words, or a word and its tag; put one word on each line, "+
			"with tags after a tab, or put double quotes round it if it is one entry", text)
	}
	return text, tags, nil
}

// isBlank covers the byte-order mark in the middle of files that were joined. It
// spares variation selectors, which are part of an emoji.
func isBlank(r rune) bool {
	return unicode.IsSpace(r) || fold.Invisible(r) && !unicode.Is(unicode.Variation_Selector, r)
}

func isFiller(r rune) bool { return isBlank(r) || strings.ContainsRune(commas, r) }
