package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/admin/catalog"
	"github.com/halter/halter/internal/admin/importer"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/plugins"
)

// A Move says what importing one MCP server would do. Making it contacts nobody, so a person can read it before any key
// is sent anywhere.
type Move struct {
	importer.Server
	// Installed is set if the home has the server already, under Name. It then stays as it is.
	Installed bool
	// Keys belong to Grants.Secrets, one to each.
	Keys []Key
}

// A Key says where a secret's value comes from. It is safe to print.
type Key struct {
	// Stored is the name that it is stored under. Exists is set if the home has that secret already.
	Stored string
	Exists bool

	value *string
}

// HasValue reports whether the secret is stored, or will be.
func (k Key) HasValue() bool { return k.Exists || k.value != nil }

// Set gives the secret a value that the file did not have.
func (k *Key) Set(value string) {
	if value = strings.TrimSpace(value); value != "" {
		k.value = &value
	}
}

// PlanMoves chooses names in this home for some servers and for their secrets. reveal names the secrets whose true values
// the person grants, by their stored names or their variables.
func (i *Installer) PlanMoves(ctx context.Context, servers []importer.Server, reveal []string) (moves []*Move, err error) {
	names, secretNames, unused := map[string]bool{}, map[string]bool{}, slices.Clone(reveal)
	for _, server := range servers {
		m := &Move{Server: server}
		if moves = append(moves, m); m.Problem != nil {
			continue
		}
		i.nameServer(m, names)
		m.Grants.Secrets = slices.Clone(m.Grants.Secrets)
		for j, secret := range m.Secrets {
			key, err := i.nameSecret(ctx, m.Name, secret, secretNames)
			if err != nil {
				return nil, err
			}
			grant := &m.Grants.Secrets[j]
			if m.Keys = append(m.Keys, key); key.Stored != grant.Name {
				grant.Use = key.Stored
			}
			named := func(name string) bool { return name == key.Stored || name == grant.Name }
			if kindOf(m.Source) != remoteSource { // A remote server's key is never revealed.
				grant.Reveal, unused = slices.ContainsFunc(reveal, named), slices.DeleteFunc(unused, named)
			}
		}
		if m.Notes = append(m.Notes, i.home.HomeWarnings(m.Grants)...); !m.Installed {
			m.Problem = cmp.Or(i.checkGrants(m.Grants), m.checkLogin())
		}
	}
	if len(unused) > 0 {
		return nil, hint.With(fmt.Errorf("no server here has a secret %.60q to reveal", unused[0]), "leave --reveal out to see the names in the plan")
	}
	return moves, nil
}

// checkLogin refuses a server that has OAuth settings of its own, and names the command that adds it with them. Only a
// person knows the authorization server that a client's secret may be sent to.
func (m *Move) checkLogin() error {
	if len(m.Login.Flags) == 0 {
		return nil
	}
	words := []string{m.Source, "--as", m.Name}
	for _, host := range m.Grants.Hosts {
		words = append(words, "--host", host)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Headers)) {
		words = append(words, "--header", name+": "+m.Headers[name])
	}
	for _, name := range slices.Sorted(maps.Keys(m.Settings)) {
		words = append(words, "--set", name+"="+m.Settings[name])
	}
	words, first := append(words, m.Login.Flags...), ""
	if secret := importer.StoredName(m.Name, "CLIENT_SECRET"); m.Login.HasSecret {
		words = append(words, "--client-secret", secret)
		first = "store the client's secret for the host of its authorization server with `halter secret set " + secret + " --host HOST`, and "
	}
	return hint.With(errors.New("it logs in with OAuth settings of its own"), "%sadd it by itself: halter add %s", first, printable.Words(words))
}

// nameServer gives a server the first name, of its own and those with a number, that is free or already that server's.
func (i *Installer) nameServer(m *Move, planned map[string]bool) {
	for n, own := 2, m.Name; ; n++ {
		other, taken := i.sameNameIgnoringCase(m.Name)
		m.Installed = taken && catalog.Identity(i.state.Config.Plugins[other].Source) == catalog.Identity(m.Source)
		if !planned[strings.ToLower(m.Name)] && (m.Installed || !taken) {
			if m.Installed {
				m.Name = other
			} else if m.Name != own {
				m.Notes = append(m.Notes, fmt.Sprintf("it is named %s, since %s is taken", m.Name, own))
			}
			planned[strings.ToLower(m.Name)] = true
			return
		}
		m.Name = fmt.Sprintf("%.34s-%d", own, n)
	}
}

// nameSecret finds a name for a secret that replaces no other. It uses a stored secret only if that is bound to the hosts
// already, and has the file's value or the file has none.
func (i *Installer) nameSecret(ctx context.Context, plugin string, secret importer.Secret, planned map[string]bool) (Key, error) {
	first := importer.StoredName(plugin, secret.Name)
	key := Key{Stored: first}
	key.Set(secret.Value())
	for n := 2; ; n++ {
		known, err := i.vault.Find(ctx, i.state.Config.Secrets, key.Stored)
		if err != nil {
			return key, err
		}
		if known != nil && hosts.Cover(known.Hosts, secret.Hosts...) {
			value, _ := known.Value(ctx) // A value that cannot be read is not the same.
			key.Exists = value == secret.Value() && value != "" || secret.Value() == "" && len(secret.Hosts) > 0
		}
		if key.Exists || known == nil && !planned[key.Stored] {
			planned[key.Stored] = true
			return key, nil
		}
		key.Stored = fmt.Sprintf("%.100s_%d", first, n)
	}
}

// Move stores a server's secrets, and builds and installs it with the grants that m shows. If that fails, the secrets are
// removed again.
func (i *Installer) Move(ctx context.Context, m *Move) (p *Plan, err error) {
	for j, key := range m.Keys {
		if key.Exists || key.value == nil {
			continue
		} else if err := i.storeSecret(ctx, key.Stored, []byte(*key.value), m.Secrets[j].Hosts); err != nil {
			return nil, err
		}
		defer func() {
			if err != nil {
				_, lost := i.deleteSecret(context.WithoutCancel(ctx), key.Stored)
				err = errors.Join(err, lost)
			}
		}()
	}
	p, err = i.PlanAdd(ctx, m.Source, Choices{Name: m.Name, Settings: m.Settings, Grants: m.Grants, RunIn: m.RunIn, Bin: m.Bin, Args: m.Args, Headers: m.Headers})
	if err != nil {
		return nil, m.explain(err)
	}
	p.Entry.Grants, p.Entry.Hide = without(p.Entry.Grants, p.Widened), m.Hide // The person has seen only m's grants.
	for _, tool := range p.Package.Tools {
		if m.leavesOut(tool.Name) {
			p.Entry.Hide = append(p.Entry.Hide, strings.NewReplacer("*", "[*]", "?", "[?]", "[", "[[]", `\`, `\\`).Replace(tool.Name))
		}
	}
	if len(m.Ungranted) > 0 { // Unfinished has better advice, since it knows what the file asked for.
		p.Notes = remaining(p.Notes, folderNotes(p), equal)
	}
	return p, i.Apply(ctx, p)
}

func (m *Move) leavesOut(tool string) bool { return m.Only != nil && !slices.Contains(m.Only, tool) }

// explain replaces the hints that are meant for the command line of add.
func (m *Move) explain(err error) error {
	for j, secret := range m.Secrets {
		if secret.NeedsReveal && !m.Grants.Secrets[j].Reveal && errors.Is(err, errDidNotStart) {
			return hint.With(err, "it may need the true value of %s as it starts; to grant that, import again with --reveal %s", secret.Name, m.Keys[j].Stored)
		}
	}
	if flags, ok := strings.CutPrefix(hint.Of(err), "run the command again"); ok && strings.Contains(flags, "--") {
		return hint.With(err, "give it what is missing in the file and import again, or add it by itself%s", strings.TrimPrefix(flags, ", and"))
	}
	return err
}

// Unfinished says what a person must still do before an installed server works as it did in the client. Until then, the
// client should keep its own entry.
func (i *Installer) Unfinished(ctx context.Context, m *Move) (steps []string, err error) {
	entry := i.state.Config.Plugins[m.Name]
	for _, folder := range m.Ungranted {
		if grantOver(entry.Grants.Files, folder.Path) != nil {
			continue
		}
		grant := folder.Path + ":" + string(folder.Access)
		if folder.Path != "/workspace" {
			grant = cmp.Or(folder.From, "DIR") + "=" + grant
		}
		steps = append(steps, fmt.Sprintf("it cannot see your files in %s, and what it writes there is lost; to grant that folder: halter grant %s --files %s",
			printable.Word(folder.Path), m.Name, printable.Word(grant)))
	}
	otherKeys := false
	for _, secret := range m.Secrets {
		j := slices.IndexFunc(entry.Grants.Secrets, sameName(plugins.Secret{Name: secret.Name}))
		if j < 0 {
			otherKeys = true
			continue
		}
		grant := entry.Grants.Secrets[j]
		known, err := i.vault.Find(ctx, i.state.Config.Secrets, grant.Stored())
		if err != nil {
			return nil, err
		} else if known == nil {
			unset, err := i.unsetSecrets(ctx, plugins.Capabilities{Secrets: []plugins.Secret{grant}})
			if steps = append(steps, unset...); err != nil {
				return nil, err
			}
		} else if value, _ := known.Value(ctx); value != cmp.Or(secret.Value(), value) {
			otherKeys = true
		}
		switch {
		case grant.Reveal:
		case secret.NeedsReveal:
			steps = append(steps, fmt.Sprintf("it cannot work with a placeholder in %s; to give it the true value: halter grant %s --reveal %[1]s", grant.Name, m.Name))
		case known != nil && len(known.Hosts) == 0:
			steps = append(steps, fmt.Sprintf("halter does not know where its secret %s goes; name the host of its API: halter secret bind %[1]s --host HOST", grant.Stored()))
		case known != nil && len(entry.Grants.Hosts) == 0:
			steps = append(steps, "it is granted no host, so it cannot use its secret "+grant.Stored())
		}
	}
	differences := i.differences(m)
	if otherKeys {
		differences = append(differences, "keys")
	}
	if len(differences) > 0 && m.Installed {
		steps = append(steps, "the installed plugin differs from the file in its "+strings.Join(differences, ", ")+"; to take the file's, remove the plugin and import again")
	}
	return steps, nil
}
