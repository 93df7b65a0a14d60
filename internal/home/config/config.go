package config

import (
	"cmp"
	"errors"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

const format = 1

// Config is the content of halter.yaml. Every key is optional.
type Config struct {
	Format          int                `json:"format,omitempty"`
	Plugins         map[string]Plugin  `json:"plugins,omitempty"`
	Secrets         map[string]Secret  `json:"secrets,omitempty"`
	Sandboxes       map[string]Sandbox `json:"sandboxes,omitempty"`
	PrivateNetworks []string           `json:"private_networks,omitempty"`
	Policy          Policy             `json:"policy,omitempty"`
	// Tools is [AllTools] or [SearchTools]. By default clients get all tools, and runs choose by the model's context.
	Tools string `json:"tools,omitempty"`
	// Exposure decides about a request to any host after private data was read. The default is [Ask].
	Exposure Action          `json:"exposure,omitempty"`
	Roles    map[string]Role `json:"roles,omitempty"`
	OIDC     *OIDC           `json:"oidc,omitempty"`
	Audit    Audit           `json:"audit,omitzero"`
	Model    Model           `json:"model,omitzero"`
	Runs     Runs            `json:"runs,omitzero"`
	Trust    []Trust         `json:"trust,omitempty"`
	// Notify lists the webhooks, and PublicURL is the server's address in their links.
	Notify    []Webhook `json:"notify,omitempty"`
	PublicURL string    `json:"public_url,omitempty"`
	// Revoked holds digests of packages and fingerprints of keys.
	Revoked []string `json:"revoked,omitempty"`
	// Mirrors maps a registry or a repository prefix to the mirror that is read instead.
	Mirrors map[string]string `json:"mirrors,omitempty"`
	// Catalogs are where `halter search` looks, besides the built-in catalog.
	Catalogs map[string]Catalog `json:"catalogs,omitempty"`
	// Triggers start runs on a server.
	Triggers map[string]Trigger `json:"triggers,omitempty"`
	// Prices are those of models, by name.
	Prices map[string]Price `json:"prices,omitempty"`
	// CAFiles hold certificate authorities to trust in addition to the machine's, for registries, granted hosts and the
	// OIDC issuer.
	CAFiles []string `json:"ca_files,omitempty"`
	// Database is PostgreSQL's URL. The default is SQLite, in the home.
	Database DatabaseURL `json:"database,omitempty"`
	// Memory is how much the whole process may use. The default is half of the machine's memory, or of its cgroup's.
	Memory plugins.Size `json:"memory,omitempty"`
	// Offline forbids every contact with a registry.
	Offline bool `json:"offline,omitempty"`
}

func checkKeep(keep plugins.Duration) error {
	if keep != 0 && time.Duration(keep) < 24*time.Hour {
		return yamlfile.At(hint.With(fmt.Errorf("%v is less than a day", keep), "write days as 90d; m is minutes"), "keep")
	}
	return nil
}

func checkMemory(memory plugins.Size) error {
	if memory != 0 && memory < budget.Least {
		if memory > 1<<20 {
			memory -= memory % (1 << 20) // A size such as 0.1GiB would otherwise be shown in bytes.
		}
		return yamlfile.At(hint.With(fmt.Errorf("%v is too little for halter", memory), "give it at least %v", plugins.Size(budget.Least)), "memory")
	}
	return nil
}

// A Plugin is one installed package, with what it was granted.
type Plugin struct {
	Source   string               `json:"source"`
	Grants   plugins.Capabilities `json:"grants,omitzero"`
	Settings map[string]string    `json:"settings,omitempty"`
	Limits   plugins.Limits       `json:"limits,omitzero"`
	// Hide holds patterns of tools that are neither listed nor callable.
	Hide []string `json:"hide,omitempty"`
	// Prefix goes before each tool's name. The default is the plugin's name, and "" means no prefix.
	Prefix *string `json:"prefix,omitempty"`

	// The remaining fields say how to build the package again, if its source is an MCP server.
	RunIn string   `json:"run_in,omitempty"`
	Bin   string   `json:"bin,omitempty"`
	Args  []string `json:"args,omitempty"`
	// Headers are sent to a remote server. In a value, {NAME} stands for a secret or a setting.
	Headers map[string]string `json:"headers,omitempty"`
	// Only chooses the operations of an OpenAPI document, and Refs are the folders and URLs that it may refer to.
	Only []string `json:"only,omitempty"`
	Refs []string `json:"refs,omitempty"`
	// ListedWith names the settings and secrets that the server had when its package was built.
	ListedWith []string `json:"listed_with,omitempty"`
}

// The places in which a plugin's tools run.
const (
	InWasm    = "wasm"
	InSandbox = "sandbox"
	InRemote  = "remote"
)

// CheckRunIn returns an error unless place is empty or a place in which a server can be asked to run.
func CheckRunIn(place string) error {
	if place != "" && place != InWasm && place != InSandbox {
		return fmt.Errorf("%.40q is neither wasm nor sandbox", place)
	}
	return nil
}

// A Secret is a secret that halter does not store. It says where the value comes from.
type Secret struct {
	Hosts   []string `json:"hosts,omitempty"`
	Env     string   `json:"env,omitempty"`
	File    string   `json:"file,omitempty"`
	Command []string `json:"command,omitempty"`
	// Lifetime is how long the output of Command is used.
	Lifetime plugins.Duration `json:"lifetime,omitempty"`
}

func parse(name string, data []byte) (*Config, error) {
	c := &Config{}
	if err := yamlfile.Decode(name, data, format, c, c.Check); err != nil {
		return nil, err
	}
	return c, nil
}

// Check refuses a config that is not well formed.
func (c *Config) Check() error {
	if _, err := c.Networks(); err != nil {
		return err
	}
	return cmp.Or(
		yamlfile.CheckMap("plugins", c.Plugins, Plugin.check),
		yamlfile.CheckMap("secrets", c.Secrets, Secret.check),
		yamlfile.CheckMap("sandboxes", c.Sandboxes, Sandbox.check),
		c.checkProjects(),
		yamlfile.CheckMap("roles", c.Roles, c.checkRole),
		yamlfile.At(c.checkOIDC(), "oidc"),
		yamlfile.CheckList("policy", c.Policy, c.checkRule),
		c.Exposure.check("exposure"),
		yamlfile.At(CheckToolMode(c.Tools), "tools"),
		yamlfile.At(c.Audit.check(), "audit"),
		yamlfile.At(c.Model.check(), "model"),
		yamlfile.At(c.Runs.check(), "runs"),
		yamlfile.At(c.Database.check(), "database"),
		checkMemory(c.Memory),
		c.checkNotify(),
		yamlfile.CheckList("trust", c.Trust, Trust.Check),
		yamlfile.CheckList("revoked", c.Revoked, CheckDigest),
		yamlfile.CheckMap("mirrors", c.Mirrors, checkMirror),
		yamlfile.CheckMap("catalogs", c.Catalogs, Catalog.check),
		yamlfile.CheckMap("triggers", c.Triggers, c.checkTrigger),
		yamlfile.CheckMap("prices", c.Prices, Price.check),
	)
}

// checkMirror refuses a URL. A URL would match no reference, so reads would silently go to the original registry.
func checkMirror(to, from string) error {
	for _, prefix := range []string{from, to} {
		if prefix == "" || strings.Contains(strings.TrimPrefix(prefix, "oci://"), "://") {
			return fmt.Errorf("%.100q is not a registry such as registry.example.com or registry.example.com/acme, without a scheme", prefix)
		}
	}
	return nil
}

// Networks returns the private networks into which a granted name may resolve.
func (c *Config) Networks() ([]netip.Prefix, error) {
	var networks []netip.Prefix
	for i, text := range c.PrivateNetworks {
		network, err := netip.ParsePrefix(text)
		if err != nil {
			return nil, yamlfile.At(fmt.Errorf("%q is not a network such as 10.20.0.0/16", text), "private_networks[%d]", i)
		}
		networks = append(networks, network.Masked())
	}
	return networks, nil
}

func (p Plugin) check(name string) error {
	if err := plugins.CheckName(name); err != nil {
		return err
	}
	if p.Source == "" {
		return hint.With(errors.New("it has no source"), "delete the entry, and install the plugin with: halter add SOURCE --as %s", name)
	}
	if p.Prefix != nil && *p.Prefix != "" && plugins.CheckName(*p.Prefix) != nil {
		return yamlfile.At(fmt.Errorf("%q is not a prefix of letters, digits, - and _", *p.Prefix), "prefix")
	}
	hide := yamlfile.CheckList("hide", p.Hide, func(pattern string) error { return checkPattern(pattern, "delete_*") })
	return cmp.Or(hide, yamlfile.At(CheckRunIn(p.RunIn), "run_in"), yamlfile.At(p.Grants.Check(), "grants"), yamlfile.At(p.Limits.Check(), "limits"))
}

// Hides reports whether the plugin's tool of that name is hidden.
func (p Plugin) Hides(tool string) bool {
	return slices.ContainsFunc(p.Hide, func(pattern string) bool { return Matches(pattern, tool) })
}

func (s Secret) check(name string) error {
	sources := slices.DeleteFunc([]bool{s.Env != "", s.File != "", len(s.Command) > 0}, func(set bool) bool { return !set })
	if len(sources) != 1 {
		var flags strings.Builder
		for _, host := range s.Hosts {
			flags.WriteString(" --host " + printable.Word(host))
		}
		return hint.With(errors.New("it needs exactly one of env, file and command"), "to store the value itself, delete the entry, and run: halter secret set %s%s", printable.Word(name), flags.String())
	}
	if s.Lifetime != 0 && len(s.Command) == 0 {
		return yamlfile.At(errors.New("only a command has a lifetime; a variable or a file is read at each use"), "lifetime")
	}
	return cmp.Or(plugins.CheckSecretName(name), plugins.Capabilities{Hosts: s.Hosts}.Check())
}
