package config

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

const managedFormat = 1

// Managed is the content of managed.yaml, with which an administrator restricts every home on a machine. An absent key
// restricts nothing, and an empty key allows nothing.
type Managed struct {
	Format int `json:"format,omitempty"`
	// A package must have one of Digests or a signature from one of Trust, if either is given.
	Digests []string `json:"digests,omitzero"`
	Trust   []Trust  `json:"trust,omitzero"`
	Revoked []string `json:"revoked,omitempty"`
	// Grants are the most that a plugin or a sandbox may be granted.
	Grants *plugins.Capabilities `json:"grants,omitempty"`
	// Reveal names the only stored secrets whose true values may be granted.
	Reveal []string `json:"reveal,omitzero"`
	// Ports and SSH name the only ports and SSH hosts that a sandbox profile may have.
	Ports []int    `json:"ports,omitzero"`
	SSH   []string `json:"ssh,omitzero"`
	// Git is the highest level that a sandbox profile may have under its key git.
	Git string `json:"git,omitempty"`
	// Policy is checked in addition to a home's own policy, so a home can only be stricter.
	Policy  Policy `json:"policy,omitempty"`
	Offline bool   `json:"offline,omitempty"`
	// Sandbox and Audit hold settings that no home can change.
	Sandbox ManagedSandbox `json:"sandbox,omitzero"`
	Audit   ManagedAudit   `json:"audit,omitzero"`

	ledger  Ledger // Its revocations are also in Revoked.
	path    string
	inForce bool
}

func managedPath() string {
	switch runtime.GOOS {
	case "darwin":
		return "/Library/Application Support/halter/managed.yaml"
	case "windows":
		return `C:\Program Files\halter\managed.yaml`
	}
	return "/etc/halter/managed.yaml"
}

// LoadManaged reads managed.yaml. Without the file nothing is restricted, but a file that cannot be read or trusted is
// an error.
func (h Home) LoadManaged() (*Managed, error) {
	m := &Managed{path: h.Managed}
	data, err := textfile.ReadAtMost(h.Managed, yamlfile.MaxSize)
	if errors.Is(err, fs.ErrNotExist) {
		return m, nil
	}
	if err == nil {
		err = cmp.Or(checkRootOwned(h.Managed), checkRootOwned(filepath.Dir(h.Managed)), yamlfile.Decode(h.Managed, data, managedFormat, m, m.check))
	}
	if err == nil {
		m.ledger, err = readLedger(h.LedgerFolder())
	}
	if err != nil {
		return nil, hint.Default(err, "ask this machine's administrator to mend it")
	}
	m.inForce, m.Revoked = true, append(m.Revoked, m.ledger.Revoked...)
	// A key whose entries are all commented out reads as null, and must allow nothing.
	document, _ := yamlfile.Parse(h.Managed, data) // Decode has accepted the file
	keys, _ := document.(map[string]any)
	for key := range keys {
		switch {
		case (key == "digests" || key == "trust") && m.Digests == nil:
			m.Digests = []string{}
		case key == "grants" && m.Grants == nil:
			m.Grants = &plugins.Capabilities{}
		case key == "reveal" && m.Reveal == nil:
			m.Reveal = []string{}
		case key == "ports" && m.Ports == nil:
			m.Ports = []int{}
		case key == "ssh" && m.SSH == nil:
			m.SSH = []string{}
		case key == "git" && m.Git == "":
			m.Git = GitRead
		}
	}
	for i := range m.Trust {
		for _, path := range []*string{&m.Trust[i].Key, &m.Trust[i].Root} {
			if *path != "" && !filepath.IsAbs(*path) {
				*path = filepath.Join(filepath.Dir(h.Managed), *path)
			}
		}
	}
	return m, nil
}

func (m *Managed) check() error {
	var grants error
	if m.Grants != nil {
		grants = yamlfile.At(m.Grants.Check(), "grants")
	}
	return cmp.Or(grants,
		yamlfile.At(m.Sandbox.check(), "sandbox"),
		yamlfile.At(m.Audit.check(), "audit"),
		oneOf("git", m.Git, gitLevels...),
		yamlfile.CheckList("digests", m.Digests, CheckDigest),
		yamlfile.CheckList("reveal", m.Reveal, plugins.CheckSecretName),
		yamlfile.CheckList("ports", m.Ports, checkPort),
		yamlfile.CheckList("ssh", m.SSH, checkSSHHost),
		yamlfile.CheckList("trust", m.Trust, Trust.Check),
		yamlfile.CheckList("revoked", m.Revoked, CheckDigest),
		yamlfile.CheckList("policy", m.Policy, Rule.check),
	)
}

// InForce reports whether the machine has the file.
func (m *Managed) InForce() bool { return m.inForce }

// LastBundle returns the highest number of a bundle that any home of the machine has imported.
func (m *Managed) LastBundle() int64 { return m.ledger.Bundle }

// Vets reports whether only some packages may run.
func (m *Managed) Vets() bool { return m.Digests != nil || m.Trust != nil }

// CheckGrants refuses grants that go beyond m.Grants or m.Reveal.
func (m *Managed) CheckGrants(grants plugins.Capabilities) error {
	for _, secret := range grants.Secrets {
		if secret.Reveal && m.Reveal != nil && !slices.Contains(m.Reveal, secret.Stored()) {
			return m.Refuse("revealing the true value of the secret %s", secret.Stored())
		}
	}
	if m.Grants == nil {
		return nil
	}
	if beyond := grants.Beyond(*m.Grants); !beyond.IsZero() {
		return m.Refuse("the grant of %s", strings.Join(beyond.Lines(), ", "))
	}
	return nil
}

// CheckGit refuses a profile's level of git that is above m.Git.
func (m *Managed) CheckGit(level string) error {
	if m.Git != "" && !GitIncludes(m.Git, level) {
		return m.Refuse("git: %s", level)
	}
	return nil
}

// Refuse returns the error for something that the file does not allow.
func (m *Managed) Refuse(format string, args ...any) error {
	return hint.With(fmt.Errorf("%s does not allow %s", m.path, fmt.Sprintf(format, args...)), "ask this machine's administrator")
}
