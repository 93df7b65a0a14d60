package rewrite

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"strings"
)

const (
	sectionCustom = iota
	sectionType
	sectionImport
	sectionFunction
	sectionTable
	sectionMemory
	sectionGlobal
	sectionExport
	sectionStart
	sectionElement
	sectionCode
	sectionData
	sectionDataCount
	sectionTag
)

var sectionOrder = []byte{
	sectionType, sectionImport, sectionFunction, sectionTable, sectionMemory, sectionGlobal,
	sectionExport, sectionStart, sectionElement, sectionDataCount, sectionCode, sectionData,
}

const (
	kindFunction = 0
	kindGlobal   = 3
	kindTag      = 4
)

// Limits on a module's parts. They bound what wazero allocates before any guest code runs.
const (
	maxItems          = 1_000_000 // types, functions, segments
	maxNamed          = 100_000   // imports, exports, globals
	maxValues         = 1000      // parameters or results of a function
	maxMutableGlobals = 1000
	maxTables         = 16
	maxTableEntries   = 1 << 20
	maxTableGrowth    = 1 << 14
	maxLocals         = 50_000
	maxModuleLocals   = 16 << 20
	maxFunctionSize   = 8 << 20
)

func (w *rewriter) readSections(r *reader) {
	var names reader
	next := 0
	for r.left() > 0 {
		id := r.byte()
		if _, n := binary.Uvarint(r.data[r.at:]); n == 0 {
			refuse(ErrTruncated, "it ends in the header of a section")
		}
		size := r.u32()
		if missing := int64(size) - int64(r.left()); missing > 0 {
			refuse(ErrTruncated, "a section lacks its last %d bytes", missing)
		}
		s := r.sub(size)
		switch id {
		case sectionCustom:
			if s.name() == "name" {
				names = s
			}
			continue
		case sectionTag:
			unsupported("exception handling")
		}
		skipped := bytes.IndexByte(sectionOrder[next:], id)
		if skipped < 0 {
			s.invalid("section %d is unknown or out of order", id)
		}
		next += skipped + 1
		w.readSection(id, &s)
		if s.left() > 0 {
			s.invalid("section %d is longer than its content", id)
		}
	}
	if w.sections[sectionCode].n != w.sections[sectionFunction].n {
		refuse(ErrTruncated, "its functions have no code")
	}
	w.readNames(&names)
}

func (w *rewriter) readSection(id byte, r *reader) {
	// each reads a list. Its items are copied as they are, unless read returns a replacement.
	each := func(what string, limit int, read func(*reader) []byte) {
		for range r.count(what, limit) {
			from := r.at
			item := read(r)
			if item == nil {
				item = r.data[from:r.at]
			}
			w.sections[id].add(item...)
		}
	}
	switch id {
	case sectionType:
		each("types", maxItems, w.readType)
	case sectionImport:
		each("imports", maxNamed, w.readImport)
	case sectionFunction:
		each("functions", maxItems, w.readFunction)
	case sectionTable:
		each("tables", maxTables, w.readTable)
	case sectionMemory:
		each("memories", maxItems, w.readMemory)
	case sectionGlobal:
		each("globals", maxNamed, w.readGlobal)
	case sectionExport:
		each("exports", maxNamed, w.readExport)
	case sectionStart:
		w.start = int64(r.index("function", len(w.functions)))
	case sectionElement:
		each("element segments", maxItems, w.readElements)
	case sectionDataCount:
		w.dataCount = appendU32(nil, r.u32())
	case sectionCode:
		w.sections[id].items = make([]byte, 0, r.left()+r.left()/8)
		each("functions", maxItems, (&body{rewriter: w}).read)
	case sectionData:
		w.sections[id].items = make([]byte, 0, r.left())
		each("data segments", maxItems, w.readData)
	}
}

func (w *rewriter) readType(r *reader) []byte {
	if form := r.byte(); form >= 0x4e && form < typeFunction {
		unsupported("garbage collection and typed references")
	} else if form != typeFunction {
		r.invalid("unknown kind of type %#x", form)
	}
	values := func(what string) []byte {
		types := make([]byte, r.count(what, maxValues))
		for i := range types {
			types[i] = r.valueType()
		}
		return types
	}
	w.types = append(w.types, Signature{values("parameters"), values("results")})
	return nil
}

func (w *rewriter) readImport(r *reader) []byte {
	module, name := r.name(), r.name()
	if module == TickModule {
		r.invalid("the import module %q is reserved", module)
	}
	switch kind := r.byte(); {
	case kind == kindTag:
		unsupported("exception handling")
	case kind > kindTag:
		r.invalid("unknown kind of import %#x", kind)
	case kind != kindFunction:
		unsupported(fmt.Sprintf("an imported memory, table or global (%.100q)", module+"."+name))
	}
	w.readFunction(r)
	typ := w.functions[len(w.functions)-1]
	w.Imports = append(w.Imports, Import{module, name, w.types[typ]})
	return nil
}

func (w *rewriter) readFunction(r *reader) []byte {
	w.functions = append(w.functions, r.index("type", len(w.types)))
	return nil
}

// limits reads the size of a table or memory.
func (r *reader) limits() (least, most uint32) {
	switch flags := r.byte(); {
	case flags == 0:
		return r.u32(), 1<<32 - 1
	case flags == 1:
		return r.u32(), r.u32()
	case flags < 4:
		unsupported("threads (shared memory)")
	case flags < 8:
		unsupported("64-bit memory")
	}
	r.invalid("unknown kind of limits")
	return 0, 0
}

func (w *rewriter) readTable(r *reader) []byte {
	typ := r.referenceType()
	least, most := r.limits()
	if w.TableBytes/8+int64(least) > maxTableEntries {
		refuse(ErrTooLarge, "its tables have more than %d entries", maxTableEntries)
	}
	most = min(most, least+maxTableGrowth)
	w.TableBytes += 8 * int64(most)
	return appendU32(appendU32([]byte{typ, 1}, least), most)
}

func (w *rewriter) readMemory(r *reader) []byte {
	if w.sections[sectionMemory].n > 0 {
		unsupported("multiple memories")
	}
	pages, _ := r.limits()
	w.HasMemory, w.MemoryBytes = true, int64(pages)<<16
	return nil
}

func (w *rewriter) readGlobal(r *reader) []byte {
	typ, mutable := r.valueType(), r.byte()
	if mutable == 1 && isNumber(typ) {
		if len(w.Globals) == maxMutableGlobals {
			refuse(ErrTooLarge, "more than %d mutable globals", maxMutableGlobals)
		}
		name := fmt.Sprintf("%sglobal%d", exportPrefix, len(w.Globals))
		w.Globals = append(w.Globals, name)
		w.export(name, kindGlobal, uint32(len(w.globalTypes)))
	}
	w.globalTypes = append(w.globalTypes, typ)
	return w.appendConstant([]byte{typ, mutable}, r)
}

func (w *rewriter) readExport(r *reader) []byte {
	name := r.name()
	if strings.HasPrefix(name, exportPrefix) {
		r.invalid("the export name %.100q is reserved", name)
	}
	switch r.byte() {
	case kindFunction:
		function := r.index("function", len(w.functions))
		if function < w.tickFunction() {
			// Calling this export would run a host function directly, with no guest whose limits could apply.
			unsupported(fmt.Sprintf("an import that is exported again (%.100q)", name))
		}
		w.declared[function] = true
		w.Exports = append(w.Exports, Export{name, w.types[w.functions[function]]})
		return appendU32(append(appendSized(nil, name), kindFunction), w.moved(function))
	case kindGlobal:
		r.index("global", len(w.globalTypes))
	default:
		r.u32()
	}
	return nil
}
