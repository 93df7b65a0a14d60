package source

import (
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/rawjson"
)

// A Trial is what a server is given while it is listed. runtime.Trial has the same fields and describes them.
type Trial struct {
	Settings map[string]string
	Secrets  []string
	Revealed map[string]string
	Folders  []string
	Limits   plugins.Limits
}

// ErrSecretInListing means that a server put a revealed value in its listing.
var ErrSecretInListing = errors.New("its listing holds the true value of a secret")

// Placeholders returns the secrets whose placeholders the server is given.
func (t Trial) Placeholders() (secrets []plugins.Secret) {
	for _, name := range t.Secrets {
		secrets = append(secrets, plugins.Secret{Name: name})
	}
	return secrets
}

// CheckListing refuses a package that holds a revealed value, or a part of one.
func (t Trial) CheckListing(pkg *plugins.Package) error {
	for _, name := range slices.Sorted(maps.Keys(t.Revealed)) {
		if listing := string(rawjson.Of(pkg)); NewRedactor(map[string]string{name: t.Revealed[name]}).Text(listing) != listing {
			return hint.With(fmt.Errorf("%w, or part of it: %s", ErrSecretInListing, name),
				"halter keeps secrets out of packages, so choose another version, or tell the server's author")
		}
	}
	return nil
}
