package importer

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/plugins"
)

// A Secret is a credential that belongs in the vault. It is safe to print.
type Secret struct {
	// Name is the name to store it under.
	Name string
	// Hosts are the plugin's hosts, without a bare *. If there are none, a person must name them.
	Hosts []string
	// Origin says where the value came from, if that is outside the file. It is set only for a server's secret.
	Origin string
	// NeedsReveal is set if the server cannot work with a placeholder.
	NeedsReveal bool

	value *string // a pointer, so that no verb of fmt shows it
}

// Value returns what the file or its variable holds, or "" if a person must give it.
func (s Secret) Value() string {
	if s.value == nil {
		return ""
	}
	return *s.value
}

// headers names the header in which hyper-mcp's own plugins send each key, where it is not Authorization.
var headers = map[string]string{"GITLAB_TOKEN": "PRIVATE-TOKEN", "QDRANT_API_KEY": "api-key", "SERPER_API_KEY": "X-API-KEY"}

// set imports one config key, as a setting or as a secret that the guest reads under that key.
func (p *Plugin) set(key string, v value) {
	private, variables := false, []string(nil)
	text, err := v.expand(func(name, text string) string {
		private, variables = private || isCredential(name, text), append(variables, name)
		return text
	})
	private = private || isCredential(key, text) && (text != "" || err != nil)
	switch {
	case private && (strings.Contains(text, "://") || strings.Contains(strings.TrimSpace(text), "\n")):
		v.note("left out: it holds a credential that the plugin must read itself, and a guest sees only placeholders. docs/grants.md says how to reveal a secret to a plugin")
	case private:
		if err != nil {
			text = ""
		}
		p.setSecret(key, text, variables, v)
	case err != nil:
		v.note("left out: %v; set it and import again", err)
	default:
		p.setPlain(key, text)
		if len(variables) > 0 {
			v.note("its variables were filled in now; halter does not read them again")
		}
	}
}

func (p *Plugin) setPlain(key, text string) {
	if p.Settings == nil {
		p.Settings = map[string]string{}
	}
	p.Settings[key] = text
}

func (p *Plugin) setSecret(key, text string, variables []string, v value) {
	// The plugin's name keeps one plugin's API_KEY apart from another's.
	stored, owner := strings.ToUpper(fmt.Sprintf("%.60s", asWord(key))), strings.ToUpper(asWord(p.Name))+"_"
	if !strings.HasPrefix(stored, owner) {
		stored = owner + stored
	}
	if plugins.CheckSecretName(stored) != nil {
		stored = "SECRET_" + stored
	}
	stored = v.t.uniqueName("secret ", stored)
	grant := plugins.Secret{Name: key, Header: headers[key]}
	if plugins.CheckSecretName(key) != nil || p.hasSecret(key) {
		// A guest reads a secret by its name, and this key is not a valid name for a secret.
		for grant.Name = stored; p.hasSecret(grant.Name); {
			grant.Name += "_"
		}
		p.setPlain(key, secrets.Placeholder(grant.Name))
	}
	if grant.Name != stored {
		grant.Use = stored
	}
	p.allowSecret(grant, &text)
	// A file from someone else may name any of the user's variables, so say which variable is read.
	var origin string
	if len(variables) > 0 {
		origin = ", taken from the variable " + strings.Join(variables, " and ") + ","
	}
	v.note("it looks like a credential, so it is the secret %s%s and not a setting. The plugin reads a placeholder, which halter swaps in the %s header; if it sends it elsewhere, grant that place with --secret-in",
		stored, origin, cmp.Or(grant.Header, "Authorization"))
}

func (p *Plugin) allowKeyring(entry value) {
	fields := entry.fields("service", "user")
	service, errService := fields["service"].text()
	user, errUser := fields["user"].text()
	if err := cmp.Or(errService, errUser); err != nil {
		entry.note("left out: %v", err)
		return
	}
	name := secrets.KeyringName(service, user)
	if service == "" || plugins.CheckSecretName(name) != nil {
		entry.note("left out: it does not name a keyring entry by service and user")
	} else if !p.hasSecret(name) {
		p.allowSecret(plugins.Secret{Name: name}, nil)
		entry.note("halter reads no keyring, so this is the secret %s", name)
	}
}

func (p *Plugin) hasSecret(name string) bool {
	return slices.ContainsFunc(p.Grants.Secrets, func(s plugins.Secret) bool { return s.Name == name })
}

func (p *Plugin) allowSecret(grant plugins.Secret, value *string) {
	for _, host := range p.Grants.Hosts {
		if host != "*" && !strings.HasPrefix(host, "*:") {
			grant.Hosts = append(grant.Hosts, host)
		}
	}
	p.Grants.Secrets = append(p.Grants.Secrets, grant)
	p.Secrets = append(p.Secrets, Secret{Name: grant.Stored(), Hosts: slices.Clone(grant.Hosts), value: value})
}
