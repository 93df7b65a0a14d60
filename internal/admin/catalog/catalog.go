// Package catalog is halter's built-in list of popular MCP servers. A server's own metadata never says which hosts it
// reaches or where it sends its keys, so the catalog does.
package catalog

import (
	"cmp"
	_ "embed" // for servers.yaml
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// A Server is one entry of the catalog. Treat it as read-only.
type Server struct {
	// Name is the name to install it under. It differs from those of the standard plugins.
	Name   string `json:"name"`
	Source string `json:"source"`
	// Also holds other sources of the same code.
	Also []string `json:"also"`
	// Read is the version whose code the entry was taken from.
	Read  string `json:"read"`
	About string `json:"about"`
	// Note says what a person must do besides adding it.
	Note string `json:"note"`
	// Args are its arguments, unless the person gives others.
	Args []string `json:"args"`
	// Flags are arguments that it needs under halter, beside any others. Older versions than Read may not know them.
	Flags []string `json:"flags"`
	RunIn string   `json:"run_in"`
	// FolderFlags only confine the server to a folder, and make it look inside as it starts. That fails while it is listed,
	// since its folders are then empty. A grant of the folder does the same job.
	FolderFlags []string `json:"folder_flags"`
	// Settings are the variables that it needs, other than secrets.
	Settings []string `json:"settings"`
	// Hosts may hold {NAME}, which stands for the host in the setting NAME.
	Hosts []string `json:"hosts"`
	// Addresses holds, for such a setting, the host that the server uses if the setting is not given.
	Addresses map[string]string `json:"addresses"`
	Files     []plugins.Files   `json:"files"`
	Secrets   []Secret          `json:"secrets"`
}

// A Secret is a variable in which a server takes a credential.
type Secret struct {
	Name string `json:"name"`
	// Flag is the argument that the server takes in place of the variable, if there is one.
	Flag string `json:"flag"`
	// Hosts default to all of the server's.
	Hosts    []string `json:"hosts"`
	In       []string `json:"in"`
	Optional bool     `json:"optional"`
}

//go:embed servers.yaml
var text []byte

// Servers returns the whole catalog.
var Servers = sync.OnceValue(func() []Server {
	var file struct {
		Servers []Server `json:"servers"`
	}
	if err := yamlfile.Decode("servers.yaml", text, 1, &file, func() error { return nil }); err != nil {
		panic(err) // The file is part of the program, and a test reads it.
	}
	return file.Servers
})

// Find returns the entry for any version of a source, or nil.
func Find(source string) *Server {
	if !strings.Contains(source, ":") {
		return nil
	}
	servers, wanted := Servers(), Identity(source)
	for i, s := range servers {
		if Identity(s.Source) == wanted || slices.Contains(s.Also, wanted) {
			return &servers[i]
		}
	}
	return nil
}

var (
	pythonName      = regexp.MustCompile(`^[\w.-]*`)
	pythonSeparator = regexp.MustCompile(`[-_.]+`)
)

// Identity returns a server's source without its version, and spelt so that two names of one package are equal.
// It returns any other source as it is.
func Identity(source string) string {
	switch kind, name, _ := strings.Cut(source, ":"); kind {
	case "npm":
		if at := strings.LastIndex(name, "@"); at > 0 {
			name = name[:at]
		}
		return "npm:" + name
	case "pypi":
		return "pypi:" + pythonSeparator.ReplaceAllString(strings.ToLower(pythonName.FindString(name)), "-")
	case "image":
		if ref, err := registry.ParseImage(name); err == nil {
			return "image:" + ref.Repository()
		}
	case "remote":
		return strings.TrimSuffix(source, "/")
	}
	return source
}

// Request returns what the server asks for, given the variables that a person has chosen for it. If the person named
// no secret, it asks for those that it needs. Otherwise it asks for the named ones that the catalog knows, because
// many servers take one of several keys.
func (s *Server) Request(settings map[string]string, named []plugins.Secret) plugins.Capabilities {
	resolved := func(list []string) (hosts []string) {
		for _, host := range list {
			if setting := strings.Trim(host, "{}"); settings[setting] == "" {
				host = cmp.Or(s.Addresses[setting], host)
			}
			hosts = append(hosts, host)
		}
		return hosts
	}
	request := plugins.Capabilities{Hosts: resolved(s.Hosts), Files: slices.Clone(s.Files)}
	for _, secret := range s.Secrets {
		_, isSetting := settings[secret.Name]
		isNamed := slices.ContainsFunc(named, func(n plugins.Secret) bool { return n.Name == secret.Name })
		if isSetting || !isNamed && (secret.Optional || len(named) > 0) {
			continue
		}
		asked := plugins.Secret{Name: secret.Name, Hosts: resolved(secret.Hosts), In: slices.Clone(secret.In)}
		if asked.Hosts == nil {
			asked.Hosts = slices.Clone(request.Hosts)
		}
		request.Secrets = append(request.Secrets, asked)
	}
	return request
}
