package wasm

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero/api"

	"github.com/halter/halter/internal/format/jsmodule"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/wasm/rewrite"
)

// An ABI is the set of exports through which a module provides tools.
type ABI int

// The ABIs.
const (
	Plain  ABI = iota // no such exports: a manifest maps tools to the module's exports, or runs it as a command
	First             // describe and call
	Second            // list_tools, call_tool, and the exports for prompts and resources
)

// Info is what a module says about itself. A JavaScript plugin has the exports of its program, and no imports.
type Info struct {
	ABI     ABI
	Exports []string // its functions
	Imports []string // as "module.name"
	Command bool     // it exports _start
}

const rebuild = "get the module again, or rebuild it for wasip1 with the compiler's default features"

// Inspect checks that halter can link a module, without compiling it.
func Inspect(module []byte) (Info, error) {
	module, script, err := jsmodule.Split(module)
	if err != nil {
		return Info{}, err
	}
	m, err := rewritten(rewrite.Check(module))
	if err != nil {
		return Info{}, err
	}
	abi, err := checkLinks(m, script != nil)
	if err != nil {
		return Info{}, err
	}
	if script != nil {
		_, err := scriptExports(script)
		return Info{ABI: Second, Exports: script.Exports}, err
	}
	info := Info{ABI: abi}
	for _, export := range m.Exports {
		info.Exports = append(info.Exports, export.Name)
	}
	for _, imp := range m.Imports {
		if name := imp.Module + "." + imp.Name; !slices.Contains(info.Imports, name) {
			info.Imports = append(info.Imports, name)
		}
	}
	info.Command = slices.Contains(info.Exports, commandExport)
	return info, nil
}

// rewritten passes on a result of package rewrite, with a hint if the module is of no use.
func rewritten(m *rewrite.Module, err error) (*rewrite.Module, error) {
	switch {
	case errors.Is(err, rewrite.ErrNotWasm):
		return nil, hint.With(err, "name the compiled .wasm file; text in .wat form needs wat2wasm first")
	case errors.Is(err, rewrite.ErrComponent):
		return nil, hint.With(err, "build a core module, for the target wasip1 (in Rust, wasm32-wasip1)")
	case errors.Is(err, rewrite.ErrTooLarge):
		return nil, hint.With(err, "build it without debug information, or split it")
	case err != nil:
		return nil, hint.With(err, rebuild)
	case !m.HasMemory:
		return nil, hint.With(errors.New("the module has no memory"), "build it with an Extism PDK or halter's SDK")
	}
	return m, nil
}

// checkLinks checks a module's imports and exports, and returns its ABI.
func checkLinks(m *rewrite.Module, quickJS bool) (ABI, error) {
	for _, imp := range m.Imports {
		if err := checkImport(imp, quickJS); err != nil {
			return 0, err
		}
	}
	if quickJS {
		return Second, checkQuickJS(m)
	}
	return detectABI(signatures(m))
}

func signatures(m *rewrite.Module) map[string]rewrite.Signature {
	exports := make(map[string]rewrite.Signature, len(m.Exports))
	for _, export := range m.Exports {
		exports[export.Name] = export.Signature
	}
	return exports
}

func checkImport(imp rewrite.Import, quickJS bool) error {
	name := fmt.Sprintf("%.100q", imp.Module+"."+imp.Name)
	function, want := provided(imp.Module, imp.Name, quickJS)
	if function == nil {
		next := "it was built for another host; docs/engine.md lists the functions that halter has"
		if imp.Module == "gojs" || strings.Contains(imp.Module, "wbindgen") || imp.Module == "wbg" {
			next = "it was built for JavaScript; build it for wasip1"
		} else if strings.HasPrefix(imp.Name, "sock_") || strings.HasPrefix(imp.Module, "wasi:sockets") {
			next = "a plugin has no sockets; its author must send HTTP with halter's SDK or an Extism PDK"
		} else if moved, _ := provided(extismModule, strings.TrimPrefix(imp.Name, "extism_"), quickJS); moved != nil {
			next = "rebuild it with version 1.0 or later of its Extism PDK"
		}
		return hint.With(fmt.Errorf("the module imports %s, which halter does not provide", name), "%s", next)
	}
	if !bytes.Equal(imp.Params, want.Params) || !bytes.Equal(imp.Results, want.Results) {
		return hint.With(fmt.Errorf("the module imports %s as %s, but it is %s", name, formatSignature(imp.Signature), formatSignature(want)),
			"correct the declaration, or rebuild with a current PDK")
	}
	return nil
}

func formatSignature(s rewrite.Signature) string {
	list := func(types []byte) string {
		var names []string
		for _, t := range types[:min(len(types), 16)] {
			names = append(names, api.ValueTypeName(t))
		}
		return "(" + strings.Join(names, ", ") + ")"
	}
	return list(s.Params) + " -> " + list(s.Results)
}

// callable reports whether Extism can call an export of this type.
func callable(s rewrite.Signature) bool {
	return len(s.Params) == 0 && (len(s.Results) == 0 || string(s.Results) == i32)
}

func detectABI(exports map[string]rewrite.Signature) (ABI, error) {
	has := func(name string) bool { _, ok := exports[name]; return ok }
	half := func(present, absent string) (ABI, error) {
		return 0, hint.With(fmt.Errorf("the module exports %s but not %s", present, absent), "a plugin needs both; export %s too", absent)
	}
	typed := func(abi ABI, names ...string) (ABI, error) {
		for _, name := range names {
			if has(name) && !callable(exports[name]) {
				return 0, hint.With(fmt.Errorf("the export %s is %s, but must be () -> (i32)", name, formatSignature(exports[name])),
					"an Extism export takes its input from the host, not as parameters")
			}
		}
		return abi, nil
	}
	lists := []string{"list_tools", "list_prompts", "list_resources", "list_resource_templates"}
	switch {
	case has("describe") && has("call"):
		return typed(First, "describe", "call")
	case has("list_tools") && !has("call_tool"):
		return half("list_tools", "call_tool")
	case slices.ContainsFunc(lists, has):
		return typed(Second, append(lists, "call_tool", "get_prompt", "read_resource", "complete", rootsChangedExport)...)
	case has("call_tool"):
		return half("call_tool", "list_tools")
	}
	// "describe" or "call" alone suggests an incomplete first ABI only if the module has no other callable export.
	tools := slices.DeleteFunc(slices.Collect(maps.Keys(exports)), func(name string) bool {
		return !callable(exports[name]) || strings.HasPrefix(name, "_") || strings.HasPrefix(name, "asyncify_")
	})
	switch {
	case slices.Equal(tools, []string{"describe"}):
		return half("describe", "call")
	case slices.Equal(tools, []string{"call"}):
		return half("call", "describe")
	}
	return Plain, nil
}
