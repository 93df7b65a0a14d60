// Package rewrite prepares a WebAssembly 2.0 module for the engine.
//
// The rewritten module counts down fuel as it runs and calls the host when none is left, which is how deadlines work.
// It exports its mutable globals, and sets a flag when it changes state that the host cannot restore. Functions
// that Go compiled are rebuilt to run faster.
//
// The parser checks structure and indexes, so that a module cannot refer to the functions and globals that are added to
// it. It leaves type checking to wazero, which validates the result.
package rewrite

import (
	"bytes"
	"errors"
	"fmt"
)

// Names in a rewritten module. A module that already uses one of halter's names is refused.
const (
	// TickModule has one function, Tick, which returns the next amount of fuel as an i32.
	// A unit of fuel stands for about one byte of code executed.
	TickModule = "halter:fuel"
	Tick       = "tick"

	// Start is an exported function that calls the module's own start function, if it had one.
	Start = exportPrefix + "start"
	// Dirty is an exported global. It is 1 once a table, a segment, or a global that is not a
	// number has changed.
	Dirty = exportPrefix + "dirty"

	exportPrefix = "halter:"
)

// maxSize is the size of the largest module, in bytes.
const maxSize = 128 << 20

// Why a module is refused.
var (
	ErrNotWasm     = errors.New("not a WebAssembly module")
	ErrComponent   = errors.New("a WebAssembly component (wasip2), which halter cannot run")
	ErrTruncated   = errors.New("the module is truncated")
	ErrInvalid     = errors.New("the module is not valid")
	ErrUnsupported = errors.New("the module uses a WebAssembly feature that halter does not support")
	ErrTooLarge    = errors.New("the module is too large")
)

// Signature is the type of a function, with a byte for each value as in the binary format.
type Signature struct{ Params, Results []byte }

// Import is a function that the original module imports.
type Import struct {
	Module, Name string
	Signature
}

// Export is a function that the original module exports.
type Export struct {
	Name string
	Signature
}

// Module is a rewritten module, with facts about the original.
type Module struct {
	Code []byte
	// Outline is Code with functions that do nothing but trap, and without Data. It is much quicker to decode.
	Outline []byte
	Data    []Segment
	Imports []Import
	Exports []Export
	// Globals are the names under which the mutable numeric globals are exported.
	Globals []string
	// HasMemory is whether it defines a memory.
	HasMemory bool
	// MemoryBytes is the initial size of the memory, and TableBytes the most that tables can take.
	MemoryBytes, TableBytes int64
}

// Version stands for the source of this package, so that a cache can tell what another version made.
const Version = "fbed0dfb98b3e7bf"

// Rewrite checks and instruments a module.
func Rewrite(module []byte) (*Module, error) {
	return read(module, true)
}

// Check refuses the modules that [Rewrite] refuses, and returns only the facts about the others. It is quicker.
func Check(module []byte) (*Module, error) {
	return read(module, false)
}

func read(module []byte, write bool) (result *Module, err error) {
	if err := checkHeader(module); err != nil {
		return nil, err
	}
	defer func() {
		switch p := recover().(type) {
		case nil:
		case refusal:
			err = p.error
		default:
			panic(p)
		}
	}()
	w := &rewriter{start: -1, declared: map[uint32]bool{}, references: map[uint32]uint32{}, blockTypes: map[uint32]uint32{}}
	w.fromGo = write && madeByGo(reader{module, len(header)})
	w.readSections(&reader{module, len(header)})
	if write {
		w.addOwn()
		w.Code = w.encode(len(module) + len(module)/8)
		w.Outline = w.outline(len(module))
	}
	out := w.Module
	return &out, nil
}

const header = "\x00asm\x01\x00\x00\x00"

func checkHeader(module []byte) error {
	switch {
	case len(module) > maxSize:
		return fmt.Errorf("%w: %d bytes, and the limit is %d MiB", ErrTooLarge, len(module), maxSize>>20)
	case !bytes.HasPrefix(module, []byte(header[:4])):
		return ErrNotWasm
	case len(module) < len(header):
		return ErrTruncated
	case module[6] == 1:
		return ErrComponent
	case string(module[:len(header)]) != header:
		return fmt.Errorf("%w: binary version %x", ErrUnsupported, module[4:8])
	}
	return nil
}

// A rewriter holds what is known of the original module, and the sections of the result. Additions go at the end of
// their index space, so existing indexes stay valid. The exception is the imported Tick, which shifts the module's own
// functions by one.
type rewriter struct {
	Module
	types       []Signature
	functions   []uint32 // the type of each function, imports first
	globalTypes []byte
	start       int64
	locals      int64
	fromGo      bool
	declared    map[uint32]bool   // functions that ref.func may name
	references  map[uint32]uint32 // function → added global that holds a reference to it
	blockTypes  map[uint32]uint32 // function type → added type with only its results
	sections    [sectionDataCount + 1]list
	dataCount   []byte
	names       list
	referenced  []uint32 // the keys of references, in order
}

func (w *rewriter) tickFunction() uint32 { return uint32(len(w.Imports)) }
func (w *rewriter) fuelGlobal() uint32   { return uint32(len(w.globalTypes)) }
func (w *rewriter) dirtyGlobal() uint32  { return w.fuelGlobal() + 1 }

// moved returns the new index of a function.
func (w *rewriter) moved(function uint32) uint32 {
	if function < w.tickFunction() {
		return function
	}
	return function + 1
}

func (w *rewriter) export(name string, kind byte, index uint32) {
	w.sections[sectionExport].add(appendU32(append(appendSized(nil, name), kind), index)...)
}

// addOwn adds halter's own import, globals and export.
func (w *rewriter) addOwn() {
	tickType := w.sections[sectionType].add(typeFunction, 0, 1, typeI32)
	voidType := w.sections[sectionType].add(typeFunction, 0, 0)
	tick := appendSized(appendSized(nil, TickModule), Tick)
	w.sections[sectionImport].add(appendU32(append(tick, kindFunction), tickType)...)

	globals := &w.sections[sectionGlobal]
	globals.add(typeI32, 1, opI32Const, 0, opEnd) // fuel
	w.export(Dirty, kindGlobal, globals.add(typeI32, 1, opI32Const, 0, opEnd))
	for _, function := range w.referenced {
		globals.add(append(appendU32([]byte{typeFuncref, 0, opRefFunc}, w.moved(function)), opEnd)...)
	}

	var start []byte
	if w.start >= 0 {
		start = appendU32([]byte{opCall}, w.moved(uint32(w.start)))
	}
	index := w.tickFunction() + 1 + w.sections[sectionFunction].add(appendU32(nil, voidType)...)
	w.sections[sectionCode].add(appendSized(nil, append(append([]byte{0}, start...), opEnd))...)
	w.export(Start, kindFunction, index)
}

func (w *rewriter) encode(capacity int) []byte {
	out := append(make([]byte, 0, capacity), header...)
	for _, id := range sectionOrder {
		if id == sectionDataCount && w.dataCount != nil {
			out = appendSized(append(out, id), w.dataCount)
		} else {
			out = w.sections[id].appendSection(out, id)
		}
	}
	if w.names.n > 0 {
		out = appendSized(append(out, sectionCustom), w.names.appendSection(appendSized(nil, "name"), functionNames))
	}
	return out
}
