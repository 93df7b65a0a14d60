// Package guest is the source that runs a plugin's Wasm module. It translates between MCP and the
// exports and host functions of hyper-mcp's ABI. Package wasm does the running.
package guest

import (
	"context"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/source"
	"github.com/halter/halter/runtime/internal/wasm"
)

// mounts are the folders that every guest starts with, and the first is its current folder. What shows
// in them depends on each call's grants. The root is among them so that halter sees, and can name,
// every path that it denies.
var mounts = []string{files.Workspace, "/"}

// exports holds the export that serves each method.
var exports = map[source.Method]string{
	source.GetPrompt:    "get_prompt",
	source.ReadResource: "read_resource",
	source.Complete:     "complete",
	source.Subscribe:    "subscribe",
	source.Unsubscribe:  "unsubscribe",
	source.RootsChanged: "on_roots_list_changed",
}

type guest struct {
	*wasm.Plugin
	held     *heldVars
	reported *reportedRefusals
}

// New returns the source for a plugin. The module is read and loaded at the first call.
func New(engine *wasm.Engine, p *grants.Plugin) source.Source {
	spec := newSpec(p.Package.Manifest.State, p.Limits, func() ([]byte, error) {
		if len(p.Grants.Hosts) > 0 {
			// Go reads the machine's authorities once. Doing so while the guest starts shortens its first request.
			go func() { _, _ = x509.SystemCertPool() }()
		}
		artifact, err := p.Artifact()
		if err != nil {
			return nil, err
		}
		return artifact.Module, nil
	})
	spec.Digest = p.ModuleDigest
	spec.Name, spec.Config, spec.Revealed = p.Name, p.Values, slices.Collect(maps.Keys(p.Network.Revealed()))
	return &guest{engine.Plugin(spec), &heldVars{bySession: map[string]varsFor{}}, &reportedRefusals{bySession: map[string][]string{}}}
}

func newSpec(state plugins.State, limits plugins.Limits, module func() ([]byte, error)) wasm.Spec {
	return wasm.Spec{
		Module: module, Stateful: state == plugins.StateSession, Mounts: mounts,
		Limits: wasm.Limits{
			Timeout: time.Duration(limits.Timeout), Memory: int64(limits.Memory), Output: int64(limits.Output),
			Log: int64(limits.Log), Concurrency: limits.Concurrency,
		},
	}
}

func (guest) RunsIn(string) string { return "wasm" }

func (g guest) ListTools(ctx context.Context, call *source.Call) ([]plugins.Tool, error) {
	return enter(ctx, g, &host{Call: call}, func(c wasm.Call) ([]plugins.Tool, error) { return g.listTools(ctx, c, &call.Plugin.Package.Manifest) })
}

func (g guest) List(ctx context.Context, call *source.Call, kind source.Kind) ([]json.RawMessage, error) {
	return enter(ctx, g, &host{Call: call}, func(c wasm.Call) ([]json.RawMessage, error) { return g.list(ctx, c, kind) })
}

func (g guest) CallTool(ctx context.Context, call *source.Call, tool plugins.Tool, arguments json.RawMessage) (*source.Result, error) {
	h := &host{Call: call, arguments: arguments}
	result, err := enter(ctx, g, h, func(c wasm.Call) (*source.Result, error) {
		if declared := call.Plugin.Package.Declared(tool.Name); declared != nil {
			return g.callDeclared(ctx, c, call.Plugin.Package.Manifest.Name, declared, arguments)
		}
		answer, err := g.Plugin.CallTool(ctx, c, tool.Name, arguments)
		if err != nil {
			return nil, err
		}
		return source.ParseResult(answer, tool)
	})
	if err != nil {
		return result, err
	}
	h.annotate(result)
	if call.Plugin.Package.Server != nil {
		g.reported.addTo(result, call.Session, h.refused.all())
	}
	return result, nil
}

// callDeclared calls a tool that the manifest maps to a plain export, or to the arguments of a WASI command.
func (g guest) callDeclared(ctx context.Context, c wasm.Call, program string, t *plugins.DeclaredTool, arguments json.RawMessage) (*source.Result, error) {
	argv, input, err := t.Expand(arguments)
	if err != nil {
		return nil, callerr.Invalid(err)
	}
	if t.Export != "" {
		output, err := g.Invoke(ctx, c, t.Export, input)
		return source.Output(output), err
	}
	exit, err := g.Run(ctx, c, append([]string{program}, argv...), input)
	return source.Exit(exit).Result(), err
}

func (g guest) Request(ctx context.Context, call *source.Call, method source.Method, params json.RawMessage) (json.RawMessage, error) {
	return enter(ctx, g, &host{Call: call}, func(c wasm.Call) (json.RawMessage, error) {
		answer, err := g.Plugin.Request(ctx, c, exports[method], params)
		switch missing := errors.Is(err, wasm.ErrNoExport); {
		case missing && (method == source.RootsChanged || method == source.Subscribe || method == source.Unsubscribe):
			return nil, nil // A plugin without these exports has no need to know.
		case missing:
			return nil, callerr.Mark(source.ErrNoMethod, err)
		case err != nil:
			return nil, err
		}
		if refused := serverError(answer); refused != nil {
			refused.Data = rawjson.Redact(call.Client.Scrubber, refused.Data) // The gate redacts only an error's text.
			return nil, refused
		}
		answer = rawjson.WithoutNulls(answer)
		if err := source.CheckAnswer(method, answer); err != nil {
			return nil, fmt.Errorf("the answer of %s is not valid: %w", exports[method], err)
		}
		return answer, nil
	})
}

// listTools returns the whole listing: the module's own tools, and then those that the manifest declares.
func (g guest) listTools(ctx context.Context, c wasm.Call, manifest *plugins.Manifest) ([]plugins.Tool, error) {
	var tools []plugins.Tool
	listed, err := g.Plugin.ListTools(ctx, c)
	if err == nil {
		err = json.Unmarshal(listed, &tools)
	}
	if err != nil && !errors.Is(err, wasm.ErrNoExport) {
		return nil, err
	}
	for i := range tools {
		t := &tools[i]
		t.OutputSchema, t.Annotations = rawjson.ObjectOrNil(t.OutputSchema), rawjson.ObjectOrNil(t.Annotations)
		if t.InputSchema = rawjson.ObjectOrNil(t.InputSchema); t.InputSchema == nil {
			t.InputSchema = json.RawMessage(`{"type":"object"}`)
		}
	}
	pkg := plugins.Package{Manifest: *manifest, Tools: append(tools, declaredTools(manifest)...)}
	if _, err := pkg.Marshal(); err != nil {
		return nil, err
	}
	return pkg.Tools, nil
}

func declaredTools(manifest *plugins.Manifest) (tools []plugins.Tool) {
	for _, declared := range manifest.Tools {
		tools = append(tools, declared.Tool())
	}
	return tools
}

func (g guest) list(ctx context.Context, c wasm.Call, kind source.Kind) ([]json.RawMessage, error) {
	answer, err := g.Plugin.Request(ctx, c, kind.Action(), nil)
	if errors.Is(err, wasm.ErrNoExport) {
		return nil, nil
	} else if err != nil {
		return nil, err
	} else if refused := serverError(answer); refused != nil {
		return nil, refused
	}
	return kind.Parse(answer)
}
