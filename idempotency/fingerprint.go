package idempotency

import (
	"cmp"
	"crypto/sha256"
	"fmt"
	"io"
	"maps"
	"mime"
	"mime/multipart"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/purlin/purlin/internal/secret"
)

// fingerprint stands for a request's method, URL and body. RequestURI is as the
// client sent it, whatever prefix a router has stripped. If earlier middleware has
// parsed the body, it is in PostForm and MultipartForm.
func fingerprint(r *http.Request, body []byte) (string, error) {
	parts := append([]string{r.Method, siteOf(r), cmp.Or(r.RequestURI, r.URL.RequestURI()), r.PostForm.Encode()}, withoutBoundary(r, body)...)
	if r.MultipartForm != nil {
		for _, field := range slices.Sorted(maps.Keys(r.MultipartForm.File)) {
			for _, file := range r.MultipartForm.File[field] {
				digest, err := digestOf(file)
				if err != nil {
					return "", fmt.Errorf("idempotency: reading an uploaded file: %w", err)
				}
				parts = append(parts, field, file.Filename, digest)
			}
		}
	}
	return secret.Hash(parts...), nil
}

// siteOf is the host's name. An address or a port only names an instance, and a retry
// may go to another.
func siteOf(r *http.Request) string {
	host := (&url.URL{Host: r.Host}).Hostname()
	if net.ParseIP(host) != nil {
		return ""
	}
	return strings.ToLower(host)
}

// withoutBoundary cuts a multipart body at its boundary, which clients draw anew
// for each try. Any other body stays whole.
func withoutBoundary(r *http.Request, body []byte) []string {
	kind, params, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	if !strings.HasPrefix(kind, "multipart/") || params["boundary"] == "" {
		return []string{string(body)}
	}
	return strings.Split(string(body), "--"+params["boundary"])
}

func digestOf(upload *multipart.FileHeader) (string, error) {
	file, err := upload.Open()
	if err != nil {
		return "", err
	}
	defer file.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, file)
	return string(sum.Sum(nil)), err
}
