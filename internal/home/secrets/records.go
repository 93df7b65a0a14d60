package secrets

import (
	"context"
	"errors"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
)

// ErrOtherKey is the error for a sealed value that the master key does not open.
var ErrOtherKey = errors.New("it was sealed with another master key, or changed in the database")

// recordRow returns what a record is sealed as. No secret's name has a colon, so a record cannot pass for a secret.
func recordRow(label string, sealed []byte) store.Secret {
	return store.Secret{Name: "record:" + label, Sealed: sealed}
}

// EnsureKey makes a master key if there is none. Like [Vault.Set], it refuses a key that is not that of the stored secrets.
func (v *Vault) EnsureKey(ctx context.Context) error {
	return v.db.WithSecrets(ctx, func(_ context.Context, all []store.Secret) error {
		_, err := v.keyToSeal("", all)
		if len(all) > 0 {
			err = hint.With(err, "the stored secrets need the key that sealed them: restore it, or set HALTER_MASTER_KEY. If it is lost for good, set a secret again with --key-lost")
		}
		return err
	})
}

// Seal encrypts a record that is stored outside the vault, such as a login. Only the same label opens it again.
func (v *Vault) Seal(label string, record []byte) ([]byte, error) {
	aead, err := v.masterKey()
	if err != nil {
		return nil, err
	}
	return seal(aead, recordRow(label, nil), string(record)).Sealed, nil
}

// Unseal is the reverse of [Vault.Seal].
func (v *Vault) Unseal(label string, sealed []byte) ([]byte, error) {
	record, err := v.unseal(recordRow(label, sealed))
	if errors.Is(err, ErrOtherKey) {
		err = ErrOtherKey // without the hint, which is about secrets
	}
	return []byte(record), err
}
