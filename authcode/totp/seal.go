package totp

import (
	"context"
	"encoding/base64"
	"strings"
)

// A sealed text is its prefix, and then AES-256-GCM's nonce and ciphertext in base64url.
// The prefix has the kind and the version. It and the account are the additional data.
type kind string

const (
	seedKind     kind = "t1."
	recoveryKind kind = "r1."

	maxSealed = 255
)

func (a *Authenticator) seal(k kind, account string, plain []byte) string {
	return string(k) + base64.RawURLEncoding.EncodeToString(a.ciphers[0].Seal(nil, nil, plain, []byte(string(k)+account)))
}

func (a *Authenticator) open(k kind, account, sealed string) ([]byte, error) {
	encoded, ok := strings.CutPrefix(sealed, string(k))
	if !ok || len(sealed) > maxSealed {
		return nil, ErrBadSealed
	}
	box, err := base64.RawURLEncoding.Strict().DecodeString(encoded)
	if err != nil {
		return nil, ErrBadSealed
	}
	for _, aead := range a.ciphers {
		if plain, err := aead.Open(nil, nil, box, []byte(string(k)+account)); err == nil {
			return plain, nil
		}
	}
	return nil, ErrBadSealed
}

// Reseal seals an [Enrollment.Sealed] or a [Recovery.Sealed] again, with [Config.Secret].
// Once every stored text has been resealed, [Config.OldSecrets] can go.
func (a *Authenticator) Reseal(account, sealed string) (string, error) {
	if err := a.check(context.Background(), account); err != nil {
		return "", err
	}
	k := seedKind
	if strings.HasPrefix(sealed, string(recoveryKind)) {
		k = recoveryKind
	}
	plain, err := a.open(k, account, sealed)
	if err != nil {
		return "", err
	}
	return a.seal(k, account, plain), nil
}
