package main

import (
	"cmp"
	"compress/gzip"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/zeebo/xxh3"

	"github.com/purlin/purlin/sensitive"
)

// corpus is clean prose, and ordinary words that it does not hold, in the order
// of their hashes. Both come from Debian's packages.
type corpus struct {
	prose string
	words []string
}

func chineseCorpus() corpus {
	text := readInstalled("debian-reference-zh-cn", "/usr/share/debian-reference/debian-reference.zh-cn.txt.gz") +
		readInstalled("manpages-zh", "/usr/share/man/zh_CN/man*/*.gz")
	// The lines that are mostly Chinese, which leaves out markup and commands.
	prose := proseOf(text, func(line string) bool { return len(line) > 2*utf8.RuneCountInString(line) })
	return newCorpus(prose, readInstalled("python3-jieba", "/usr/lib/python3/dist-packages/jieba/dict.txt"), func(word string) bool {
		return utf8.RuneCountInString(word) >= 2 && !strings.ContainsFunc(word, func(r rune) bool { return !unicode.Is(unicode.Han, r) })
	})
}

func englishCorpus() corpus {
	text := readInstalled("debian-reference-en", "/usr/share/debian-reference/debian-reference.en.txt.gz")
	prose := proseOf(text, func(line string) bool { return len(line) > 40 && !strings.ContainsAny(line, "|+$#") })
	return newCorpus(prose, readInstalled("wamerican-huge", "/usr/share/dict/american-english-huge"), func(word string) bool {
		return len(word) >= 4 && !strings.ContainsFunc(word, func(r rune) bool { return r < 'a' || r > 'z' })
	})
}

func proseOf(text string, wanted func(line string) bool) string {
	var prose strings.Builder
	for line := range strings.Lines(strings.ToValidUTF8(text, "")) {
		if line = strings.Join(strings.Fields(line), " "); wanted(line) {
			prose.WriteString(line + "\n")
		}
	}
	return prose.String()
}

// newCorpus takes the first field of each line of a dictionary.
func newCorpus(prose, dictionary string, wanted func(word string) bool) corpus {
	var words []string
	for line := range strings.Lines(dictionary) {
		if word, _, _ := strings.Cut(strings.TrimSpace(line), " "); wanted(word) {
			words = append(words, word)
		}
	}
	slices.SortFunc(words, func(a, b string) int { return cmp.Compare(xxh3.HashString(a), xxh3.HashString(b)) })

	// Out go the words that either side would find: the peer also finds them inside
	// other words, and Purlin through folding and noise. Entries that fold alike
	// are reported as one, so it takes more than one look.
	words = slices.Compact(words)
	for _, cfg := range []sensitive.Config{{Mode: sensitive.All, InsideWords: true}, {Mode: sensitive.All}} {
		for before := 0; len(words) != before; {
			found := map[string]bool{}
			for _, match := range must(sensitive.New(sensitive.Words(words...), cfg)).Find(prose) {
				found[match.Word.Text] = true
			}
			before, words = len(words), slices.DeleteFunc(words, func(word string) bool { return found[word] })
		}
	}
	return corpus{prose: prose, words: words}
}

// planted returns the prose with one of the words in every 1,000 characters, on
// average, and how many there are.
func (c corpus) planted(words []string) (text string, count int) {
	var out strings.Builder
	characters := 0
	for line := range strings.Lines(c.prose) {
		out.WriteString(line)
		for characters += utf8.RuneCountInString(line); characters >= 1000; characters -= 1000 {
			out.WriteString(words[count*7919%len(words)] + "\n")
			count++
		}
	}
	return out.String(), count
}

// shortLines cuts a text into pieces of about 60 characters, but never within a
// planted word.
func shortLines(text string) (lines []string) {
	start, characters, onLine := 0, 0, 0
	for i, r := range text {
		if characters >= 60 && (onLine == 0 || onLine > 30) {
			lines, start, characters = append(lines, text[start:i]), i, 0
		}
		characters++
		if onLine++; r == '\n' {
			onLine = 0
		}
	}
	return append(lines, text[start:])
}

func readInstalled(debianPackage, pattern string) string {
	paths := must(filepath.Glob(pattern))
	expect(len(paths) > 0, "%s is missing: install Debian's %s", pattern, debianPackage)
	var text strings.Builder
	for _, path := range paths {
		if info := must(os.Lstat(path)); info.Mode().IsRegular() { // not a second name for a page
			if err := appendFile(&text, path); err != nil {
				check(fmt.Errorf("%s: %w", path, err))
			}
		}
	}
	return text.String()
}

func appendFile(text io.Writer, path string) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	var from io.Reader = file
	if filepath.Ext(path) == ".gz" {
		if from, err = gzip.NewReader(file); err != nil {
			return err
		}
	}
	_, err = io.Copy(text, from)
	return err
}
