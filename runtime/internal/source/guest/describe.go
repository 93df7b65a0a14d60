package guest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/message/suggest"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/pluginvars"
	"github.com/halter/halter/runtime/internal/source"
	"github.com/halter/halter/runtime/internal/wasm"
	"github.com/halter/halter/runtime/internal/wasm/jsnative"
)

// A Description is what a module shows of itself. runtime.Description has the same fields and describes them.
type Description struct {
	Package *plugins.Package
	Imports []string
	Slow    string
}

// Describe compiles a module, and asks it for its listings while it is granted nothing. The module may be empty.
func Describe(ctx context.Context, engine *wasm.Engine, module []byte, manifest *plugins.Manifest, log *slog.Logger) (*Description, error) {
	log = log.With("plugin", manifest.Name)
	home := &scratch{log: log}
	defer home.remove()
	for _, asked := range manifest.Capabilities.Files {
		home.folders = append(home.folders, asked.Path)
	}
	return describe(ctx, engine, module, manifest, specOf(module, manifest.State, manifest.Limits), wasm.Call{Host: emptyHost{log, home}}, log, source.NewRedactor(nil))
}

// Compile checks a module, and compiles it into the cache. The module may be empty.
func Compile(ctx context.Context, engine *wasm.Engine, module []byte) (info wasm.Info, err error) {
	if len(module) == 0 {
		return info, nil
	} else if info, err = wasm.Inspect(module); err != nil {
		return info, err
	}
	return info, engine.Compile(ctx, module)
}

func specOf(module []byte, state plugins.State, limits plugins.Limits) wasm.Spec {
	return newSpec(state, limits, func() ([]byte, error) { return module, nil })
}

func describe(ctx context.Context, engine *wasm.Engine, module []byte, manifest *plugins.Manifest, spec wasm.Spec, call wasm.Call, log *slog.Logger, hidden *source.Redactor) (*Description, error) {
	info, err := Compile(ctx, engine, module)
	if err != nil {
		return nil, err
	}
	if err := checkDeclared(info, manifest.Tools); err != nil {
		return nil, err
	}
	d := &Description{Package: &plugins.Package{Manifest: *manifest, Tools: declaredTools(manifest)}, Imports: info.Imports}
	if len(module) == 0 {
		return d, nil
	}
	g := guest{Plugin: engine.Plugin(spec)}
	defer g.Close()
	call.Session, call.Vars = "describe", &pluginvars.Vars{}
	if d.Package.Tools, err = g.listTools(ctx, call, manifest); err != nil {
		return nil, listingError{err}
	}
	for _, kind := range []source.Kind{source.Prompts, source.Resources, source.Templates} {
		// Such a listing may need a grant. It is then served only to a plugin that is granted dynamic_tools.
		if *kind.In(d.Package), err = g.list(ctx, call, kind); err != nil {
			log.Warn("the module cannot list its "+kind.Field()+" without grants", "error", hidden.FromError(err))
		}
	}
	if manifest.State != plugins.StateSession && !info.Command {
		d.Slow, err = g.WhySlow(ctx)
	}
	return d, errors.Join(err, ctx.Err())
}

// A listingError is why a module could not list its tools.
type listingError struct{ error }

func (e listingError) Error() string { return "the module cannot list its tools: " + e.error.Error() }
func (e listingError) Unwrap() error { return e.error }

// checkDeclared refuses a manifest whose tools need something that the module lacks.
func checkDeclared(info wasm.Info, declared []plugins.DeclaredTool) error {
	if info.ABI == wasm.Plain && len(declared) == 0 {
		return hint.With(fmt.Errorf("the module lists no tools: it exports neither list_tools and call_tool, nor describe and call (it has %s)", exportsOf(info)),
			"give it a plugin.yaml with `wasm: FILE` and `tools:`, where each tool names an `export` or has `wasi: [ARG...]`")
	}
	for _, t := range declared {
		if t.Export != "" && !slices.Contains(info.Exports, t.Export) {
			next := "it has " + exportsOf(info)
			if likely := suggest.Closest(t.Export, info.Exports); likely != "" {
				next = "did you mean " + printable.Line(likely) + "?"
			}
			return hint.With(fmt.Errorf("the tool %s needs the export %q, which the module does not have", t.Name, t.Export), "%s", next)
		}
		if t.WASI != nil && !info.Command {
			return hint.With(fmt.Errorf("the tool %s needs a WASI command, but the module exports no _start", t.Name),
				"build the module as a program, not as a library")
		}
	}
	return nil
}

func exportsOf(info wasm.Info) string {
	const most = 12
	if len(info.Exports) == 0 {
		return "no exports"
	}
	names := printable.Line(strings.Join(info.Exports[:min(most, len(info.Exports))], ", "))
	if len(info.Exports) > most {
		names += " and more"
	}
	return names
}

// emptyHost is the host of a guest that is granted nothing, and has no caller.
type emptyHost struct {
	log  *slog.Logger
	home *scratch
}

func (emptyHost) HTTP(context.Context, *http.Request) (*http.Response, error) {
	return nil, errors.New("it tried to reach the network, which a listing may not")
}

func (e emptyHost) Mount(path string) sys.FS {
	if path == jsnative.RootWithHome {
		return e.home.files().WASI("/", nil)
	}
	return files.NewTree().WASI(path, nil)
}

func (e emptyHost) Log(level slog.Level, text string) {
	e.log.Log(context.Background(), level, printable.Text(text))
}

func (emptyHost) Function(_ context.Context, name string, _ []byte) ([]byte, error) {
	switch {
	case strings.HasPrefix(name, "notify_") || name == "get_keyring_secret":
		return nil, nil
	case name == "get_access_token":
		return []byte("null"), nil
	case name == "client_capabilities": // A server then also lists the tools that need a capability.
		return capabilitiesOrAll(nil), nil
	case name == "ask_client":
		return refusal(codeNoMethod, "there is no client to ask while the package is built"), nil
	}
	return nil, fmt.Errorf("it called %s, which a listing may not", name)
}
