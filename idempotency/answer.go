package idempotency

import (
	"bytes"
	"encoding/gob"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"

	"github.com/purlin/purlin/internal/httpx"
	"github.com/purlin/purlin/internal/secret"
)

// answerFormat is the version of storedAnswer.
const answerFormat = 1

// sealedPrefix begins a storedAnswer that is encrypted under its request, so that a copy of
// Redis reveals no answer. The first release stored the bare gob, which never begins so.
const sealedPrefix = "\x00\x01"

// storedAnswer is the middleware's result. It is a gob, since JSON would corrupt a
// header that is not UTF-8.
type storedAnswer struct {
	Format int
	Status int // 0 if the answer could not be kept
	Header http.Header
	Body   []byte

	Removed, Appended []string
}

// encodeAnswer leaves out the cookies, which may be credentials and may since have
// been replaced, and the promise of trailers, which are not kept.
func encodeAnswer(req Request, a httpx.Answer) ([]byte, error) {
	omitted := func(name string) bool {
		return strings.EqualFold(name, "Set-Cookie") || strings.EqualFold(name, "Trailer")
	}
	header := a.Header.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool { return omitted(name) })
	var out bytes.Buffer
	err := gob.NewEncoder(&out).Encode(storedAnswer{answerFormat, a.Status, header, a.Body, slices.DeleteFunc(slices.Clone(a.Removed), omitted), a.Appended})
	if err != nil {
		return nil, err
	}
	return secret.Seal([]byte(sealedPrefix), out.Bytes(), req.Scope, req.Key, req.Fingerprint)
}

func decodeAnswer(req Request, value []byte) (httpx.Answer, error) {
	if sealed, ok := bytes.CutPrefix(value, []byte(sealedPrefix)); ok {
		value, _ = secret.Open(sealed, req.Scope, req.Key, req.Fingerprint) // is empty if it is damaged
	}
	var stored storedAnswer
	if err := gob.NewDecoder(bytes.NewReader(value)).Decode(&stored); err != nil || stored.Format != answerFormat {
		return httpx.Answer{}, fmt.Errorf("%w in a format that this version reads", ErrNotStored)
	}
	if stored.Status == 0 {
		return httpx.Answer{}, ErrNotStored
	}
	return httpx.Answer{Status: stored.Status, Header: stored.Header, Body: stored.Body, Removed: stored.Removed, Appended: stored.Appended}, nil
}
