package idempotency

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/purlin/purlin/internal/httpx"
	"github.com/purlin/purlin/internal/secret"
)

// sealedPrefix marks and versions a stored answer. The rest is encrypted under the answer's
// request, which Redis does not have. It holds an answerHead as a line of JSON, and
// then the body.
const sealedPrefix = "\x00\x01"

var errUnreadable = fmt.Errorf("%w in a format that this version reads", ErrNotStored)

type answerHead struct {
	Status            int                 // is 0 if the answer could not be kept
	Header            map[string][][]byte // has bytes, since JSON would corrupt text that is not UTF-8
	Removed, Appended []string            `json:",omitempty"`
}

// encodeAnswer leaves out the cookies, which may be credentials and may since have
// been replaced, and the promise of trailers, which are not kept.
func encodeAnswer(req Request, a httpx.Answer) ([]byte, error) {
	omitted := func(name string) bool {
		return strings.EqualFold(name, "Set-Cookie") || strings.EqualFold(name, "Trailer")
	}
	head := answerHead{a.Status, map[string][][]byte{}, slices.DeleteFunc(slices.Clone(a.Removed), omitted), a.Appended}
	for name, values := range a.Header {
		if !omitted(name) {
			head.Header[name] = convertEach[[]byte](values)
		}
	}
	line, err := json.Marshal(head)
	if err != nil {
		return nil, err
	}
	return secret.Seal([]byte(sealedPrefix), slices.Concat(line, []byte("\n"), a.Body), req.Scope, req.Key, req.Fingerprint)
}

func decodeAnswer(req Request, value []byte) (httpx.Answer, error) {
	sealed, ok := bytes.CutPrefix(value, []byte(sealedPrefix))
	if !ok {
		return decodeGob(value)
	}
	plain, err := secret.Open(sealed, req.Scope, req.Key, req.Fingerprint)
	line, body, _ := bytes.Cut(plain, []byte("\n"))
	var head answerHead
	if err != nil || json.Unmarshal(line, &head) != nil {
		return httpx.Answer{}, errUnreadable
	}
	a := httpx.Answer{Status: head.Status, Header: http.Header{}, Body: body, Removed: head.Removed, Appended: head.Appended}
	for name, values := range head.Header {
		a.Header[name] = convertEach[string](values)
	}
	return a, nil
}

// decodeGob reads an answer that the first release has stored. No gob starts with sealedPrefix.
func decodeGob(value []byte) (httpx.Answer, error) {
	var stored struct {
		Format, Status int
		Header         http.Header
		Body           []byte
	}
	if err := gob.NewDecoder(bytes.NewReader(value)).Decode(&stored); err != nil || stored.Format != 1 {
		return httpx.Answer{}, errUnreadable
	}
	return httpx.Answer{Status: stored.Status, Header: stored.Header, Body: stored.Body}, nil
}

func convertEach[To, From string | []byte](values []From) (converted []To) {
	for _, value := range values {
		converted = append(converted, To(value))
	}
	return converted
}
