package rewrite

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"pgregory.net/rapid"
)

func FuzzRewrite(f *testing.F) {
	for seed := range 20 {
		f.Add(dispatchLoops().Example(seed))
	}
	if flag.Lookup("test.fuzz").Value.String() != "" {
		for _, module := range corpus(f) {
			if _, err := Rewrite(module); err == nil && len(module) < 1500 {
				f.Add(module)
			}
		}
	}
	f.Fuzz(func(t *testing.T, module []byte) {
		if _, err := compare(t.Context(), module); err != nil {
			t.Fatal(err)
		}
	})
}

var errOutOfFuel = errors.New("out of fuel")

// compare checks that a module which Rewrite accepts is valid afterwards exactly if it was before,
// that each of its exports ends or asks for fuel, and that those which end do what they did before.
// It returns how many calls it compared.
func compare(ctx context.Context, module []byte) (calls int, err error) {
	m, err := Rewrite(module)
	if err != nil {
		kinds := []error{ErrNotWasm, ErrComponent, ErrTruncated, ErrInvalid, ErrUnsupported, ErrTooLarge}
		if !slices.ContainsFunc(kinds, func(kind error) bool { return errors.Is(err, kind) }) {
			return 0, fmt.Errorf("a refusal of no known kind: %w", err)
		}
		return 0, nil
	}
	runtime := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfigInterpreter().WithMemoryLimitPages(8))
	defer runtime.Close(ctx)
	original, errBefore := runtime.CompileModule(ctx, withoutCustomSections(module))
	rewritten, errAfter := runtime.CompileModule(ctx, m.Code)
	if (errBefore == nil) != (errAfter == nil) {
		return 0, fmt.Errorf("validity changed: %w", errors.Join(errBefore, errors.New("became"), errAfter))
	}
	if errBefore != nil || len(m.Imports) > 0 {
		return 0, nil
	}

	ticks := 0
	_, err = runtime.NewHostModuleBuilder(TickModule).NewFunctionBuilder().WithGoFunction(api.GoFunc(func(_ context.Context, values []uint64) {
		if ticks++; ticks > 20 {
			panic(errOutOfFuel)
		}
		values[0] = 5000
	}), nil, []api.ValueType{api.ValueTypeI32}).Export(Tick).Instantiate(ctx)
	if err != nil {
		return 0, err
	}
	config := wazero.NewModuleConfig().WithName("").WithStartFunctions()
	after, errAfter := runtime.InstantiateModule(ctx, rewritten, config)
	if errAfter == nil {
		_, errAfter = after.ExportedFunction(Start).Call(ctx)
	}
	// The original has no fuel and no bound on its tables, so it runs only what is known to end.
	incomparable := func(err error) bool {
		return errors.Is(err, errOutOfFuel) || strings.Contains(fmt.Sprint(err), "stack overflow") ||
			after != nil && after.ExportedGlobal(Dirty).Get() != 0 && bytes.Contains(module, []byte{opBulk, opTableGrow})
	}
	if incomparable(errAfter) {
		return 0, nil
	}
	before, errBefore := runtime.InstantiateModule(ctx, original, config)
	if (errBefore == nil) != (errAfter == nil) {
		return 0, fmt.Errorf("starting changed: %w", errors.Join(errBefore, errors.New("became"), errAfter))
	}
	if errBefore != nil {
		return 0, nil
	}
	for _, export := range m.Exports {
		if bytes.ContainsAny(append(slices.Clone(export.Params), export.Results...), string([]byte{typeFuncref, typeExternref})) {
			continue // references are addresses
		}
		for _, value := range []uint64{0, 1, 3, 7} {
			params := slices.Repeat([]uint64{value}, len(export.Params)+bytes.Count(export.Params, []byte{typeV128}))
			ticks = 0
			got, errAfter := after.ExportedFunction(export.Name).Call(ctx, params...)
			if incomparable(errAfter) {
				return calls, nil
			}
			want, errBefore := before.ExportedFunction(export.Name).Call(ctx, params...)
			if !slices.Equal(got, want) || firstLine(errAfter) != firstLine(errBefore) {
				return calls, fmt.Errorf("%s(%d) gave %v, %s; before it gave %v, %s", export.Name, value, got, firstLine(errAfter), want, firstLine(errBefore))
			}
			calls++
		}
	}
	if m.HasMemory {
		got, _ := after.Memory().Read(0, after.Memory().Size())
		want, _ := before.Memory().Read(0, before.Memory().Size())
		if !bytes.Equal(got, want) {
			return calls, errors.New("the memories differ")
		}
	}
	return calls, nil
}

func firstLine(err error) string {
	line, _, _ := strings.Cut(fmt.Sprint(err), "\n")
	return line
}

// withoutCustomSections drops what wazero is stricter about than the format is.
func withoutCustomSections(module []byte) []byte {
	out := []byte(header)
	for rest := module[len(header):]; len(rest) > 0; {
		size, n := binary.Uvarint(rest[1:])
		section := rest[:1+n+int(size)]
		if rest = rest[len(section):]; section[0] != sectionCustom {
			out = append(out, section...)
		}
	}
	return out
}

// dispatchLoops generates functions in the shape that Go compiles to, and near misses of it. Each
// step folds its number into the result, so the result tells the path that was taken.
func dispatchLoops() *rapid.Generator[[]byte] {
	const pc, path, other, opI32Add, opI32Mul, opI32And = 0, 1, 2, 0x6a, 0x6c, 0x71
	return rapid.Custom(func(t *rapid.T) []byte {
		pick := func(most int) byte { return byte(rapid.IntRange(0, most).Draw(t, "choice")) }
		steps := 1 + int(pick(5))
		code := []byte{1, 2, typeI32, opLoop, typeVoid}
		if pick(7) == 7 {
			code = append(code, opLocalGet, path, opI32Const, 1, opI32Add, opLocalSet, path)
		}
		code = append(append(code, bytes.Repeat([]byte{opBlock, typeVoid}, steps)...), opLocalGet, pc, opBrTable, byte(steps))
		for range steps + 1 {
			code = append(code, pick(steps-1))
		}
		for step := range steps {
			code = append(code, opEnd, opLocalGet, path, opI32Const, 31, opI32Mul, opI32Const, byte(step+1), opI32Add, opLocalSet, path)
			loop := byte(steps - 1 - step)
			jump := []byte{opI32Const, pick(steps + 1), opLocalSet, []byte{pc, pc, pc, other}[pick(3)], opBr}
			switch pick(3) {
			case 1:
				code = append(append(code, jump...), loop)
			case 2:
				code = append(append(append(code, opLocalGet, path, opI32Const, 2, opI32And, opIf, typeVoid), jump...), loop+1, opEnd)
			case 3:
				code = append(append(append(code, opBlock, typeVoid, opLocalGet, path, opI32Const, 4, opI32And, opBrIf, 0), jump...), loop+1, opEnd)
			}
		}
		code = append(code, opEnd, opLocalGet, path, opEnd)
		module := append([]byte(header), sectionType, 6, 1, typeFunction, 1, typeI32, 1, typeI32, sectionFunction, 2, 1, 0, sectionExport, 5, 1, 1, 'f', 0, 0)
		return appendSized(append(module, sectionCode), appendSized([]byte{1}, code))
	})
}
