// Package secrets keeps the values that guests and sandboxes use but never see.
//
// A secret is either stored encrypted in the database, or declared in halter.yaml as coming from a variable, a file or
// a command. Either way it is bound to the hosts that it may be sent to.
package secrets

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode"

	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

// MaxSize is the largest value of a secret, in bytes.
const MaxSize = 64 << 10

const fromDatabase = "stored"

// A Vault gives access to the secrets of one home.
type Vault struct {
	// KeyLost lets Set use a master key that opens none of the stored secrets, and make a key if there is none.
	KeyLost bool

	home config.Home
	db   *store.DB

	commands map[string]*command
}

// Open returns the vault of a home. The vault only ever runs the commands in declared, so that a later edit of the
// config cannot make a running server start a program.
func Open(home config.Home, db *store.DB, declared map[string]config.Secret) *Vault {
	v := &Vault{home: home, db: db, commands: map[string]*command{}}
	for name, secret := range declared {
		if len(secret.Command) > 0 {
			v.commands[name] = newCommand(secret)
		}
	}
	return v
}

// A Secret describes one secret, and can fetch its value. It is safe to print.
type Secret struct {
	Name string `json:"name"`
	Owner
	Hosts []string `json:"hosts"`
	// From is "stored", or says where the value is read.
	From string `json:"from"`

	value func(context.Context) (string, error)
}

// Value returns the secret's value, which is never empty.
func (s *Secret) Value(ctx context.Context) (string, error) {
	value, err := s.value(ctx)
	if err != nil {
		return "", fmt.Errorf("cannot read the secret %s: %w", s.Title(), err)
	}
	return value, nil
}

// Token is [Secret.Value] for a value that goes into a request, and so must be one line.
func (s *Secret) Token(ctx context.Context) (string, error) {
	value, err := s.Value(ctx)
	if strings.ContainsFunc(value, unicode.IsControl) {
		return "", hint.With(fmt.Errorf("the secret %s has several lines or a tab, which a request cannot carry", s.Title()),
			"set it to the token alone; a plugin that needs the whole text can be granted it with --reveal")
	}
	return value, err
}

// Placeholder returns the text that a guest or a sandbox gets instead of the value of the named secret.
func Placeholder(name string) string {
	sum := sha256.Sum256([]byte(name))
	return "halter_secret_" + hex.EncodeToString(sum[:12])
}

// Find returns the secret with a name or an [Owner.Key], or nil. A declared secret hides a stored secret of the same
// name.
func (v *Vault) Find(ctx context.Context, declared map[string]config.Secret, name string) (*Secret, error) {
	if source, ok := declared[name]; ok {
		return v.declared(name, source), nil
	}
	row, err := v.db.Secret(ctx, name)
	if row == nil {
		return nil, err
	}
	return v.stored(*row), nil
}

// List returns every secret, sorted by name.
func (v *Vault) List(ctx context.Context, declared map[string]config.Secret) ([]*Secret, error) {
	rows, err := v.db.Secrets(ctx)
	all := map[string]*Secret{}
	for _, row := range rows {
		all[row.Name] = v.stored(row)
	}
	for name, source := range declared {
		all[name] = v.declared(name, source)
	}
	return slices.SortedFunc(maps.Values(all), func(a, b *Secret) int { return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Key(""), b.Key(""))) }), err
}

// Set stores a secret under a name or an [Owner.Key], bound to hosts. typed is the value as a person typed, piped or
// saved it. Set refuses a master key that is not the key of the other stored secrets.
func (v *Vault) Set(ctx context.Context, key string, typed []byte, hosts []string) error {
	_, name := ParseKey(key)
	if err := (plugins.Capabilities{Secrets: []plugins.Secret{{Name: name, Hosts: hosts}}}).Check(); err != nil {
		return err
	}
	value, err := clean(typed)
	if err != nil {
		return fmt.Errorf("cannot set the secret %s: %w", name, err)
	}
	return v.db.WithSecrets(ctx, func(ctx context.Context, all []store.Secret) error {
		aead, err := v.keyToSeal(key, all)
		if err != nil {
			return err
		}
		return v.db.PutSecret(ctx, seal(aead, store.Secret{Name: key, Hosts: hosts}, value))
	})
}

// Unreadable returns the stored secrets that the master key does not open.
func (v *Vault) Unreadable(ctx context.Context) ([]*Secret, error) {
	all, err := v.List(ctx, nil)
	return slices.DeleteFunc(all, func(s *Secret) bool {
		_, err := s.Value(ctx)
		return err == nil
	}), err
}

func (v *Vault) stored(row store.Secret) *Secret {
	owner, name := ParseKey(row.Name)
	return &Secret{Name: name, Owner: owner, Hosts: row.Hosts, From: fromDatabase, value: func(context.Context) (string, error) { return v.unseal(row) }}
}

// Check returns the error that [Vault.Set] would have for a value as it was typed.
func Check(typed []byte) error {
	_, err := clean(typed)
	return err
}

// clean drops what an editor or `echo` adds to a value.
func clean(data []byte) (string, error) {
	if len(data) > MaxSize {
		return "", fmt.Errorf("the value is larger than the limit of %d KiB", MaxSize>>10)
	}
	text, _, err := textfile.Decode(data)
	if err != nil {
		return "", err
	}
	switch text = strings.TrimSpace(text); {
	case text == "":
		return "", errors.New("the value is empty")
	case strings.ContainsFunc(text, func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\t' }):
		return "", hint.With(errors.New("the value has a control character"), "give the token alone")
	}
	return text, nil
}

// KeyringName returns the name of the secret that stands for an entry of hyper-mcp's keyring.
func KeyringName(service, user string) string {
	return "KEYRING_" + strings.Map(func(r rune) rune {
		if r > unicode.MaxASCII || !unicode.IsLetter(r) && !unicode.IsDigit(r) {
			return '_'
		}
		return unicode.ToUpper(r)
	}, service+"_"+user)
}

// FindFor returns the secret that a user's calls get: their own, else their tenant's, else
// everyone's, else nil.
func (v *Vault) FindFor(ctx context.Context, declared map[string]config.Secret, user Owner, name string) (*Secret, error) {
	row, err := v.db.FirstSecret(ctx, [3]string{user.Key(name), Owner{Tenant: user.Tenant}.Key(name), name})
	if source, ok := declared[name]; ok && err == nil && (row == nil || row.Name == name) {
		return v.declared(name, source), nil
	} else if row == nil {
		return nil, err
	}
	return v.stored(*row), nil
}
