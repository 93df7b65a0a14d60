package rewrite

import (
	"bytes"
	"context"
	"runtime"
	"slices"
	"testing"

	"github.com/tetratelabs/wazero"
	"pgregory.net/rapid"

	"github.com/halter/halter/internal/test/testenv"
)

// asGoLinks makes a module as a release of Go would. Its export f maps its parameter to one of the entries, and calls the
// function with that. The function may call another, which changes SP's frame and a global, and does not unwind.
func asGoLinks(release string, function []byte, entries ...int64) []byte {
	wrapper := []byte{0, opI32Const, 0x80, 0x20, opGlobalSet, globalSP}
	for value := range 8 {
		wrapper = appendSigned(append(wrapper, opI32Const), entries[value%len(entries)])
	}
	for value := byte(6); value < 7; value-- {
		wrapper = append(wrapper, opLocalGet, 0, opI32Const, value, 0x46, opSelect)
	}
	wrapper = append(wrapper, opCall, 1, opEnd)
	callee := []byte{0, opGlobalGet, globalSP, opI32Const, 8, opI32Add, opGlobalSet, globalSP,
		opGlobalGet, 1, opI64Const, 8, opI64Add, opGlobalSet, 1, opI32Const, 0, opEnd}
	module := []byte(header)
	section := func(id byte, content ...byte) {
		n := len(content)
		module = append(append(module, id, byte(n)|0x80, byte(n>>7)|0x80, byte(n>>14)|0x80, byte(n>>21)|0x80, 0), content...)
	}
	section(sectionType, 1, typeFunction, 1, typeI32, 1, typeI32)
	section(sectionFunction, 3, 0, 0, 0)
	section(sectionMemory, 1, 0, 1)
	section(sectionGlobal, 2, typeI32, 1, opI32Const, 0, opEnd, typeI64, 1, opI64Const, 0, opEnd)
	section(sectionExport, 1, 1, 'f', 0, 0)
	section(sectionCode, appendSized(appendSized(appendSized([]byte{3}, wrapper), function), callee)...)
	section(sectionCustom, appendSized(appendSized(appendSized(nil, "producers"), "Go cmd/compile"), release)...)
	return module
}

// goModules generates functions in Go's shape, whose jumps make loops of any form. Each piece folds its number into a
// value that steers the jumps and the addresses, so the memory tells the path that was taken.
func goModules(release string) *rapid.Generator[[]byte] {
	const path, pointer, rounds, opI64Load, opI64Mul, opI64And, opI64ShrU, opI64GtU = 2, 3, 4, 0x29, 0x7e, 0x83, 0x88, 0x56
	return rapid.Custom(func(t *rapid.T) []byte {
		pick := func(most int64) int64 { return rapid.Int64Range(0, most).Draw(t, "choice") }
		code := []byte{2, 1, typeI32, 3, typeI64, opGlobalGet, globalSP, opLocalSet, localSP, opBlock, typeVoid, opLoop, typeVoid}
		emit := func(ops ...op) {
			for _, o := range ops {
				code = appendOp(code, o)
			}
		}
		is := func(code byte, arg ...int64) op { return op{code: code, arg: append(arg, 0)[0]} }
		address := func() {
			emit([][]op{
				{is(opLocalGet, localSP)},
				{is(opLocalGet, localSP), is(opI64ExtendU), is(opI64Const, pick(40)), is(opI64Add), is(opI32Wrap)},
				{is(opLocalGet, pointer), is(opI32Wrap)},
				{is(opLocalGet, path), is(opI64Const, 63), is(opI64And), is(opLocalTee, pointer), is(opI32Wrap)},
				{is(opGlobalGet, 1), is(opI32Wrap)},
				{is(opI64Const, pick(40)), is(opI32Wrap)},
			}[pick(5)]...)
		}
		pieces, entries := 2+pick(10), []int64{0}
		code = append(append(code, bytes.Repeat([]byte{opBlock, typeVoid}, int(pieces))...), opLocalGet, localPC, opBrTable, byte(pieces-1))
		for i := range pieces {
			code = append(code, byte(i))
		}
		for i := range pieces {
			loop := pieces - 1 - i
			emit(is(opEnd), is(opLocalGet, path), is(opI64Const, 1000003), is(opI64Mul), is(opI64Const, i+1), is(opI64Add), is(opLocalSet, path),
				is(opLocalGet, rounds), is(opI64Const, 1), is(opI64Add), is(opLocalTee, rounds), is(opI64Const, 40), is(opI64GtU),
				is(opIf), is(opLocalGet, path), is(opI32Wrap), is(opReturn), is(opEnd))
			for range pick(4) {
				switch address(); pick(4) {
				case 0:
					address()
					emit(is(opI32Const, 8+pick(60)), op{opBulk, 0, "\x0a\x00\x00"})
				case 1:
					emit(is(opI32Const, pick(1)), is(opI32Const, 8+pick(30)), op{opBulk, 0, "\x0b\x00"})
				default:
					address()
					emit(is(opI64Load, pick(40)), is(opLocalGet, path), is(opI64Add), is(opLocalTee, path), is(opI64Store, pick(40)))
				}
			}
			jump := []op{is(opI32Const, pick(pieces-1)), is(opLocalSet, localPC)}
			switch pick(4) {
			case 0:
				emit(append(jump, is(opBr, loop))...)
			case 1, 2:
				emit(is(opLocalGet, path), is(opI64Const, pick(9)), is(opI64ShrU), is(opI64Const, 3), is(opI64And), is(opI64Const, -1), is(opI64Add))
				emit([][]op{
					{is(opI64Eqz)},
					{is(opI64Const, 1), is(opI64Eqz + 1 + byte(pick(9)))},
					{is(opI32Wrap), is(opI32Const, 1), is(opI32Eqz + 1 + byte(pick(9)))},
					{is(opI32Wrap)},
				}[pick(3)]...)
				if pick(1) == 0 {
					emit(is(opI64ExtendU), is(opLocalSet, pointer), is(opLocalGet, pointer), is(opI64Eqz))
				}
				emit(slices.Repeat([]op{is(opI32Eqz)}, int(pick(2)))...)
				emit(slices.Concat([]op{is(opIf)}, jump, []op{is(opBr, loop+1), is(opEnd)})...)
			case 3:
				emit(is(opLocalGet, localSP), is(opI32Const, 8), is(opI32Sub), is(opLocalTee, localSP), is(opGlobalSet, globalSP),
					is(opLocalGet, localSP), is(opI64Const, i+1), is(opI64Store), is(opI32Const), is(opCall, 2),
					is(opGlobalGet, globalSP), is(opLocalSet, localSP), is(opBrIf, loop+1))
				if loop > 0 {
					entries = append(entries, i+1)
				}
			}
		}
		emit(is(opLocalGet, path), is(opI32Wrap), is(opReturn), is(opEnd), is(opUnreachable), is(opEnd), is(opI32Const, 1), is(opEnd))
		return asGoLinks(release, code, entries...)
	})
}

// wasRebuilt reports whether a module from goModules has lost its table of jumps.
func wasRebuilt(t testing.TB, module []byte) bool {
	m, err := Rewrite(module)
	testenv.Must(t, err)
	return !bytes.Contains(m.Code, []byte{opLocalGet, localPC, opBrTable})
}

func TestARebuiltGoFunctionDoesWhatItDid(t *testing.T) {
	all, rebuilt := 0, 0
	for range 5 {
		testenv.Property(t, func(rt *rapid.T) {
			module := goModules(newestGo+".1").Draw(rt, "module")
			if calls, err := compare(t.Context(), module); err != nil || calls == 0 {
				rt.Fatalf("%d calls were compared, with error %v", calls, err)
			}
			if all++; wasRebuilt(t, module) {
				rebuilt++
			}
		})
	}
	if rebuilt < all*9/10 {
		t.Errorf("%d of %d functions were rebuilt", rebuilt, all)
	}
}

func TestOnlyWhatAKnownGoLinkedIsRebuilt(t *testing.T) {
	for release, want := range map[string]bool{"go1.23.9": false, oldestGo + ".0": true, newestGo + "rc1": true, "go1.99.0": false, "devel": false} {
		if module := goModules(release).Example(1); wasRebuilt(t, module) != want {
			t.Errorf("%s: rebuilding is not %v", release, want)
		}
	}
	module := goModules(newestGo).Example(1)
	shortened := slices.Concat(module[:len(header)], []byte{sectionType, 6}, module[len(header)+6:])
	if wasRebuilt(t, shortened) {
		t.Error("a module that another tool has encoded was rebuilt")
	}
}

func FuzzGoFunctionsKeepTheirMeaning(f *testing.F) {
	f.Add(bytes.Repeat([]byte("seed of choices"), 200))
	f.Fuzz(rapid.MakeFuzz(func(rt *rapid.T) {
		if _, err := compare(context.Background(), goModules(newestGo).Draw(rt, "module")); err != nil {
			rt.Fatal(err)
		}
	}))
}

// Code that only claims to be Go's may behave differently once it is rebuilt, but it must not break the rewriter.
func FuzzFalseGo(f *testing.F) {
	for seed := range 10 {
		f.Add(goModules(newestGo).Example(seed))
	}
	validator := wazero.NewRuntimeWithConfig(context.Background(), wazero.NewRuntimeConfigInterpreter())
	valid := func(module []byte) bool {
		compiled, err := validator.CompileModule(context.Background(), withoutCustomSections(module))
		return err == nil && compiled.Close(context.Background()) == nil
	}
	f.Fuzz(func(t *testing.T, module []byte) {
		if m, err := Rewrite(module); err == nil && valid(module) && !valid(m.Code) {
			t.Error("the module is no longer valid")
		}
	})
}

func TestFalseGoCannotMakeTheRewriterSwell(t *testing.T) {
	copies := bytes.Repeat([]byte{opI32Const, 0xa0, 2, opBulk, opMemoryCopy, 0, 0}, 100_000)
	module := asGoLinks(newestGo, slices.Concat([]byte{1, 1, typeI32, opGlobalGet, globalSP, opLocalSet, localSP, opBlock, typeVoid,
		opLocalGet, localPC, opBrTable, 0, 0, opEnd}, copies, []byte{opEnd}), 0)
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	rebuilt := wasRebuilt(t, module)
	runtime.ReadMemStats(&after)
	if used := after.TotalAlloc - before.TotalAlloc; rebuilt || used > 300*uint64(len(module)) {
		t.Errorf("rebuilding is %v, and it allocated %d times the module", rebuilt, used/uint64(len(module)))
	}
}
