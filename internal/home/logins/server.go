package logins

import (
	"maps"
	"strings"

	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/plugins"
)

// Address returns the address of a remote server as its calls see it, or "" for another package.
func Address(pkg *plugins.Package, settings map[string]string, granted []plugins.Secret) string {
	if pkg.Server == nil || pkg.Server.Remote == nil {
		return ""
	}
	values := map[string]string{}
	maps.Copy(values, settings)
	for _, secret := range granted {
		values[secret.Name] = secrets.Placeholder(secret.Name)
	}
	return plugins.Expand(values[plugins.BaseURL], values)
}

// SendsKey reports whether a remote server gets a key in the Authorization header, so that a login would not be used.
func SendsKey(pkg *plugins.Package) bool {
	for name := range pkg.Server.Remote.Headers {
		if strings.EqualFold(name, "Authorization") {
			return true
		}
	}
	return false
}
