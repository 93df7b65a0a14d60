package rewrite

// body rewrites functions, one at a time, and keeps its buffers between them.
type body struct {
	*rewriter
	bodyState
	r      reader
	code   []byte // the instructions of the result so far
	item   []byte
	frames []frame // the open blocks; the first is the function itself
	dispatcher
}

type bodyState struct {
	localCount int
	copied     int    // how much of the input is in code
	surcharge  int    // fuel for calls and short copies so far, on top of a unit for each byte
	skipped    int    // how much of the weight so far is not on the longest path to here
	calls      bool   // the function calls another
	metered    bool   // the function has a loop or a copy of unknown length
	prologue   bool   // nothing so far could branch or take time
	entryLoop  charge // if the prologue leads straight into a loop, that loop's charge
	wrapped    bool   // the function is inside an added block, at whose end it is charged
	scratch    bool   // the added local is used
	last       [2]instruction
}

type instruction struct {
	op      byte
	operand int64
}

type frame struct {
	charge charge // of a loop
	// These are distances: at the block's start, of the longest branch to its end, and the longest of all inside it.
	from, arrival, farthest int
}

// read returns the rewritten form of the next function. It is valid until the next call.
func (b *body) read(section *reader) []byte {
	function := len(b.Imports) + int(b.sections[sectionCode].n)
	if function >= len(b.functions) {
		section.invalid("there is code for a function that is not declared")
	}
	b.r = section.sub(section.u32())
	r := &b.r
	if r.left() > maxFunctionSize {
		refuse(ErrTooLarge, "a function has %d bytes, and the limit is %d MiB", r.left(), maxFunctionSize>>20)
	}
	typ := b.functions[function]
	if b.fromGo && isGoFunction(b.types[typ]) {
		if rebuilt := b.rebuildGo(*r); rebuilt != nil {
			b.r = reader{data: rebuilt}
		}
	}
	b.bodyState = bodyState{localCount: len(b.types[typ].Params), prologue: true}
	groups := r.count("groups of locals", maxLocals)
	localsFrom := r.at
	for range groups {
		n := int64(r.u32())
		r.valueType()
		if b.locals += n; int64(b.localCount)+n > maxLocals || b.locals > maxModuleLocals {
			refuse(ErrTooLarge, "too many locals; the limit is %d in a function and %d in all", maxLocals, maxModuleLocals)
		}
		b.localCount += int(n)
	}
	locals := r.data[localsFrom:r.at]

	b.copied, b.wrapped = r.at, r.left() > longFunction
	b.code, b.frames = b.code[:0], append(b.frames[:0], frame{})
	b.resetDispatcher()
	if b.wrapped {
		b.code = b.appendResultType(append(b.code, opBlock), typ)
	}
	from := b.weight()
	for len(b.frames) > 0 {
		b.instruction()
	}
	if r.left() > 0 {
		r.invalid("a function goes on after its end")
	}
	b.flush(r.at)
	entry := b.chargeFunction(b.weight() - from + b.localCount)

	var head []byte
	if b.scratch {
		head = append(append(appendU32(head, uint32(groups+1)), locals...), 1, typeI32)
	} else {
		head = append(appendU32(head, uint32(groups)), locals...)
	}
	head = append(head, entry...)
	b.item = append(append(appendU32(b.item[:0], uint32(len(head)+len(b.code))), head...), b.code...)
	return b.item
}

// flush copies the input unchanged up to a position. Most instructions are copied this way, many at a time.
func (b *body) flush(to int) {
	b.code = append(b.code, b.r.data[b.copied:to]...)
	b.copied = to
}

// replace puts an instruction with one operand in place of the one just read, which began at from.
func (b *body) replace(from int, op byte, operand uint32) {
	b.flush(from)
	b.code = appendU32(append(b.code, op), operand)
	b.copied = b.r.at
}

func (b *body) instruction() {
	r := &b.r
	from := r.at
	now := instruction{op: r.byte()}
	prologue, head := false, 0
	switch now.op {
	case opLocalGet, opLocalSet, opLocalTee:
		now.operand = int64(r.index("local", b.localCount))
		prologue = b.prologue
		if now.op == opLocalGet && b.last[0].op != opLocalGet {
			head = b.head
		}
	case opGlobalGet:
		r.index("global", len(b.globalTypes))
		prologue = b.prologue
	case opGlobalSet:
		if !isNumber(b.globalTypes[r.index("global", len(b.globalTypes))]) {
			b.markDirty(from)
		}
	case opI32Const:
		now.operand = r.signed(32)
	case opBlock:
		if r.blockType(len(b.types)) && b.last[0].op != opLocalGet {
			head = b.head
		}
		b.frames = append(b.frames, frame{})
		prologue = b.prologue
	case opLoop:
		void := r.blockType(len(b.types))
		if void {
			head = len(b.frames)
		}
		b.openLoop(void)
	case opIf:
		r.blockType(len(b.types))
		b.frames = append(b.frames, frame{from: b.distance(), arrival: b.distance()})
	case opElse:
		b.branch(0)
		b.continueAt(b.frames[len(b.frames)-1].from)
	case opEnd:
		b.closeBlock()
	case opBr:
		label := r.index("label", len(b.frames))
		if shorter, ok := b.shortcut(label); ok {
			label = shorter
			b.replace(from, opBr, label)
		}
		b.branch(label)
		b.continueAt(0)
	case opBrIf:
		b.branch(r.index("label", len(b.frames)))
	case opBrTable:
		b.branchTable()
		b.continueAt(0)
	case opReturn:
		if b.wrapped {
			b.replace(from, opBr, uint32(len(b.frames)-1))
		}
		b.continueAt(0)
	case opCall:
		b.replace(from, opCall, b.moved(r.index("function", len(b.functions))))
		b.noteCall()
	case opCallIndirect:
		r.index("type", len(b.types))
		r.u32()
		b.noteCall()
	case opRefFunc:
		b.replace(from, opGlobalGet, b.referenceGlobal())
	case opTableSet:
		r.u32()
		b.markDirty(from)
	case opBulk:
		b.bulk(from)
	default:
		r.skipImmediates(now.op)
	}
	b.prologue, b.head = prologue, head
	b.last[1], b.last[0] = b.last[0], now
}

func (b *body) bulk(from int) {
	r := &b.r
	op := r.subopcode()
	switch op {
	case opMemoryInit:
		r.u32()
		r.memoryIndex()
	case opMemoryCopy:
		r.memoryIndex()
		r.memoryIndex()
	case opMemoryFill:
		r.memoryIndex()
	case opTableInit, opTableCopy:
		r.u32()
		r.u32()
	case opDataDrop, opElemDrop, opTableGrow, opTableSize, opTableFill:
		r.u32()
	default:
		if op > opTableFill {
			r.invalid("unknown bulk instruction %d", op)
		}
	}
	switch op {
	case opMemoryInit, opMemoryCopy, opMemoryFill:
		b.chargeLength(from)
	case opTableInit, opTableCopy, opTableGrow, opTableFill:
		b.chargeLength(from)
		b.markDirty(from)
	case opDataDrop, opElemDrop:
		b.markDirty(from)
	}
}

func (b *body) markDirty(before int) {
	b.flush(before)
	b.code = appendU32(append(b.code, opI32Const, 1, opGlobalSet), b.dirtyGlobal())
}

// referenceGlobal reads the operand of ref.func and returns a global that holds that reference.
// wazero allocates at every ref.func and never frees, so a loop of them would escape the memory limit.
func (b *body) referenceGlobal() uint32 {
	function := b.r.u32()
	if !b.declared[function] {
		b.r.invalid("function %d is not declared for references", function)
	}
	global, ok := b.references[function]
	if !ok {
		global = b.dirtyGlobal() + 1 + uint32(len(b.referenced))
		b.references[function] = global
		b.referenced = append(b.referenced, function)
	}
	return global
}

// appendResultType appends the type of a block that yields the results of a function type.
func (b *body) appendResultType(out []byte, function uint32) []byte {
	results := b.types[function].Results
	switch len(results) {
	case 0:
		return append(out, typeVoid)
	case 1:
		return append(out, results[0])
	}
	typ, ok := b.blockTypes[function]
	if !ok {
		typ = b.sections[sectionType].add(appendSized([]byte{typeFunction, 0}, results)...)
		b.blockTypes[function] = typ
	}
	return appendSigned(out, int64(typ))
}
