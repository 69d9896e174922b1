package drivertest

import (
	"bytes"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin/delayqueue"
	"github.com/purlin/purlin/outbox"
)

// lookalikes are texts that an encoding, a collation or a quoting would confuse.
func lookalikes() []string {
	return []string{
		"a", "A", "a ", "á", "a\x00", "a\x00b", "\x00", "\xff", "\xfe", "\ufffd", "?", "$1", "🍵", "☕", "1", "01", `'; --`, `\x61`,
		strings.Repeat("x", 127) + "a", strings.Repeat("x", 127) + "b",
	}
}

func TestAnyTextArrivesIntactAtItsOwnQueue(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		o, to, want := f.outbox(outbox.Config{Workers: 1}), queues{}, map[string]delayqueue.Message{}
		for _, text := range lookalikes() {
			m := delayqueue.Message{ID: text, Body: []byte(text), Headers: map[string]string{"": ""}}
			for _, header := range lookalikes() {
				m.Headers[header] = text + header
			}
			want[text] = m
		}
		want["largest"] = delayqueue.Message{
			ID:      strings.Repeat("\xff", delayqueue.MaxID),
			Body:    bytes.Repeat([]byte{0, 0xff}, delayqueue.MaxBody/2),
			Headers: map[string]string{"h": strings.Repeat("\x00", delayqueue.MaxHeaders-1)},
		}
		for queue, m := range want {
			to[queue] = new(inbox)
			f.add(o, queue, m)
		}
		f.db.SetMaxOpenConns(4)
		f.run(o, to)
		f.awaitRows(0)
		for queue, m := range want {
			assert.Equal(t, []delayqueue.Message{m}, to[queue].(*inbox).all(), "%q", queue)
		}
	})
}

func TestOnceAgreesWithAMapOnAnyText(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		o, seen := f.outbox(outbox.Config{}), map[[2]string]bool{}
		check := func(scope, id string) {
			require.Equal(t, !seen[[2]string{scope, id}], f.once(o, scope, id), "%q %q", scope, id)
			seen[[2]string{scope, id}] = true
		}
		check("ab", "c")
		check("a", "bc")
		texts, random := lookalikes(), rand.New(rand.NewPCG(3, 4))
		for _, text := range texts {
			check(text, "a")
			check("a", text)
		}
		for range 150 {
			check(texts[random.IntN(8)], texts[random.IntN(len(texts))])
		}
	})
}

func TestTheExportedSchemaServesAndNamesShareNothing(t *testing.T) {
	each(t, func(t *testing.T, f *fixture) {
		longest := strings.Repeat("n", 40)
		statements, err := outbox.Schema(f.dialect, longest)
		require.NoError(t, err)
		for _, statement := range append(statements, statements...) {
			f.exec(statement)
		}
		other, err := outbox.New(f.db, f.dialect, longest, outbox.Config{})
		require.NoError(t, err)
		o := f.outbox(outbox.Config{})

		assert.True(t, f.once(o, "s", "id"))
		assert.True(t, f.once(other, "s", "id"))
		f.add(other, "q", delayqueue.Message{Body: []byte{}})
		assert.Zero(t, f.count(messages))
		assert.Equal(t, 1, f.count(longest+"_outbox_v1"), "a table's name carries its format")
		assert.Equal(t, 1, f.count(longest+"_once_v1"))
	}, "pgx")
}
