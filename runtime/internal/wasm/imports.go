package wasm

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"strings"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	wasi "github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/halter/halter/runtime/internal/wasm/rewrite"
)

const (
	extismModule = "extism:host/env"
	userModule   = "extism:host/user"
	halterModule = "halter:host/v1"

	// A list of types is a string with one byte for each type.
	none = ""
	i32  = string(rune(api.ValueTypeI32))
	i64  = string(rune(api.ValueTypeI64))

	levelTrace  = slog.LevelDebug - 4
	extismDebug = 1 // Extism's number for that level
)

// A hostFunction reads its parameters from values, and writes its result to values[0].
type hostFunction struct {
	name            string
	params, results string
	run             func(in *instance, values []uint64)
}

var extismFunctions = []hostFunction{
	{"alloc", i64, i64, func(in *instance, v []uint64) { v[0] = in.allocated(in.kernel.alloc(v[0], in.roomFor(int64(v[0])))) }},
	{"free", i64, none, func(in *instance, v []uint64) { in.kernel.free(v[0]) }},
	{"length", i64, i64, blockLength},
	{"length_unsafe", i64, i64, blockLength},
	{"load_u8", i64, i32, func(in *instance, v []uint64) { v[0] = in.kernel.loadByte(v[0]) }},
	{"load_u64", i64, i64, func(in *instance, v []uint64) { v[0] = in.kernel.loadWord(v[0]) }},
	{"store_u8", i64 + i32, none, func(in *instance, v []uint64) { in.within(span{v[0], 1})[0] = byte(v[1]) }},
	{"store_u64", i64 + i64, none, func(in *instance, v []uint64) { binary.LittleEndian.PutUint64(in.within(span{v[0], 8}), v[1]) }},
	{"input_load_u8", i64, i32, func(in *instance, v []uint64) { v[0] = in.kernel.loadByte(in.kernel.input.offset + v[0]) }},
	{"input_load_u64", i64, i64, func(in *instance, v []uint64) { v[0] = in.kernel.loadWord(in.kernel.input.offset + v[0]) }},
	{"input_set", i64 + i64, none, func(in *instance, v []uint64) { in.kernel.input = in.checked(span{v[0], v[1]}) }},
	{"input_offset", none, i64, func(in *instance, v []uint64) { v[0] = in.kernel.input.offset }},
	{"input_length", none, i64, func(in *instance, v []uint64) { v[0] = in.kernel.input.length }},
	{"output_set", i64 + i64, none, func(in *instance, v []uint64) { in.kernel.output = in.checked(span{v[0], v[1]}) }},
	{"output_offset", none, i64, func(in *instance, v []uint64) { v[0] = in.kernel.output.offset }},
	{"output_length", none, i64, func(in *instance, v []uint64) { v[0] = in.kernel.output.length }},
	{"error_set", i64, none, func(in *instance, v []uint64) { in.kernel.failure = v[0] }},
	{"error_get", none, i64, func(in *instance, v []uint64) { v[0] = in.kernel.failure }},
	{"memory_bytes", none, i64, func(in *instance, v []uint64) { v[0] = uint64(len(in.kernel.data)) }},
	{"reset", none, none, func(in *instance, _ []uint64) { in.call.check(); in.kernel.reset() }},

	{"config_get", i64, i64, configGet},
	{"var_get", i64, i64, func(in *instance, v []uint64) { v[0] = in.give(in.call.vars().Get(string(in.take(v[0])))) }},
	{"var_set", i64 + i64, none, func(in *instance, v []uint64) { in.call.must(in.call.vars().Set(string(in.take(v[0])), in.take(v[1]))) }},
	{"http_request", i64 + i64, i64, httpRequest},
	{"http_status_code", none, i32, func(in *instance, v []uint64) { v[0] = uint64(in.call.status) }},
	{"http_headers", none, i64, httpHeaders},

	{"get_log_level", none, i32, func(_ *instance, v []uint64) { v[0] = extismDebug }},
	logFunction("log_trace", levelTrace),
	logFunction("log_debug", slog.LevelDebug),
	logFunction("log_info", slog.LevelInfo),
	logFunction("log_warn", slog.LevelWarn),
	logFunction("log_error", slog.LevelError),
}

var userFunctions = []hostFunction{
	userFunction("create_elicitation", i64, i64),
	userFunction("create_message", i64, i64),
	userFunction("list_roots", none, i64),
	userFunction("get_keyring_secret", i64, i64),
	userFunction("get_access_token", i64, i64),
	userFunction("notify_progress", i64, none),
	userFunction("notify_logging_message", i64, none),
	userFunction("notify_resource_updated", i64, none),
	userFunction("notify_url_elicitation_completed", i64, none),
	userFunction("notify_tool_list_changed", none, none),
	userFunction("notify_prompt_list_changed", none, none),
	userFunction("notify_resource_list_changed", none, none),
}

var halterFunctions = []hostFunction{userFunction("shell", i64, i64), userFunction("ask_all", i64, i64)}

func blockLength(in *instance, v []uint64) { v[0] = uint64(len(in.kernel.block(v[0]))) }

func configGet(in *instance, v []uint64) {
	key := in.kernel.block(v[0])
	value, ok := in.spec.Config[string(key)]
	if slices.Contains(in.spec.Revealed, string(key)) {
		value, ok = in.settings()[string(key)]
	}
	if !ok && in.call.Unset != nil {
		in.call.Unset(shorten(key, 128))
	}
	v[0] = in.give([]byte(value))
}

// settings returns the guest's config with the caller's revealed secrets, which must stay out of a snapshot.
func (in *instance) settings() map[string]string {
	if len(in.spec.Revealed) == 0 {
		return in.spec.Config
	}
	in.call.needCaller()
	all := map[string]string{}
	maps.Copy(all, in.spec.Config)
	maps.Copy(all, in.call.Secrets)
	return all
}

func logFunction(name string, level slog.Level) hostFunction {
	return hostFunction{name, i64, none, func(in *instance, v []uint64) {
		in.call.check()
		in.call.log.flush()
		in.call.log.write(level, in.kernel.block(v[0]))
		in.kernel.free(v[0])
	}}
}

func userFunction(name, params, results string) hostFunction {
	return hostFunction{name, params, results, func(in *instance, v []uint64) {
		c := in.call
		var input []byte
		if params != none {
			input = in.kernel.block(v[0]) // The guest owns this block, and some guests free it.
		}
		if !c.mayCall(name, input) {
			return
		}
		ctx, host := c.host()
		output, err := host.Function(ctx, name, bytes.Clone(input))
		if c.must(err); results != none {
			v[0] = in.give(output)
		}
	}}
}

// mayCall applies the limits to a host function's input. It returns false for a notification that is to be dropped.
func (c *call) mayCall(name string, input []byte) bool {
	if int64(len(input)) > c.limits.Output {
		c.abort(c.tooMuchOutput())
	}
	if c.needCaller(); c.Host == nil {
		return !strings.HasPrefix(name, "notify_")
	}
	return name != "notify_logging_message" || c.log.spend(len(input))
}

var errOutOfBounds = errors.New("the plugin crashed: it used memory of the host's that it had not allocated")

func (in *instance) within(s span) []byte {
	data := in.kernel.view(s)
	if data == nil && s.length > 0 {
		in.call.abort(errOutOfBounds)
	}
	return data
}

func (in *instance) checked(s span) span {
	in.within(s)
	return s
}

// roomFor is room for a host function that is about to make a block of n bytes.
func (in *instance) roomFor(n int64) int64 {
	if err := in.afford(n); err != nil {
		in.call.abort(err)
	}
	return in.room()
}

func (in *instance) allocated(offset uint64, ok bool) uint64 {
	if !ok {
		in.call.abort(in.call.outOfMemory())
	}
	return offset
}

// give puts content in a new block for the guest.
func (in *instance) give(content []byte) uint64 {
	in.call.check()
	return in.allocated(in.kernel.put(content, in.roomFor(int64(len(content)))))
}

// take frees a block whose ownership passes to the host. Its bytes are valid until the next alloc.
func (in *instance) take(offset uint64) []byte {
	content := in.kernel.block(offset)
	in.kernel.free(offset)
	return content
}

// functionsFor returns the functions that a guest may import, other than WASI's, by their module.
func functionsFor(quickJS bool) map[string][]hostFunction {
	if quickJS {
		return map[string][]hostFunction{quickJSModule: quickJSFunctions}
	}
	return map[string][]hostFunction{extismModule: extismFunctions, userModule: userFunctions, halterModule: halterFunctions}
}

// provide adds a module's imports, which must have been checked, to its runtime. Each takes time to compile, so it adds no others.
func provide(ctx context.Context, runtime wazero.Runtime, imports []rewrite.Import, quickJS bool) error {
	ticks := runtime.NewHostModuleBuilder(rewrite.TickModule)
	ticks.NewFunctionBuilder().WithGoModuleFunction(linked(tick), nil, []byte(i32)).Export(rewrite.Tick)
	builders := map[string]wazero.HostModuleBuilder{rewrite.TickModule: ticks}
	for _, imp := range imports {
		if builders[imp.Module] == nil {
			builders[imp.Module] = runtime.NewHostModuleBuilder(imp.Module)
		}
		function, _ := provided(imp.Module, imp.Name, quickJS)
		builders[imp.Module].NewFunctionBuilder().WithGoModuleFunction(function, imp.Params, imp.Results).Export(imp.Name)
	}
	for _, builder := range builders {
		if _, err := builder.Instantiate(ctx); err != nil {
			return err
		}
	}
	return nil
}

func linked(run func(*instance, []uint64)) api.GoModuleFunc {
	return func(ctx context.Context, _ api.Module, values []uint64) { run(instanceOf(ctx), values) }
}

// provided returns a function that a guest may import and its type, or nil.
func provided(module, name string, quickJS bool) (api.GoModuleFunction, rewrite.Signature) {
	if module == wasi.ModuleName && wasiFunctions()[name] != nil {
		definition := wasiFunctions()[name]
		return checkedWASI(name), rewrite.Signature{Params: definition.ParamTypes(), Results: definition.ResultTypes()}
	}
	for _, f := range functionsFor(quickJS)[module] {
		if f.name == name {
			return linked(f.run), rewrite.Signature{Params: []byte(f.params), Results: []byte(f.results)}
		}
	}
	return nil, rewrite.Signature{}
}
