package sensitive_test

import (
	"errors"
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/simplifiedchinese"
	"golang.org/x/text/encoding/unicode"

	"github.com/purlin/purlin/sensitive"
)

const cleanList = "苹果\tfruit\nice cream\tfood\tsweet\n#tag\n"

func encode(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	require.NoError(t, err)
	return encoded
}

func TestSavedListsReadLikeACleanOne(t *testing.T) {
	want := []sensitive.Word{
		{Text: "苹果", Tags: []string{"fruit"}}, {Text: "ice cream", Tags: []string{"food", "sweet"}}, {Text: "#tag"},
	}
	windows := strings.ReplaceAll(cleanList, "\n", "\r\n")
	for name, saved := range map[string]string{
		"clean":                cleanList,
		"no last line end":     strings.TrimSpace(cleanList),
		"Windows":              windows,
		"old Mac":              strings.ReplaceAll(cleanList, "\n", "\r"),
		"Unicode line ends":    strings.ReplaceAll(cleanList, "\n", "\u2028"),
		"Word's line breaks":   strings.ReplaceAll(cleanList, "\n", "\v"),
		"page breaks":          strings.ReplaceAll(cleanList, "\n", "\f"),
		"ideographic commas":   "苹果、\tfruit､\nice cream\tfood、sweet\n#tag､\n",
		"typographic quotes":   "“苹果”，\t“fruit”\n＂ice cream＂\t＂food＂，＂sweet＂\n“#tag”\n",
		"other spaces after #": "#\u3000水果\n#\u00a0fruit\n" + cleanList,
		"byte-order mark":      "\ufeff" + cleanList,
		"joined files":         "\ufeff" + strings.ReplaceAll(cleanList, "\n", "\n\ufeff"),
		"UTF-16 from Notepad":  encode(t, unicode.UTF16(unicode.LittleEndian, unicode.UseBOM), windows),
		"UTF-16, big-endian":   encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), cleanList),
		"comments and blanks":  "# fruit, and more\n#\n\n \t\n" + cleanList + "\n  # end",
		"outer spaces":         "\u3000苹果 \t fruit \n ice cream\u00a0\tfood, sweet\n #tag \n",
		"trailing commas":      "苹果，\tfruit,\nice cream\tfood，sweet，\n#tag,\n",
		"spreadsheet":          "\"苹果\"\t\"fruit\"\t\r\n\"ice cream\"\t\"food,sweet\"\r\n\"#tag\",,\r\n,,\r\n\"\"\r\n",
	} {
		got, err := sensitive.ReadWords(iotest.OneByteReader(strings.NewReader(saved)))
		assert.NoError(t, err, name)
		assert.Equal(t, want, got, name)
	}
}

func TestQuotesProtectWhatIsInside(t *testing.T) {
	got, err := sensitive.ReadWords(strings.NewReader("\"a, b|c；\"\n\"# one\"\n\"say \"\"hi\"\"\"\n5\" nail\n“梨、桃”\n\"“梨”\"\n"))
	require.NoError(t, err)
	assert.Equal(t, sensitive.Words("a, b|c；", "# one", `say "hi"`, `5" nail`, "梨、桃", "“梨”"), got)
}

func TestAnUnclearLineIsNamedWithItsCure(t *testing.T) {
	for line, cure := range map[string]string{
		"pear,plum": "double quotes", "梨，水果": "after a tab", "pear;plum": "one word on each line",
		"梨；桃": "double quotes", "pear|fruit": "after a tab", "梨｜水果": "after a tab",
		"梨、桃": "one word on each line", "“梨”，“桃”": "one on each line", "“梨”“桃”": "one on each line",
		`"pear","plum"`: "one on each line", `"pear`: "one on each line",
		"\tfruit": "at the start of each line", // an indented word, or the tag of an empty cell?

		encode(t, simplifiedchinese.GBK, "苹果"):                                   "save the file as UTF-8",
		encode(t, unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), "fig"): "save the file as UTF-8",
		strings.Repeat("果", 300):                                                 "longer than 256",
		strings.Repeat("果", 30_000):                                              "one entry on each line",
	} {
		words, err := sensitive.ReadWords(iotest.OneByteReader(strings.NewReader("# list\r\n\r\n" + line + "\r\nfig\r\n")))
		assert.Nil(t, words)
		assert.ErrorIs(t, err, sensitive.ErrInvalidList)
		assert.ErrorContains(t, err, "line 3:")
		assert.ErrorContains(t, err, cure)
	}
}

func TestAFailedReadGivesNoPartialList(t *testing.T) {
	broken := errors.New("disk on fire")
	words, err := sensitive.ReadWords(io.MultiReader(strings.NewReader("pear\n苹果"[:9]), iotest.ErrReader(broken)))
	assert.ErrorIs(t, err, broken)
	assert.Nil(t, words)
}
