package idempotency_test

import (
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/purlin/purlin/idempotency"
)

// upload sends a file under a boundary of its own, as clients do on each try.
func upload(t *testing.T, name, content string) change {
	t.Helper()
	var text strings.Builder
	form := multipart.NewWriter(&text)
	file, err := form.CreateFormFile("receipt", name)
	require.NoError(t, err)
	_, _ = io.WriteString(file, content)
	require.NoError(t, form.Close())
	return func(r *http.Request) {
		r.Header.Set("Content-Type", form.FormDataContentType())
		body(text.String())(r)
	}
}

func TestUploadIsKnownByItsFilesAndNotItsBoundary(t *testing.T) {
	for name, earlier := range map[string]change{
		"unread":         func(*http.Request) {},
		"parsed earlier": func(r *http.Request) { r.FormValue("csrf") },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t, idempotency.MiddlewareConfig{}, func(w http.ResponseWriter, r *http.Request) {
				if file, _, err := r.FormFile("receipt"); assert.NoError(t, err) {
					_, _ = io.Copy(w, file)
				}
			})
			for range 2 {
				assert.Equal(t, "tea", s.post(upload(t, "a.txt", "tea"), earlier).Body.String())
			}
			assertProblem(t, http.StatusUnprocessableEntity, s.post(upload(t, "a.txt", "rum"), earlier))
			assertProblem(t, http.StatusUnprocessableEntity, s.post(upload(t, "b.txt", "tea"), earlier))
			assert.EqualValues(t, 1, s.runs.Load())
		})
	}
}
