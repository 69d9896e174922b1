// Package keyfile keeps the shop's keys in files that the first start generates.
// A file that is damaged is an error, and is never replaced.
package keyfile

import (
	"bytes"
	"crypto/rand"
	"encoding/hex"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/purlin/purlin/jwtauth"
)

const secretSize = 32

// Secret returns the random bytes that the file holds in hexadecimal.
func Secret(path string) ([]byte, error) {
	text, err := load(path, func() ([]byte, error) {
		secret := make([]byte, secretSize)
		rand.Read(secret)
		return fmt.Appendf(nil, "%x\n", secret), nil
	})
	if err != nil {
		return nil, err
	}
	secret, err := hex.AppendDecode(nil, bytes.TrimSpace(text))
	if err != nil || len(secret) != secretSize {
		return nil, fmt.Errorf("%s is damaged; restore it, or delete it to get a new secret", path)
	}
	return secret, nil
}

// SigningKey returns the private key that the file holds in PEM.
func SigningKey(path string) (jwtauth.Key, error) {
	text, err := load(path, func() ([]byte, error) {
		key, err := jwtauth.GenerateKey()
		if err != nil {
			return nil, err
		}
		return key.MarshalPEM()
	})
	if err != nil {
		return jwtauth.Key{}, err
	}
	key, err := jwtauth.ParseKeyPEM(text)
	if err != nil {
		return key, fmt.Errorf("%s is damaged; restore it, or delete it to get a new key: %w", path, err)
	}
	return key, nil
}

func load(path string, generate func() ([]byte, error)) ([]byte, error) {
	text, err := os.ReadFile(path)
	if !errors.Is(err, fs.ErrNotExist) {
		return text, err
	}
	if text, err = generate(); err != nil {
		return nil, err
	}
	if err := create(path, text); err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return os.ReadFile(path) // ours, or that of an instance that was quicker
}

// create makes the file appear whole, with mode 0600. It links where one would
// rename, since a link never replaces a key that another instance already uses.
func create(path string, text []byte) error {
	draft, err := os.CreateTemp(filepath.Dir(path), ".draft-*")
	if err != nil {
		return err
	}
	defer os.Remove(draft.Name())
	_, err = draft.Write(text)
	if err := errors.Join(err, draft.Sync(), draft.Close()); err != nil {
		return err
	}
	return os.Link(draft.Name(), path)
}
