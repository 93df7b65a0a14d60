package plugins

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
)

// Request returns what the package asks for under the given settings, with each "{NAME}" replaced by the host of
// that setting. A package with shell tools always asks for AllowShell.
func (m *Manifest) Request(settings map[string]string) Capabilities {
	request := m.Capabilities.mapHosts(func(host string) string {
		name := settingIn(host)
		if name == "" {
			return host
		}
		pattern, err := hosts.ForURL(settings[name])
		if err != nil {
			return ""
		}
		return pattern.String()
	})
	request.Secrets = slices.DeleteFunc(request.Secrets, func(s Secret) bool { return len(s.Hosts) == 0 })
	if slices.ContainsFunc(m.Tools, func(t DeclaredTool) bool { return len(t.Shell) > 0 }) && !slices.Contains(request.Allow, AllowShell) {
		request.Allow = append(request.Allow, AllowShell)
	}
	return request
}

// AskFor sets what the package asks for, and declares a setting of type url for each host "{NAME}".
func (m *Manifest) AskFor(request Capabilities) {
	m.Capabilities = request
	for _, host := range request.Hosts {
		if name := settingIn(host); name != "" {
			if m.Settings == nil {
				m.Settings = map[string]Setting{}
			}
			m.Settings[name] = Setting{Type: "url"}
		}
	}
}

// Pending returns what [Manifest.Request] leaves out: the hosts and secrets that the package will ask for once a setting
// has a value. Their hosts are written as "{NAME}". It is for showing to a person, and cannot be granted.
func (m *Manifest) Pending(settings map[string]string) Capabilities {
	pending := m.Capabilities.mapHosts(func(host string) string {
		if name := settingIn(host); name != "" && settings[name] == "" {
			return host
		}
		return ""
	})
	return Capabilities{Hosts: pending.Hosts, Secrets: slices.DeleteFunc(pending.Secrets, func(s Secret) bool { return len(s.Hosts) == 0 })}
}

// mapHosts returns a copy of c with each host replaced, and without those that become "".
func (c Capabilities) mapHosts(replace func(string) string) Capabilities {
	each := func(list []string) (out []string) {
		for _, host := range list {
			if host = replace(host); host != "" {
				out = append(out, host)
			}
		}
		return out
	}
	c = Capabilities{each(c.Hosts), slices.Clone(c.Files), slices.Clone(c.Secrets), slices.Clone(c.Allow)}
	for i := range c.Secrets {
		c.Secrets[i].Hosts = each(c.Secrets[i].Hosts)
	}
	return c
}

func settingIn(host string) string {
	if flag, name := splitVariable(host); flag == "" {
		return name
	}
	return ""
}

// checkRequest refuses what only a person may grant.
func (m *Manifest) checkRequest() error {
	asked := m.Capabilities
	sample := asked.mapHosts(func(host string) string {
		if settingIn(host) != "" {
			return "setting.example"
		}
		return host
	})
	return cmp.Or(
		yamlfile.CheckList("hosts", asked.Hosts, m.checkAskedHost),
		yamlfile.CheckList("files", asked.Files, checkAskedFiles),
		yamlfile.CheckList("secrets", asked.Secrets, m.checkAskedSecret),
		sample.Check(),
	)
}

func checkAskedFiles(files Files) error {
	if files.From != "" {
		return yamlfile.At(errors.New("a package cannot ask for a host folder; only a person can grant one"), "from")
	}
	return nil
}

func (m *Manifest) checkAskedHost(host string) error {
	if name := settingIn(host); name != "" {
		setting := m.Settings[name]
		if setting.Type != "url" {
			return fmt.Errorf("%s does not name a setting of type url", host)
		}
		if pattern, err := hosts.ForURL(setting.Default); err == nil && !pattern.Public() {
			return fmt.Errorf("the default of %s is not a public address; only a person can choose one", name)
		}
		return nil
	}
	pattern, err := hosts.Parse(host)
	if err == nil && !pattern.Public() {
		err = hint.With(fmt.Errorf("a package cannot ask for %s, which is not a public address", host),
			`ask for "{base_url}" with a setting of type url, or let the user grant it with --host`)
	}
	return err
}

func (m *Manifest) checkAskedSecret(secret Secret) error {
	if secret.Use != "" {
		return yamlfile.At(errors.New("only a person can choose the stored secret to use"), "use")
	}
	if secret.Reveal {
		return yamlfile.At(errors.New("a package cannot ask for a secret's true value; only a person can grant that"), "reveal")
	}
	if len(secret.Hosts) == 0 {
		return fmt.Errorf("%s needs hosts: a package must say where a secret goes", secret.Name)
	}
	if _, clash := m.Settings[secret.Name]; clash {
		return fmt.Errorf("%s is the name of a setting too", secret.Name)
	}
	for i, host := range secret.Hosts {
		err := m.checkAskedHost(host)
		if pattern, _ := hosts.Parse(host); err == nil && pattern.Wildcard() {
			err = fmt.Errorf("a package cannot ask for a secret for the wildcard %s; only a person can grant that", host)
		}
		if err == nil && !hosts.Cover(m.Capabilities.Hosts, host) {
			err = fmt.Errorf("%s is not among the hosts that the package asks for", host)
		}
		if err != nil {
			return yamlfile.At(err, "hosts[%d]", i)
		}
	}
	return nil
}
