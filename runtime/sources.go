package runtime

import (
	"context"
	"path/filepath"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/source"
	"github.com/halter/halter/runtime/internal/source/guest"
	"github.com/halter/halter/runtime/internal/source/mcpclient"
	"github.com/halter/halter/runtime/internal/source/sandboxed"
	"github.com/halter/halter/runtime/internal/source/shelltools"
	"github.com/halter/halter/runtime/internal/wasm"
)

// sources makes the [source.Source] for each plugin, and holds what those share. This is the only file
// of the package that knows which kinds of source there are.
type sources struct{ engine *wasm.Engine }

func newSources(home config.Home) sources {
	return sources{wasm.NewEngine(filepath.Join(home.Cache, "compiled"))}
}

// open makes the source for a plugin. A package that is not a server outside halter has a Wasm module, shell tools
// or both, so one source serves the shell tools and passes all else to the guest.
func (s sources) open(p *grants.Plugin) source.Source {
	if server := p.Package.Server; server != nil && server.Remote != nil {
		return mcpclient.New(mcpclient.Remote)
	} else if server != nil && server.Process != nil {
		return sandboxed.New()
	}
	return shelltools.New(p.Package, guest.New(s.engine, p))
}

// loaded counts the plugins whose code is in memory.
func (s sources) loaded() int { return s.engine.Loaded() }

func (s sources) close() { s.engine.Close() }

// A Description is what a module shows of itself when it is granted nothing.
type Description struct {
	// Package holds the manifest and the listings. It has no skills.
	Package *plugins.Package
	// Imports are the functions that the module imports, as MODULE.NAME.
	Imports []string
	// Slow says why every call needs a new instance, or is empty if an instance can be reset.
	Slow string
}

// Describe compiles a module into the home's cache, and asks it for its listings with no grants and no
// settings. The module is empty for a package that has only shell tools.
func (h *Harness) Describe(ctx context.Context, module []byte, manifest *plugins.Manifest) (*Description, error) {
	d, err := guest.Describe(ctx, h.sources.engine, module, manifest, h.log)
	return (*Description)(d), err
}

// A Trial is what a server is given while it is listed. It has no network, and none of the user's files.
type Trial struct {
	// Settings become environment variables. So do the names in Secrets, which hold their placeholders.
	Settings map[string]string
	Secrets  []string
	// Revealed holds true values, which take the place of those placeholders. They are removed from errors and logs.
	Revealed map[string]string
	// Folders are absolute paths at which the server finds an empty folder, as it does at /workspace.
	Folders []string
	// Limits take the place of the manifest's.
	Limits plugins.Limits
}

// ErrSecretInListing means that a server put one of [Trial.Revealed] in its listing, which is therefore not returned.
var ErrSecretInListing = source.ErrSecretInListing

// DescribeServer is [Harness.Describe] for a module that runs a whole MCP server, which may not start without its
// variables and folders. An error includes the last lines that the server wrote.
func (h *Harness) DescribeServer(ctx context.Context, module []byte, manifest *plugins.Manifest, trial Trial) (*Description, error) {
	d, err := guest.DescribeServer(ctx, h.sources.engine, module, manifest, source.Trial(trial), h.log)
	return (*Description)(d), err
}

// DescribeProcess is [Harness.DescribeServer] for a server that runs in a sandbox, on the default profile's engine and
// with the manifest's image if it names one. The server finds folder at /package, read-only, unless that is "".
func (h *Harness) DescribeProcess(ctx context.Context, process *plugins.Process, folder string, manifest *plugins.Manifest, trial Trial) (*Description, error) {
	pkg, err := sandboxed.Describe(ctx, h.services.Shells, manifest, process, folder, source.Trial(trial))
	return &Description{Package: pkg}, err
}

// ErrNotStreamable means that a URL does not speak streamable HTTP. It may speak the older SSE.
var ErrNotStreamable = mcpclient.ErrNotStreamable

// DescribeRemote returns a remote server's package with its listings, and the name that the server gives itself. It
// reaches only the granted hosts, with the granted secrets of the home's operator, and the audit trail records that.
// [Trial.Revealed] holds the values of secrets that are not stored yet. login names the plugin whose OAuth login is used.
func (h *Harness) DescribeRemote(ctx context.Context, pkg *plugins.Package, granted plugins.Capabilities, trial Trial, login string) (_ *plugins.Package, name string, err error) {
	s, err := h.Session(ctx, SessionOptions{})
	if err != nil {
		return nil, "", err
	}
	v, err := s.view()
	if err != nil {
		return nil, "", err
	}
	defer v.release()
	p := grants.OnTrial(pkg, granted, trial.Settings, trial.Limits)
	p.LoginOf = login
	for name, value := range trial.Revealed {
		v.Scrubber().Add(value, secrets.Placeholder(name))
		p.Values[name] = value
	}
	e := pluginEndpoint(p, listTools)
	c := newCall(v, &e, Request{}, nil)
	defer c.close()
	pkg, name, err = mcpclient.Describe(c.holdMemory(ctx), mcpclient.Remote, c.forSource())
	c.recordEnd(ctx, c.outcome(ctx, err, false), err, "")
	return pkg, name, v.Scrubber().Error(err)
}

// Compile compiles a module into the home's cache, and returns its imports. It runs none of the module's code.
func (h *Harness) Compile(ctx context.Context, module []byte) (imports []string, err error) {
	info, err := guest.Compile(ctx, h.sources.engine, module)
	return info.Imports, err
}
