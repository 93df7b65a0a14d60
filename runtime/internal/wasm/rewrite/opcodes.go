package rewrite

import "slices"

const (
	typeVoid      = 0x40
	typeFunction  = 0x60
	typeExternref = 0x6f
	typeFuncref   = 0x70
	typeV128      = 0x7b
	typeI64       = 0x7e
	typeI32       = 0x7f
)

func isNumber(typ byte) bool { return typ > typeV128 }

const (
	opUnreachable  = 0x00
	opNop          = 0x01
	opBlock        = 0x02
	opLoop         = 0x03
	opIf           = 0x04
	opElse         = 0x05
	opEnd          = 0x0b
	opBr           = 0x0c
	opBrIf         = 0x0d
	opBrTable      = 0x0e
	opReturn       = 0x0f
	opCall         = 0x10
	opCallIndirect = 0x11
	opDrop         = 0x1a
	opSelect       = 0x1b
	opSelectTyped  = 0x1c
	opLocalGet     = 0x20
	opLocalSet     = 0x21
	opLocalTee     = 0x22
	opGlobalGet    = 0x23
	opGlobalSet    = 0x24
	opTableGet     = 0x25
	opTableSet     = 0x26
	opFirstAccess  = 0x28
	opI32Load8U    = 0x2d
	opFirstStore   = 0x36
	opI64Store     = 0x37
	opLastAccess   = 0x3e
	opMemorySize   = 0x3f
	opMemoryGrow   = 0x40
	opI32Const     = 0x41
	opI64Const     = 0x42
	opF32Const     = 0x43
	opF64Const     = 0x44
	opFirstNumeric = 0x45
	opI32Eqz       = 0x45
	opI32LtU       = 0x49
	opI32GeS       = 0x4e
	opI64Eqz       = 0x50
	opI64Ne        = 0x52
	opI32Add       = 0x6a
	opI32Sub       = 0x6b
	opI32ShrU      = 0x76
	opI64Add       = 0x7c
	opI32Wrap      = 0xa7
	opI64ExtendU   = 0xad
	opLastNumeric  = 0xc4
	opRefNull      = 0xd0
	opRefIsNull    = 0xd1
	opRefFunc      = 0xd2
	opBulk         = 0xfc
	opVector       = 0xfd
)

// These follow opBulk. The numbers below opMemoryInit are the saturating conversions.
const (
	opMemoryInit = 8 + iota
	opDataDrop
	opMemoryCopy
	opMemoryFill
	opTableInit
	opElemDrop
	opTableCopy
	opTableGrow
	opTableSize
	opTableFill
)

// These follow opVector.
const (
	opV128Load  = 0
	opV128Store = 11
	opV128Const = 12
)

func isAccess(op byte) bool { return op >= opFirstAccess && op <= opLastAccess }

var unassignedVectorOps = []uint32{
	154, 162, 165, 166, 175, 176, 178, 179, 180, 187, 194, 197, 198, 207, 208, 210, 211, 212, 226, 238,
}

// skipImmediates passes over the operands of an instruction that is copied unchanged.
func (r *reader) skipImmediates(op byte) {
	switch {
	case op >= opFirstNumeric && op <= opLastNumeric:
		return
	case isAccess(op):
		r.memoryAccess()
		return
	}
	switch op {
	case opUnreachable, opNop, opDrop, opSelect, opRefIsNull:
	case opI32Const:
		r.signed(32)
	case opI64Const:
		r.signed(64)
	case opF32Const:
		r.bytes(4)
	case opF64Const:
		r.bytes(8)
	case opTableGet:
		r.u32()
	case opMemorySize, opMemoryGrow:
		r.memoryIndex()
	case opSelectTyped:
		if r.byte() != 1 {
			r.invalid("select must have one type")
		}
		r.valueType()
	case opRefNull:
		r.referenceType()
	case opVector:
		r.skipVector()
	case 0x06, 0x07, 0x08, 0x09, 0x0a, 0x18, 0x19, 0x1f:
		unsupported("exception handling")
	case 0x12, 0x13:
		unsupported("tail calls")
	case 0x14, 0x15, 0xd3, 0xd4, 0xd5, 0xd6, 0xfb:
		unsupported("garbage collection and typed references")
	case 0xfe:
		unsupported("threads (atomic instructions)")
	default:
		r.invalid("unknown instruction %#x", op)
	}
}

func (r *reader) skipVector() {
	switch op := r.subopcode(); {
	case op < opV128Const, op == 92, op == 93: // loads and stores
		r.memoryAccess()
	case op <= 13: // const and shuffle
		r.bytes(16)
	case op >= 21 && op <= 34: // extract and replace a lane
		r.byte()
	case op >= 84 && op <= 91: // load and store a lane
		r.memoryAccess()
		r.byte()
	case op >= 0x100 && op <= 0x113:
		unsupported("relaxed SIMD")
	case op > 0xff, slices.Contains(unassignedVectorOps, op):
		r.invalid("unknown vector instruction %d", op)
	}
}

// subopcode reads the number that follows opBulk or opVector. It refuses a padded number: wazero reads only the first
// byte of some numbers, and so would see different instructions than this parser does.
func (r *reader) subopcode() uint32 {
	from := r.at
	op := r.u32()
	if r.at-from > 1 && r.data[r.at-1] == 0 {
		r.invalid("an instruction's number is padded")
	}
	return op
}

func (r *reader) memoryAccess() {
	if alignment := r.u32(); alignment >= 64 {
		unsupported("multiple memories")
	}
	r.u32()
}

func (r *reader) memoryIndex() {
	if r.byte() != 0 {
		unsupported("multiple memories")
	}
}

func (r *reader) referenceType() byte {
	t := r.valueType()
	if t != typeFuncref && t != typeExternref {
		r.invalid("%#x is not a reference type", t)
	}
	return t
}

// blockType reads the type of a block, and reports whether it has no parameters or results.
func (r *reader) blockType(types int) (void bool) {
	first := r.byte()
	if first == typeVoid {
		return true
	}
	r.at--
	if first > typeVoid && first < 0x80 {
		r.valueType()
	} else if i := r.signed(33); i < 0 || i >= int64(types) {
		r.invalid("type %d does not exist", i)
	}
	return false
}
