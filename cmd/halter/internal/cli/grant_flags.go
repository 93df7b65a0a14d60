package cli

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/places"
	"github.com/halter/halter/plugins"
)

type grantFlags struct {
	hosts, files, secrets, secretsIn, reveal, allow []string
	// forSandbox makes --files take a bare path for a folder of the host.
	forSandbox bool
}

func (f *grantFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.hosts, "host", nil, "a `HOST`, HOST:PORT, *.DOMAIN, or * for any public host")
	cmd.Flags().StringArrayVar(&f.files, "files", nil, "files, as `PATH:read|write`; DIR=PATH:... shows a host folder at PATH; for a sandbox, PATH is a host folder")
	cmd.Flags().StringArrayVar(&f.secrets, "secret", nil, "a secret, as `NAME`[=STORED][@HOST,...]")
	cmd.Flags().StringArrayVar(&f.secretsIn, "secret-in", nil, "where a secret goes, as `NAME:PLACE`; a place is header:NAME, query:KEY, body:FIELD or path:/PREFIX")
	cmd.Flags().StringArrayVar(&f.reveal, "reveal", nil, "the true value of the secret `NAME`, in place of its placeholder")
	cmd.Flags().StringSliceVar(&f.allow, "allow", nil, "`WHAT` else: shell, sampling, dynamic_tools or tools")
}

func (f *grantFlags) capabilities() (c plugins.Capabilities, err error) {
	c.Hosts, c.Allow = f.hosts, f.allow
	for _, text := range f.files {
		files, err := parseFiles(text, f.forSandbox)
		if err != nil {
			return c, err
		}
		c.Files = append(c.Files, files)
	}
	for _, text := range f.secrets {
		var secret plugins.Secret
		names, hosts, narrowed := strings.Cut(text, "@")
		if secret.Name, secret.Use, _ = strings.Cut(names, "="); narrowed {
			secret.Hosts = strings.Split(hosts, ",")
		}
		c.Secrets = append(c.Secrets, secret)
	}
	if err := f.addDetails(&c); err != nil {
		return c, err
	}
	return c, cmp.Or(
		ofFlag("host", plugins.Capabilities{Hosts: c.Hosts}.Check()),
		ofFlag("files", plugins.Capabilities{Files: c.Files}.Check()),
		ofFlag("secret", plugins.Capabilities{Secrets: c.Secrets}.Check()),
		ofFlag("allow", plugins.Capabilities{Allow: c.Allow}.Check()),
	)
}

// addDetails adds what --secret-in and --reveal say to the secrets that they name.
func (f *grantFlags) addDetails(c *plugins.Capabilities) error {
	secret := func(name string) *plugins.Secret {
		i := slices.IndexFunc(c.Secrets, func(s plugins.Secret) bool { return s.Name == name })
		if i < 0 {
			i, c.Secrets = len(c.Secrets), append(c.Secrets, plugins.Secret{Name: name})
		}
		return &c.Secrets[i]
	}
	for _, text := range f.secretsIn {
		name, place, _ := strings.Cut(text, ":")
		if cmp.Or(plugins.CheckSecretName(name), places.Check(place)) != nil {
			return hint.With(misuse("--secret-in %.200q is not a secret's name followed by a place", text),
				"write it as API_KEY:header:X-Api-Key, API_KEY:query:key, API_KEY:body:api_key or API_KEY:path:/v1/")
		}
		s := secret(name)
		s.In = append(s.In, place)
	}
	for _, name := range f.reveal {
		if err := plugins.CheckSecretName(name); err != nil {
			return ofFlag("reveal", err)
		}
		secret(name).Reveal = true
	}
	return nil
}

// dropDetails leaves out --secret-in and --reveal for each secret that --secret names as a whole.
func (f *grantFlags) dropDetails() {
	for _, text := range f.secrets {
		name, _, _ := strings.Cut(text, "@")
		name, _, _ = strings.Cut(name, "=")
		same := func(detail string) bool { return strings.HasPrefix(detail+":", name+":") }
		f.secretsIn, f.reveal = slices.DeleteFunc(f.secretsIn, same), slices.DeleteFunc(f.reveal, same)
	}
}

// asFlags returns the flags that grant what a package asks for. They omit a secret's single header or query key,
// which is taken from the package's request.
func asFlags(asked plugins.Capabilities) string {
	var words []string
	add := func(flag, value string) { words = append(words, "--"+flag, printable.Word(value)) }
	for _, host := range asked.Hosts {
		add("host", host)
	}
	for _, files := range asked.Files {
		add("files", files.Path+":"+string(files.Access))
	}
	for _, secret := range asked.Secrets {
		add("secret", strings.TrimSuffix(secret.Name+"@"+strings.Join(secret.Hosts, ","), "@"))
		if len(secret.In) > 0 {
			for _, place := range secret.Places() {
				add("secret-in", secret.Name+":"+place)
			}
		}
	}
	for _, allow := range asked.Allow {
		add("allow", allow)
	}
	return strings.Join(words, " ")
}

func parseFiles(text string, forSandbox bool) (files plugins.Files, err error) {
	colon := strings.LastIndex(text, ":")
	if files.Access = plugins.Access(text[colon+1:]); colon < 0 || files.Access != plugins.Read && files.Access != plugins.Write {
		return files, hint.With(misuse("--files %.200q does not end in :read or :write", text), "write it as --files /workspace:read")
	}
	files.Path = text[:colon]
	if at := strings.LastIndex(files.Path, "=/"); at > 0 {
		files.From, err = config.Absolute(files.Path[:at], "")
		files.Path = files.Path[at+1:]
	} else if forSandbox && files.Path != "" {
		if files.From, err = config.Absolute(files.Path, ""); err == nil && !path.IsAbs(files.From) {
			return files, hint.With(misuse("%.200q cannot be a path in a Linux sandbox", files.From), "say where it shows: --files %s=/data:%s", files.Path, files.Access)
		}
		files.Path = files.From
	} else if files.Path != "" && !path.IsAbs(files.Path) && !strings.HasPrefix(files.Path, "~") {
		files.Path = path.Join("/workspace", files.Path)
	} else if clean := path.Clean(files.Path); !memoryfile.Within(clean, "/workspace") && memoryfile.Under(clean) == nil {
		return files, hint.With(misuse("%.200q is not in /workspace, /memories or /skills", files.Path), "to show a host folder, say where: --files %s=/data:%s", files.Path, files.Access)
	}
	files.Path = path.Clean(files.Path)
	return files, err
}
