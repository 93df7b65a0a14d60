package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero/experimental/sys"

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/memories"
	"github.com/halter/halter/internal/printable"
	"github.com/halter/halter/internal/signals"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/wasm"
)

// runner says where one of the plugin's tools runs, and how.
func (p *plugin) runner(t plugins.Tool) (string, func(context.Context, *call) (*Result, error)) {
	declared := p.pkg.Declared(t.Name)
	if declared != nil && len(declared.Shell) > 0 {
		return "sandbox", func(ctx context.Context, c *call) (*Result, error) { return c.shellTool(ctx, declared) }
	}
	return "wasm", func(ctx context.Context, c *call) (*Result, error) {
		host := &guestHost{call: c}
		result, err := inGuest(ctx, host, func(guest wasm.Call) (*Result, error) {
			if declared != nil {
				return p.runDeclared(ctx, guest, declared, c.Arguments)
			}
			answer, err := p.guest.CallTool(ctx, guest, t.Name, c.Arguments)
			if err != nil {
				return nil, err
			}
			return parseResult(answer, len(t.OutputSchema) > 0)
		})
		host.silentDenial = cmp.Or(c.volume.Failure(), host.silentDenial) // the guest saw only an I/O error
		if err == nil && host.silentDenial != nil && (result.IsError || host.alwaysReport) {
			result.addText(hint.Text(host.silentDenial))
		}
		if err == nil && result.IsError && len(host.unset) > 0 {
			result.addText(hint.Text(host.unsetSettings()))
		}
		for _, failure := range host.unstored {
			result.IsError = true
			result.addText(hint.Text(failure))
		}
		if err == nil && host.notice != "" {
			result.addText(host.notice)
		}
		return result, err
	}
}

func (p *plugin) runDeclared(ctx context.Context, guest wasm.Call, t *plugins.DeclaredTool, arguments json.RawMessage) (*Result, error) {
	argv, input, err := t.Expand(arguments)
	if err != nil {
		return nil, invalid{err}
	}
	if t.Export != "" {
		output, err := p.guest.Invoke(ctx, guest, t.Export, input)
		if err != nil {
			return nil, err
		}
		return outputResult(output), nil
	}
	exit, err := p.guest.Run(ctx, guest, append([]string{p.pkg.Manifest.Name}, argv...), input)
	if err != nil {
		return nil, err
	}
	return commandResult(exit.Code, exit.Stdout, exit.Stderr), nil
}

// commandResult is the result of a WASI command or a package's shell tool.
func commandResult(code int, stdout, stderr []byte) *Result {
	result := outputResult(stdout)
	if result.IsError = code != 0; len(stdout) == 0 && (result.IsError || len(stderr) > 0) {
		result.Content = nil
	}
	if len(stderr) > 0 {
		result.addText(strings.ToValidUTF8(string(stderr), "\uFFFD"))
	}
	if result.IsError {
		result.addText(fmt.Sprintf("Exit code %d", code))
	}
	return result
}

// inGuest enters the call's plugin, and words what goes wrong there.
func inGuest[T any](ctx context.Context, host *guestHost, enter func(wasm.Call) (T, error)) (T, error) {
	c, p := host.call, host.endpoint.plugin
	host.traceGuest(ctx)
	out, err := enter(wasm.Call{Session: c.session.id, Host: host, Vars: c.session.vars(p), Meta: c.Meta, Notice: host.setNotice, Unset: host.noteUnset})
	endSpan(host.guestSpan, err)
	if err == nil {
		host.unstored = c.finishMemories()
	}
	if host.toolsChanged && !host.relisting {
		c.session.relist(ctx, c.catalog, p)
	}
	if wait, ok := errors.AsType[waiting](err); ok {
		return out, wait
	} else if denial, ok := errors.AsType[denied](err); ok {
		return out, denial
	}
	switch {
	case err == nil:
	case host.mountErr != nil:
		err = host.mountErr
	case errors.Is(err, wasm.ErrTimeout), errors.Is(err, wasm.ErrMemory), errors.Is(err, wasm.ErrOutput):
		err = overLimit(p.name, fmt.Errorf("%s: %w", p.name, err))
	case host.silentDenial != nil:
		err = hint.With(fmt.Errorf("%s: %w\n%w", p.name, err, host.silentDenial), "%s", hint.Of(host.silentDenial))
	case len(host.unset) > 0 && hint.Of(err) == "":
		unset := host.unsetSettings()
		err = hint.With(fmt.Errorf("%s: %w\n%w", p.name, err, unset), "%s", hint.Of(unset))
	default:
		err = fmt.Errorf("%s: %w", p.name, err)
	}
	return out, err
}

// A guestHost is all that a guest can reach during one call. It implements [wasm.Host], whose
// methods are called one at a time.
type guestHost struct {
	*call
	guestSpan signals.Span
	grant     *egress.Grant
	mounts    map[string]sys.FS
	files     *files.Tree
	// mountErr is why the granted files could not be opened.
	mountErr error
	// silentDenial is the last denial that the guest saw only as an errno or an empty value.
	// alwaysReport is set unless the guest was just probing for the system's files.
	silentDenial error
	alwaysReport bool

	// unstored says which changes to memories failed, in a call that went well otherwise.
	unstored []error
	// notice is what the engine has to tell the caller, such as that a session's state was lost.
	notice string
	// unset lists the settings that the guest looked for in vain.
	unset []string

	toolsChanged, relisting bool
}

func (g *guestHost) setNotice(text string) { g.notice = text }

// noteUnset serves modules that declare no settings, of whose needs nothing was known at install.
func (g *guestHost) noteUnset(key string) {
	const most = 8
	if len(g.endpoint.plugin.pkg.Manifest.Settings) == 0 && len(g.unset) < most && !slices.Contains(g.unset, key) {
		g.unset = append(g.unset, key)
	}
}

func (g *guestHost) unsetSettings() error {
	name := g.endpoint.plugin.name
	return hint.With(fmt.Errorf("%s read settings that are not set: %s", name, printable.Line(strings.Join(g.unset, ", "))),
		"if it needs one, put it under plugins.%s.settings in halter.yaml; for a credential: halter grant %[1]s --secret NAME", name)
}

func (g *guestHost) HTTP(ctx context.Context, request *http.Request) (*http.Response, error) {
	reach := g.endpoint.plugin.network
	if g.grant == nil {
		var err error
		if g.grant, err = g.session.harness.egressGrant(ctx, g.catalog, g.sender(), reach, &g.used); err != nil {
			return nil, err
		}
	}
	response, err := g.catalog.network.gateway.Do(g.guestSpan.Into(ctx), g.grant, request)
	if denial, ok := errors.AsType[*egress.Denial](err); ok {
		err = reach.denial(denial)
	}
	return response, err
}

func (g *guestHost) Mount(path string) sys.FS {
	if g.files == nil {
		if g.files, g.mountErr = g.tree(g.endpoint.plugin.Grants.Files); g.mountErr != nil {
			g.files, g.silentDenial = files.NewTree(), g.mountErr
		}
		g.mounts = map[string]sys.FS{}
	}
	if g.mounts[path] == nil {
		g.mounts[path] = g.files.WASI(path, g.observe)
	}
	return g.mounts[path]
}

func (g *guestHost) observe(access files.Access) {
	d, ok := errors.AsType[*files.Denial](access.Denied)
	if !ok {
		if g.used.addPath(access.Path); !access.Write {
			g.expose(context.Background())
		}
		return
	}
	denial := g.fileDenial(d)
	g.used.addDenial(denial)
	granted := d.Reason != files.NotGranted || memories.Within(d.Path, files.Workspace) || memories.FolderOf(d.Path) != ""
	if g.mountErr == nil && (granted || !g.alwaysReport) {
		g.silentDenial, g.alwaysReport = denial, granted
	}
}

func (g *guestHost) Log(level slog.Level, text string) {
	text = g.catalog.network.gateway.Scrubber().String(text)
	g.session.harness.log.Log(g.guestSpan.Into(context.Background()), level, printable.Text(text), "plugin", g.endpoint.plugin.name, "source", "guest")
}

// binaryContent wraps bytes that are no text as an image or a sound if they are one, and else as a resource.
func binaryContent(data []byte) Content {
	mimeType := http.DetectContentType(data)
	if kind, _, _ := strings.Cut(mimeType, "/"); kind == "image" || kind == "audio" {
		return Content{Type: kind, Data: data, MIMEType: mimeType}
	}
	resource, _ := json.Marshal(map[string]any{"uri": "halter:output", "mimeType": mimeType, "blob": data})
	return Content{Type: "resource", Resource: resource}
}
