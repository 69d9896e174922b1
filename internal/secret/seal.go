package secret

import (
	"crypto/aes"
	"crypto/cipher"
	"crypto/hkdf"
	"crypto/sha256"
)

// NewCipher returns AES-256-GCM with random nonces, under a key that HKDF derives from a
// secret for one purpose.
func NewCipher(secret []byte, purpose string) (cipher.AEAD, error) {
	key, err := hkdf.Key(sha256.New, secret, nil, purpose, 32)
	if err != nil {
		return nil, err
	}
	aesCipher, err := aes.NewCipher(key)
	if err != nil {
		return nil, err
	}
	return cipher.NewGCMWithRandomNonce(aesCipher)
}

// Seal appends the encryption of plain to prefix. Only those who know all the parts can
// open it, so their [Hash] must not be stored.
func Seal(prefix, plain []byte, parts ...string) ([]byte, error) {
	aead, err := cipherFor(parts)
	if err != nil {
		return nil, err
	}
	return aead.Seal(prefix, nil, plain, nil), nil
}

// Open decrypts what [Seal] has appended.
func Open(sealed []byte, parts ...string) ([]byte, error) {
	aead, err := cipherFor(parts)
	if err != nil {
		return nil, err
	}
	return aead.Open(nil, nil, sealed, nil)
}

func cipherFor(parts []string) (cipher.AEAD, error) {
	return NewCipher([]byte(Hash(parts...)), "purlin seal")
}
