package wordlist

import (
	"bytes"
	"fmt"
	"strings"
	"unicode"

	"github.com/purlin/purlin/sensitive"
)

// Lists are the banned words, and the phrases in which they are allowed.
type Lists struct{ Banned, Allowed []sensitive.Word }

// Text writes entries so that [sensitive.ReadWords] reads them back the same.
func Text(words []sensitive.Word) string {
	var text strings.Builder
	for _, word := range words {
		if strings.ContainsFunc(word.Text, func(r rune) bool { return unicode.In(r, unicode.Punct, unicode.Sm) }) {
			text.WriteString(`"` + strings.ReplaceAll(word.Text, `"`, `""`) + `"`)
		} else {
			text.WriteString(word.Text)
		}
		for _, tag := range word.Tags {
			text.WriteString("\t" + tag)
		}
		text.WriteByte('\n')
	}
	return text.String()
}

// row is the lists as the database has them.
type row struct{ banned, allowed []byte }

// row keeps the first of each entry, and refuses lists that no filter would take.
func (l Lists) row() (row, error) {
	r := row{banned: []byte(Text(distinct(l.Banned))), allowed: []byte(Text(distinct(l.Allowed)))}
	if len(r.banned)+len(r.allowed) > maxBytes {
		return r, errTooLong
	}
	_, err := sensitive.New(l.Banned, sensitive.Config{Allow: texts(l.Allowed)})
	return r, err
}

func (r row) lists() (l Lists, err error) {
	if l.Banned, err = sensitive.ReadWords(bytes.NewReader(r.banned)); err != nil {
		return l, err
	}
	l.Allowed, err = sensitive.ReadWords(bytes.NewReader(r.allowed))
	return l, err
}

func texts(words []sensitive.Word) []string {
	all := make([]string, len(words))
	for i, word := range words {
		all[i] = word.Text
	}
	return all
}

func distinct(words []sensitive.Word) []sensitive.Word { return lacking(nil, words) }

// lacking returns those of words that list does not have, each once.
func lacking(list, words []sensitive.Word) (others []sensitive.Word) {
	seen := make(map[string]bool, len(list))
	for _, word := range list {
		seen[word.Text] = true
	}
	for _, word := range words {
		if !seen[word.Text] {
			seen[word.Text], others = true, append(others, word)
		}
	}
	return others
}

// ChangesTo says what saving l in place of old would change.
func (l Lists) ChangesTo(old Lists) string {
	const named = 5
	var changes []string
	note := func(verb string, words []sensitive.Word) {
		if len(words) > named {
			changes = append(changes, fmt.Sprintf("%s %d entries", verb, len(words)))
		} else if len(words) > 0 {
			changes = append(changes, verb+" “"+strings.Join(texts(words), "”, “")+"”")
		}
	}
	note("banned", lacking(old.Banned, l.Banned))
	note("unbanned", lacking(l.Banned, old.Banned))
	note("allowed", lacking(old.Allowed, l.Allowed))
	note("no longer allowed", lacking(l.Allowed, old.Allowed))
	return strings.Join(changes, "; ")
}
