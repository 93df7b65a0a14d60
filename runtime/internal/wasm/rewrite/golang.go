package rewrite

import (
	"bytes"
	"go/version"
	"slices"
)

// Go's compiler turns each function into one loop around a table of jump targets, so that a goroutine can resume after
// any call. wazero makes slow code of that. The files golang*.go rebuild such a function with real loops and fewer bounds
// checks, before fuel is added to it. The result is checked like any other code, so a fault here cannot let a guest out.
//
// They rely on two habits of Go's runtime, and the new code traps if one is broken. A function resumes only after a call
// or at its call of deferreturn. The calls for a nil pointer and for a full stack never return in the usual way.
const oldestGo, newestGo = "go1.24", "go1.26" // the releases that are known to have those habits

// Go's registers.
const (
	localPC  = 0 // the function's parameter, which says where to start
	localSP  = 1
	globalSP = 0
)

// These instructions exist only while a function is being rebuilt.
const (
	opJump     = 0xe0 + iota // goes to the piece arg
	opUnwindIf               // returns 1 if the call before it did, which is how goroutines switch
	opFrame                  // pushes SP plus arg
	opPointer                // pushes the low half of the local arg, or of the global -1-arg
)

// An op is a decoded instruction. arg is its index, constant or offset, and raw holds operands of any other kind.
type op struct {
	code byte
	arg  int64
	raw  string
}

// A piece is a part of a function that is entered only at its start.
type piece struct {
	code []op
	// The function starts here when PC is one of count values from first, if the piece is resumable.
	first, count int64
	resumable    bool
}

// A goFunction is a function that is being rebuilt.
type goFunction struct {
	pieces      []piece
	room        int   // how many more instructions the pieces may get
	locals      int64 // how many it had, with its parameter
	addedTypes  []byte
	added       map[int64]int64 // the added locals, by their purpose
	staticBytes int64           // the part of memory that always exists
	// These are the last bytes that the function touches from the shared value of its frame, and at a constant address.
	frameEnd, staticEnd int64
}

// The purposes of added locals. A register's own number stands for the copy of its low half.
const (
	forReturnAddress = maxLocals + iota
	forCondition
	forSource
	forDestination
	forZero  // an i32 that is never set
	forZeros // a vector that is never set
)

// local returns the added local for a purpose.
func (f *goFunction) local(purpose int64, typ byte) int64 {
	if _, ok := f.added[purpose]; !ok {
		f.added[purpose], f.addedTypes = f.locals+int64(len(f.addedTypes)), append(f.addedTypes, typ)
	}
	return f.added[purpose]
}

// madeByGo reports whether a module is as a known release of Go's linker wrote it. That linker pads the size of each
// section to five bytes, which a tool that changes the code, such as wasm-opt, does not.
func madeByGo(r reader) bool {
	for r.left() > 6 {
		id, from := r.byte(), r.at
		size := r.u32()
		if r.at-from != 5 || int64(size) > int64(r.left()) {
			return false
		}
		if s := r.sub(size); id == sectionCustom && s.name() == "producers" {
			_, release, _ := bytes.Cut(s.data[s.at:], []byte("\x0eGo cmd/compile"))
			language := version.Lang(string(release[min(1, len(release)):]))
			return version.Compare(language, oldestGo) >= 0 && version.Compare(language, newestGo) <= 0
		}
	}
	return false
}

func isGoFunction(s Signature) bool {
	return slices.Equal(s.Params, []byte{typeI32}) && slices.Equal(s.Results, []byte{typeI32})
}

// rebuildGo returns a faster form of a function, or nil if it does not have the shape that Go gives it.
func (w *rewriter) rebuildGo(r reader) []byte {
	// These are well above what Go makes, and bound the work for a module that only claims to be Go's.
	const mostLocals, mostGlobals, longest, mostGrowth = 100, 16, 1 << 20, 3
	size := r.left()
	if size > longest || len(w.globalTypes) > mostGlobals {
		return nil
	}
	f := &goFunction{room: size, locals: 1, added: map[int64]int64{}, staticBytes: w.MemoryBytes}
	groups := r.count("groups of locals", maxLocals)
	from := r.at
	for range groups {
		f.locals += int64(r.u32())
		r.valueType()
	}
	declared := r.data[from:r.at]
	if f.locals > mostLocals || !f.read(&r, len(w.globalTypes)) {
		return nil
	}
	f.connect()
	f.shareChecks()
	code := f.structured()
	if code == nil || len(code) > mostGrowth*size {
		return nil
	}
	out := append(appendU32(nil, uint32(groups+len(f.addedTypes))), declared...)
	for _, typ := range f.addedTypes {
		out = append(out, 1, typ)
	}
	return append(out, code...)
}

// read splits a function into its pieces, and reports whether it has this shape:
//
//	global.get SP  local.set SP  block?  loop?  block … block  local.get PC  br_table  end  PIECE  end  PIECE …
func (f *goFunction) read(r *reader, globals int) bool {
	if !r.skip(opGlobalGet, globalSP, opLocalSet, localSP) {
		return false
	}
	unwinds := r.skip(opBlock, typeVoid, opLoop, typeVoid)
	loops, blocks := unwinds || r.skip(opLoop, typeVoid), 0
	for r.skip(opBlock, typeVoid) {
		blocks++
	}
	if !r.skip(opLocalGet, localPC, opBrTable) {
		return false
	}
	table := make([]int64, r.count("branch targets", maxItems)+1)
	for pc := range table {
		table[pc] = int64(r.u32())
		if table[pc] == int64(len(f.pieces)) {
			f.pieces = append(f.pieces, piece{first: int64(pc)})
		} else if table[pc] != int64(len(f.pieces)-1) {
			return false
		}
		f.pieces[table[pc]].count++
	}
	if !loops && blocks == len(f.pieces)+1 {
		unwinds, blocks = true, blocks-1
	}
	if blocks != len(f.pieces) || !r.skip(opEnd) {
		return false
	}
	for i := range f.pieces {
		loop, unwind := int64(-1), int64(len(f.pieces)-1-i)
		if loops {
			loop, unwind = unwind, unwind+1
		}
		if !unwinds {
			unwind = -1
		}
		if !f.readPiece(r, i, table, loop, unwind, globals) {
			return false
		}
	}
	return (!loops || r.skip(opUnreachable) && (!unwinds || r.skip(opEnd))) && (!unwinds || r.skip(opI32Const, 1)) &&
		(!loops && !unwinds || r.skip(opEnd)) && r.left() == 0
}

// readPiece reads up to the end that closes a piece. loop and unwind are the labels that lead out of it.
func (f *goFunction) readPiece(r *reader, i int, table []int64, loop, unwind int64, globals int) bool {
	var code []op
	for depth := int64(0); ; {
		o := op{code: r.byte()}
		switch from := r.at; {
		case o.code == opLocalGet, o.code == opLocalSet, o.code == opLocalTee:
			o.arg = int64(r.index("local", int(f.locals)))
		case o.code == opGlobalGet, o.code == opGlobalSet:
			o.arg = int64(r.index("global", globals))
		case o.code == opCall:
			o.arg = int64(r.u32())
		case o.code == opI32Const, o.code == opI64Const:
			o.arg = r.signed(32 * int(1+o.code-opI32Const))
		case isAccess(o.code):
			r.u32() // The alignment is only a hint.
			o.arg = int64(r.u32())
		case o.code == opBlock, o.code == opLoop, o.code == opIf:
			if depth++; !r.skip(typeVoid) {
				return false
			}
		case o.code == opEnd && depth == 0:
			f.pieces[i].code, f.room = code, f.room-len(code)
			return true
		case o.code == opEnd:
			depth--
		case o.code == opBr, o.code == opBrIf:
			switch o.arg = int64(r.u32()); {
			case o.arg < depth:
			case o.code == opBrIf && o.arg-depth == unwind:
				o = op{code: opUnwindIf}
			case o.code == opBr && o.arg-depth == loop && endsWith(code, op{opI32Const, anyArg, ""}, op{opLocalSet, localPC, ""}):
				pc := min(uint32(code[len(code)-2].arg), uint32(len(table)-1))
				code, o = code[:len(code)-2], op{code: opJump, arg: table[pc]}
			default:
				return false
			}
		case o.code == opCallIndirect:
			r.u32()
			r.u32()
			o.raw = string(r.data[from:r.at])
		case o.code == opBulk:
			if !r.skip(opMemoryCopy, 0, 0) && !r.skip(opMemoryFill, 0) && r.subopcode() >= opMemoryInit {
				return false
			}
			o.raw = string(r.data[from:r.at])
		case o.code == opElse, o.code == opReturn:
		case o.code == opBrTable, o.code == opTableSet, o.code == opRefFunc:
			return false
		default:
			r.skipImmediates(o.code)
			o.raw = string(r.data[from:r.at])
		}
		if code = f.simplify(append(code, o)); len(code) > f.room {
			return false
		}
	}
}

// anyArg matches every arg in a pattern.
const anyArg = -1 << 63

func startsWith(code []op, pattern ...op) bool {
	return len(code) >= len(pattern) && slices.EqualFunc(code[:len(pattern)], pattern, func(o, want op) bool {
		return o.code == want.code && (want.arg == anyArg || o.arg == want.arg) && o.raw == want.raw
	})
}

func endsWith(code []op, pattern ...op) bool {
	return startsWith(code[max(0, len(code)-len(pattern)):], pattern...)
}

// appendOp encodes a real instruction.
func appendOp(out []byte, o op) []byte {
	switch out = append(out, o.code); {
	case o.code == opI32Const, o.code == opI64Const:
		return appendSigned(out, o.arg)
	case isAccess(o.code):
		return appendU32(append(out, 0), uint32(o.arg))
	case o.code == opBlock, o.code == opLoop, o.code == opIf:
		return append(out, typeVoid)
	case o.code >= opLocalGet && o.code <= opGlobalSet, o.code == opCall, o.code == opBr, o.code == opBrIf:
		return appendU32(out, uint32(o.arg))
	}
	return append(out, o.raw...)
}
