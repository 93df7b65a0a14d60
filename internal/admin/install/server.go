package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/build/builtin"
	"github.com/halter/halter/internal/build/javascript"
	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/message/beyondwasm"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

// A recipe says how to build and start a source if it turns out to be an MCP server. Other sources ignore it.
type recipe struct {
	// Plugin is the entry that the server will have, as far as that is known before the build.
	config.Plugin
	// locked is set if the result must be the package that the lock pins.
	locked plugins.Locked
	// installing is set if the server is about to be added or updated, so that its secrets need hosts and values.
	installing bool
	// revealed holds the true values that the server is listed with, by the names of their variables.
	revealed map[string]string
	// name is the plugin's name, if that is known. login is the provisional login that a remote server was listed with.
	name  string
	login *logins.Account
	// answers are what the person said when asked for a variable.
	answers answers
	// named are the secrets that the person has just named.
	named []plugins.Secret
	// asks is what the package will ask for, and note is advice for the person. Both come from the catalog.
	asks plugins.Capabilities
	note string
}

// newRecipe applies a person's choices to a plugin's entry, which may be empty.
func newRecipe(entry config.Plugin, choices Choices) (*recipe, error) {
	r := &recipe{Plugin: entry, name: choices.Name}
	r.Settings = overlaid(maps.Clone(entry.Settings), choices.Settings)
	if choices.RunIn != "" {
		r.RunIn = choices.RunIn
	}
	if choices.Bin != "" {
		r.Bin = choices.Bin
	}
	if len(choices.Only) > 0 {
		r.Only = choices.Only
	}
	if refs, err := canonicalPlaces(choices.Refs); err != nil {
		return nil, err
	} else if len(refs) > 0 {
		r.Refs = refs
	}
	if choices.Args != nil {
		r.Args = choices.Args
	}
	if len(choices.Grants.Secrets) > 0 {
		r.Grants.Secrets = choices.Grants.Secrets
	}
	r.Headers, r.named = withHeaders(entry.Headers, choices.Headers), choices.Grants.Secrets
	r.Grants.Hosts = slices.Concat(r.Grants.Hosts, choices.Grants.Hosts)
	if len(choices.Grants.Files) > 0 {
		r.Grants.Files = choices.Grants.Files
	}
	return r, config.CheckRunIn(r.RunIn)
}

// lockedRecipe returns the recipe of the package that a plugin is locked to. Variables that the plugin was given
// since then are left out, because their names would change the digest.
func lockedRecipe(entry config.Plugin, locked plugins.Locked) *recipe {
	r := &recipe{Plugin: entry, locked: locked}
	if kindOf(entry.Source) == remoteSource { // Its package has only the variables that its address and headers name.
		return r
	}
	r.Settings, r.Grants.Secrets = map[string]string{}, nil
	for _, name := range entry.ListedWith {
		if value, ok := entry.Settings[name]; ok {
			r.Settings[name] = value
		} else if j := slices.IndexFunc(entry.Grants.Secrets, sameName(plugins.Secret{Name: name})); j >= 0 {
			r.Grants.Secrets = append(r.Grants.Secrets, entry.Grants.Secrets[j])
		} else {
			r.Grants.Secrets = append(r.Grants.Secrets, plugins.Secret{Name: name})
		}
	}
	return r
}

// A project is a server's code with its dependencies in place.
type project struct {
	// root holds node_modules, and own is the server's folder below it.
	root, own string
	manifest  *npm.Manifest
	tree      *npm.Tree
	// origin tells a person where the code came from.
	origin string
	// source is the folder that the code was taken from, if any, and installed is set if that had its own node_modules.
	source    string
	installed bool
	// released returns when the server's version was published. It is nil for a folder.
	released func() time.Time
}

var errCannotBundle = errors.New("cannot bundle")

// buildForWasm makes a Wasm package of the project that prepare sets up in a temporary folder.
func (i *Installer) buildForWasm(ctx context.Context, source string, r *recipe, prepare func(site) (*project, error)) (*Candidate, error) {
	temporary, err := os.MkdirTemp("", "halter-server-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(temporary)
	p, err := prepare(site{dir: temporary})
	if err != nil {
		return nil, err
	}
	command, entry, isJavaScript, err := p.command(r.Bin)
	if err != nil {
		return nil, err
	} else if !isJavaScript {
		return nil, beyondwasm.Missing(fmt.Sprintf("the bin %s is not JavaScript, and running other programs", printable.Word(command)))
	}
	kit, err := i.builtIns().Kit(ctx)
	if err != nil {
		return nil, err
	}
	_, end := i.Progress("bundling")
	built, err := kit.Server(ctx, javascript.Server{Root: p.root, Entry: entry, Args: r.Args})
	if end(); err != nil {
		return nil, hint.Default(fmt.Errorf("%w %s: %w", errCannotBundle, source, err), "choose another version, or tell the server's author")
	}
	server := p.server(command, r.Args)
	server.Mentions = suggestible(built.Hosts)
	c := &Candidate{Source: source, Origin: p.origin, unpackaged: built.Warnings}
	c.contents.Origin, c.contents.Runtime = p.manifest.Origin(), builtin.JavaScriptLibraries()
	return c, i.finishServer(ctx, c, launch{module: built.Module, manifest: p.pluginManifest(), server: server, variables: built.Variables}, r)
}

func serverManifest(name, version, description string) *plugins.Manifest {
	return &plugins.Manifest{Name: name, Version: version, Description: fmt.Sprintf("%.500s", description), State: plugins.StateSession}
}

func (p *project) pluginManifest() *plugins.Manifest {
	return serverManifest(serverName(p.manifest.Name, p.source), p.manifest.Version, p.manifest.Description)
}

// server describes the project's command and its tree.
func (p *project) server(command string, args []string) *plugins.Server {
	server := &plugins.Server{Command: append([]string{command}, args...)}
	for _, d := range p.tree.Packages {
		server.Tree = append(server.Tree, plugins.Dependency{Path: d.Path, Name: d.Name, Version: d.Version, Integrity: d.Integrity, License: d.License})
	}
	return server
}

func suggestible(hosts []string) []string {
	return slices.DeleteFunc(hosts, func(host string) bool { return !plugins.Suggestible(host) })
}

// finishServer lists a server, and makes c its package.
func (i *Installer) finishServer(ctx context.Context, c *Candidate, l launch, r *recipe) error {
	server := l.server
	if j := slices.IndexFunc(r.Args, isCredentialFlag); j >= 0 && !strings.Contains(strings.Join(r.Args[j:min(j+2, len(r.Args))], " "), "halter_secret_") {
		flag, _, _ := strings.Cut(r.Args[j], "=")
		c.unpackaged = append(c.unpackaged, "the value of "+flag+" becomes part of the package, and the server can read it; if the server takes a variable instead, give that with --secret")
	}
	if err := i.start(ctx, c, l, r); err != nil {
		return err
	}
	server.Settings = slices.Sorted(maps.Keys(r.Settings))
	for _, secret := range r.Grants.Secrets {
		server.Secrets = append(server.Secrets, secret.Name)
	}
	slices.Sort(server.Secrets)
	c.Package.Server = server
	return c.seal(l.module)
}

// npmClient returns a client for one step, with the .npmrc of the project around dir. Call end when the step is over.
func (i *Installer) npmClient(dir string, at site) (client *npm.Client, end func(), err error) {
	report, end := i.Progress(DownloadingPackages)
	options := npm.Options{Dir: dir, Cache: i.home.NPMCache(), Offline: i.offline(), Platform: at.platform.Target(), Before: at.before, Progress: report}
	if client, err = npm.NewClient(options); err != nil {
		end()
	}
	return client, end, err
}

// fromNPM builds the server that a source such as npm:NAME@VERSION names.
func (i *Installer) fromNPM(ctx context.Context, source string, r *recipe) (*Candidate, error) {
	spec := strings.TrimPrefix(source, npmPrefix)
	name, _, err := npm.ParseSpec(spec)
	if err != nil {
		return nil, err
	}
	return i.buildServer(ctx, source, r, func(at site) (*project, error) {
		client, end, err := i.npmClient(".", at)
		if err != nil {
			return nil, err
		}
		defer end()
		p, version := &project{root: at.dir, own: "node_modules/" + name}, cmp.Or(at.version, r.locked.Version)
		if version != "" {
			spec = name + "@" + version
		}
		if len(r.locked.NPM) > 0 {
			p.tree, err = reinstall(ctx, client, r.locked, at.dir)
		} else if p.tree, err = client.Install(ctx, spec, at.dir); err == nil {
			version = p.tree.Root.Version
		}
		if err != nil {
			return nil, err
		}
		if p.manifest, err = npm.ReadManifest(p.folder()); err != nil {
			return nil, hint.With(fmt.Errorf("%s has no valid package.json", source), "choose another version, or tell the server's author")
		}
		// A tarball can claim any name and version. These are the ones that the registry was asked for.
		p.manifest.Name, p.manifest.Version = name, version
		p.released = func() time.Time { return client.Published(ctx, name, version) }
		host, err := client.Registry(name)
		p.origin = fmt.Sprintf("%s@%s, from the npm registry at %s", name, version, host)
		return p, err
	})
}

// serverName makes a plugin's name of a package's, without the words that all servers have: server-github gives
// github, and @acme/mcp gives acme. If the package has no name, its folder's is used.
func serverName(pkg, folder string) string {
	if pkg == "" {
		return nameOf(folder)
	}
	parts := strings.Split(strings.TrimPrefix(pkg, "@"), "/")
	for _, part := range slices.Backward(parts) {
		words := slices.DeleteFunc(strings.FieldsFunc(part, func(r rune) bool { return strings.ContainsRune("-_.", r) }), func(word string) bool {
			return slices.Contains([]string{"mcp", "server", "mcpserver"}, strings.ToLower(word))
		})
		if len(words) > 0 {
			return nameOf(strings.Join(words, "-"))
		}
	}
	return nameOf(parts[len(parts)-1])
}

// refuseServerChoices fails if choices that only a server's build can use were given for another kind of source.
func refuseServerChoices(c *Candidate, choices Choices) error {
	if len(choices.Only)+len(choices.Refs) > 0 && kindOf(c.Source) != openAPISource {
		return hint.With(errors.New("--only and --refs are for an openapi: source, and "+c.Source+" is not one"), "leave them out, and list the tools that you do not want under hide in halter.yaml")
	}
	if isRemote(c.Package) && slices.ContainsFunc(choices.Grants.Secrets, isRevealed) {
		return errRemoteReveal
	}
	if len(choices.Headers) > 0 && (c.Origin == "" || kindOf(c.Source) != remoteSource) {
		return hint.With(errors.New("--header is for a remote: source, and "+c.Source+" is not one"),
			"leave it out; a package that is already built keeps the headers that it was built with")
	}
	if c.Origin == "" && c.Package != nil && c.Package.Server != nil && choices.RunIn != "" && choices.RunIn != runsIn(c.Package) {
		return hint.With(fmt.Errorf("%s is already built, and runs in: %s", c.Source, runsIn(c.Package)), "leave --run-in out, or add the server from its own source")
	}
	if c.Origin != "" || choices.Bin == "" && len(choices.Args) == 0 {
		return nil
	}
	return hint.With(errors.New("--bin and arguments are for a server that is built here, and "+c.Source+" is not one"),
		"leave them out; a package that is already built keeps the arguments that it was built with")
}
