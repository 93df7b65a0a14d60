package rewrite

import "slices"

// pushReturnAddress is what precedes each call, once simplify has seen it.
var pushReturnAddress = []op{
	{opFrame, -8, ""}, {opI64Const, anyArg, ""}, {opI64Store, 0, ""}, {opFrame, -8, ""}, {opLocalTee, localSP, ""}, {opGlobalSet, globalSP, ""},
}

// simplify replaces the last instructions of code, if they are one of Go's idioms, with some that wazero compiles better.
func (f *goFunction) simplify(code []op) []op {
	n := len(code)
	is := func(pattern ...op) bool { return endsWith(code, pattern...) }
	switch last := code[n-1]; last.code {
	case opNop:
		return code[:n-1]
	case opLocalGet:
		if last.arg == localSP {
			code[n-1] = op{code: opFrame}
		}
	case opI32Sub:
		if is(op{code: opFrame}, op{opI32Const, 8, ""}, last) {
			return append(code[:n-3], op{opFrame, -8, ""})
		}
	case opI64Store:
		// Storing the return address before SP changes lets it share the bounds check of the frame.
		if p := pushReturnAddress; is(p[3], p[4], p[5], op{code: opFrame}, p[1], p[2]) {
			return append(code[:n-6], p[0], code[n-2], p[2], p[3], p[4], p[5])
		}
	case opI64Eqz:
		if is(op{code: opI64ExtendU}, last) {
			return append(code[:n-2], op{code: opI32Eqz})
		}
		if is(op{code: opI64ExtendU}, op{opLocalSet, anyArg, ""}, op{opLocalGet, anyArg, ""}, last) && code[n-3].arg == code[n-2].arg {
			condition := f.local(forCondition, typeI32)
			return append(code[:n-4], op{opLocalTee, condition, ""}, op{code: opI64ExtendU}, code[n-3], op{opLocalGet, condition, ""}, op{code: opI32Eqz})
		}
	case opI32Wrap:
		return simplifyAddress(code)
	case opEnd:
		if is(op{code: opIf}, op{opJump, anyArg, ""}, last) {
			jump := code[n-2]
			return append(unless(code[:n-3]), jump, last)
		}
	case opBulk:
		const vector, longest = 16, 288
		if n >= 2 && code[n-2].code == opI32Const && code[n-2].arg >= vector && code[n-2].arg <= longest {
			return f.unroll(code)
		}
	}
	return code
}

// unless takes code that ends in a condition, and opens an if whose second arm runs when the condition holds. wazero puts the
// empty first arm next in the native code, as Go meant it. It also joins a comparison with the branch, unless an eqz is between them.
func unless(code []op) []op {
	negate := true
	for ; endsWith(code, op{code: opI32Eqz}); code = code[:len(code)-1] {
		negate = !negate
	}
	// The comparisons of each integer type follow its eqz in this order: eq, ne, and lt, gt, le and ge, each signed and unsigned.
	opposites := [...]byte{1: 2, 1, 9, 10, 7, 8, 5, 6, 3, 4}
	switch n := len(code) - 1; {
	case !negate:
	case n >= 0 && code[n].code > opI32Eqz && code[n].code < opI64Eqz:
		code[n].code = opI32Eqz + opposites[code[n].code-opI32Eqz]
	case n >= 0 && code[n].code > opI64Eqz && code[n].code < opI64Eqz+byte(len(opposites)):
		code[n].code = opI64Eqz + opposites[code[n].code-opI64Eqz]
	case n >= 0 && code[n].code == opI64Eqz:
		code = append(code[:n], op{code: opI64Const}, op{code: opI64Ne})
	default:
		code = append(code, op{code: opI32Eqz})
	}
	return append(code, op{code: opIf}, op{code: opElse})
}

// simplifyAddress is for code that ends by cutting a number to 32 bits.
func simplifyAddress(code []op) []op {
	const largestFrame = 1 << 30
	before := code[:len(code)-1]
	n := len(before)
	if n == 0 {
		return code
	}
	switch value := before[n-1]; {
	case value.code == opI64ExtendU:
		return before[:n-1]
	case value.code == opI64Const:
		return append(before[:n-1], op{code: opI32Const, arg: int64(int32(value.arg))})
	case value.code == opLocalGet:
		return append(before[:n-1], op{code: opPointer, arg: value.arg})
	case value.code == opLocalTee:
		return append(before[:n-1], op{code: opLocalSet, arg: value.arg}, op{code: opPointer, arg: value.arg})
	case value.code == opGlobalGet:
		return append(before[:n-1], op{code: opPointer, arg: -1 - value.arg})
	case endsWith(before, op{code: opFrame}, op{code: opI64ExtendU}, op{opI64Const, anyArg, ""}, op{code: opI64Add}):
		if offset := before[n-2].arg; offset >= 0 && offset < largestFrame {
			return append(before[:n-4], op{code: opFrame, arg: offset})
		}
	}
	return code
}

// unroll replaces a short copy, or a short fill with zeros, for which wazero would call a function. The last bytes go first,
// so one bounds check covers the rest, and all loads come before all stores, since the two ranges may overlap.
func (f *goFunction) unroll(code []op) []op {
	const vector = 16
	n := len(code)
	size, copies := code[n-2].arg, code[n-1].raw[0] == opMemoryCopy
	if !copies && (code[n-1].raw[0] != opMemoryFill || !endsWith(code[:n-2], op{code: opI32Const})) {
		return code
	}
	var offsets []int64
	for at := size; at > 0; at -= vector {
		offsets = append(offsets, max(0, at-vector))
	}
	access := func(kind byte, offset int64) op {
		return op{code: opVector, raw: string(appendU32([]byte{kind, 0}, uint32(offset)))}
	}
	to := f.local(forDestination, typeI32)
	if !copies {
		code = append(code[:n-3], op{code: opLocalSet, arg: to})
		for _, offset := range offsets {
			code = append(code, op{code: opLocalGet, arg: to}, op{code: opLocalGet, arg: f.local(forZeros, typeV128)}, access(opV128Store, offset))
		}
		return code
	}
	from := f.local(forSource, typeI32)
	code = append(code[:n-2], op{code: opLocalSet, arg: from}, op{code: opLocalTee, arg: to}, op{code: opI32Load8U, arg: size - 1}, op{code: opDrop})
	for _, offset := range offsets {
		code = append(code, op{code: opLocalGet, arg: to}, op{code: opLocalGet, arg: from}, access(opV128Load, offset))
	}
	for _, offset := range slices.Backward(offsets) {
		code = append(code, access(opV128Store, offset))
	}
	return code
}
