package secrets

import (
	"crypto/cipher"
	"crypto/rand"
	"encoding/base64"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/crypto/chacha20poly1305"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
)

// A sealed value consists of sealFormat as one byte, a nonce, and the XChaCha20-Poly1305 ciphertext.
const sealFormat = 1

const keyVariable = "HALTER_MASTER_KEY"

// boundTo returns the data that is authenticated with the value, so that editing the database cannot rename a secret or
// bind it to another host.
func boundTo(row store.Secret) []byte {
	return []byte(row.Name + " " + strings.Join(row.Hosts, " "))
}

func seal(aead cipher.AEAD, row store.Secret, value string) store.Secret {
	nonce := make([]byte, aead.NonceSize())
	_, _ = rand.Read(nonce)
	row.Sealed = aead.Seal(append([]byte{sealFormat}, nonce...), nonce, []byte(value), boundTo(row))
	return row
}

func (v *Vault) unseal(row store.Secret) (string, error) {
	const head = 1 + chacha20poly1305.NonceSizeX
	aead, err := v.masterKey()
	if err != nil {
		return "", err
	}
	if len(row.Sealed) > head {
		if err := yamlfile.CheckFormat("it", int(row.Sealed[0]), sealFormat); err != nil {
			return "", err
		}
		if value, err := aead.Open(nil, row.Sealed[1:head], row.Sealed[head:], boundTo(row)); err == nil {
			return string(value), nil
		}
	}
	owner, name := ParseKey(row.Name)
	return "", hint.With(ErrOtherKey,
		"restore the key, or run: %s", owner.SetCommand(name))
}

// keySource names where the master key is read from.
func (v *Vault) keySource() string {
	if os.Getenv(keyVariable) != "" {
		return keyVariable
	}
	return v.home.MasterKey()
}

func (v *Vault) masterKey() (cipher.AEAD, error) {
	text, source := os.Getenv(keyVariable), v.keySource()
	if text == "" {
		data, err := textfile.ReadAtMost(source, 1<<10)
		if err != nil {
			return nil, hint.With(fmt.Errorf("cannot read the master key: %w", err), "restore that file, or set HALTER_MASTER_KEY")
		}
		text, _, _ = textfile.Decode(data)
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimSpace(text))
	if err != nil || len(key) != chacha20poly1305.KeySize {
		return nil, hint.With(fmt.Errorf("%s is not a master key", source), "restore the key, since no other key reads the stored secrets; a new key is 32 random bytes in base64, as from: openssl rand -base64 32")
	}
	return chacha20poly1305.NewX(key)
}

// keyToSeal returns the master key for the secret that is stored as name, and makes a key if there is none. If all has
// other secrets, the key must open at least one stored secret. Otherwise no single key would open them all afterwards.
func (v *Vault) keyToSeal(name string, all []store.Secret) (cipher.AEAD, error) {
	const wayOut = "the stored secrets need %s: restore it, or set HALTER_MASTER_KEY. If it is lost for good, so are their values: add --key-lost, and then set each of them again"
	anyKey := v.KeyLost || !slices.ContainsFunc(all, func(row store.Secret) bool { return row.Name != name })
	aead, err := v.masterKey()
	switch missing := errors.Is(err, fs.ErrNotExist); {
	case missing && anyKey:
		return v.newMasterKey()
	case missing:
		return nil, hint.With(err, wayOut, "that key")
	case err != nil || anyKey:
		return aead, err
	}
	for _, row := range all {
		if _, err := v.unseal(row); err == nil {
			return aead, nil
		}
	}
	return nil, hint.With(fmt.Errorf("the master key in %s opens none of the stored secrets", v.keySource()), wayOut, "the key that sealed them")
}

func (v *Vault) newMasterKey() (cipher.AEAD, error) {
	key := make([]byte, chacha20poly1305.KeySize)
	_, _ = rand.Read(key)
	if err := os.MkdirAll(filepath.Dir(v.home.MasterKey()), 0o700); err != nil {
		return nil, err
	}
	err := atomicfile.Create(v.home.MasterKey(), []byte(base64.StdEncoding.EncodeToString(key)+"\n"), 0o600)
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return nil, err
	}
	return v.masterKey()
}
