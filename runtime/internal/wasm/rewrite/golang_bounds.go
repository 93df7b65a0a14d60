package rewrite

// wazero checks the bounds of every access, unless it has checked the same value with an offset at least as large. Go
// computes each address anew, so that rarely happens. Here the accesses through one register come to share one value in an
// added local, and a load whose result is dropped checks their largest offset first.

// frameBias is how far below SP the shared value of the frame lies, so that it covers the place of a return address.
const frameBias = 8

// A span is a stretch of code in which a register keeps its value.
type span struct {
	register int64
	start    int   // the instruction that first reads the register
	depth    int   // how many blocks are open there
	farthest int64 // the last byte that is touched before any branch
}

// shareChecks replaces each opFrame and opPointer with real instructions.
func (f *goFunction) shareChecks() {
	spans := make([][]*span, len(f.pieces))
	for i, p := range f.pieces {
		spans[i] = f.findSpans(p.code)
	}
	for i, p := range f.pieces {
		code := make([]op, 0, 2*len(p.code))
		for at, o := range p.code {
			if s := spans[i][at]; s != nil {
				code = f.appendShared(code, o, s, s.start == at)
			} else {
				code = f.appendPlain(code, o)
			}
		}
		f.pieces[i].code = code
	}
}

// findSpans returns the span of each instruction that gives an access its address, and moves constants into the access.
func (f *goFunction) findSpans(code []op) []*span {
	const farthest = 1 << 30 // no sum of offsets below this overflows
	users := addressUsers(code)
	spans, open, depth := make([]*span, len(code)), map[int64]*span{}, 0
	var started []*span // in the blocks that are still open
	lastBranch := -1
	for i, o := range code {
		if access := &code[users[i]]; users[i] != 0 && access.arg < farthest {
			register := o.arg
			switch {
			case o.code == opFrame:
				register, access.arg = localSP, access.arg+o.arg+frameBias
				f.frameEnd = max(f.frameEnd, lastByte(*access))
			case o.code == opI32Const && o.arg >= 0 && o.arg+lastByte(*access) < min(f.staticBytes, farthest):
				register, access.arg = forZero, access.arg+o.arg
				f.staticEnd = max(f.staticEnd, lastByte(*access))
			case o.code != opPointer:
				continue
			}
			if open[register] == nil {
				open[register] = &span{register: register, start: i, depth: depth}
				started = append(started, open[register])
			}
			if spans[i] = open[register]; spans[i].start > lastBranch {
				spans[i].farthest = max(spans[i].farthest, lastByte(*access))
			}
			continue
		}
		switch o.code {
		case opLocalSet, opLocalTee:
			delete(open, o.arg)
		case opGlobalSet:
			delete(open, -1-o.arg)
		case opCall, opCallIndirect, opLoop:
			clear(open)
		case opIf, opBr, opBrIf, opJump, opUnwindIf, opReturn, opUnreachable, opMemoryGrow:
			lastBranch = i
		case opElse, opEnd:
			for lastBranch = i; len(started) > 0 && started[len(started)-1].depth == depth; started = started[:len(started)-1] {
				delete(open, started[len(started)-1].register)
			}
		}
		depth += depthChange(o.code)
	}
	return spans
}

// appendShared appends the reading of a span's shared value. All of a frame and of the static data exists whichever way the
// code goes, so each check of those covers the whole, and wazero leaves out those that repeat an earlier one.
func (f *goFunction) appendShared(out []op, o op, s *span, starts bool) []op {
	register, farthest := o.arg, s.farthest
	switch o.code {
	case opFrame:
		if register = localSP; farthest >= frameBias { // A return address alone may be stored before the frame exists.
			farthest = f.frameEnd
		}
	case opI32Const:
		register, farthest = forZero, f.staticEnd
	}
	shared := f.local(register, typeI32)
	if starts {
		if o.code == opPointer {
			out = append(f.appendPlain(out, o), op{opLocalSet, shared, ""})
		}
		// Where paths have joined, wazero takes two readings of a local for the same value only if the local is set between them.
		out = append(out, op{opLocalGet, shared, ""}, op{opLocalTee, shared, ""}, op{opI32Load8U, farthest, ""}, op{code: opDrop})
	}
	return append(out, op{opLocalGet, shared, ""})
}

// appendPlain appends an instruction that is in no span, and keeps the shared value of the frame in step with SP.
func (f *goFunction) appendPlain(out []op, o op) []op {
	switch sp := (op{opLocalGet, localSP, ""}); {
	case o.code == opFrame && o.arg == 0:
		return append(out, sp)
	case o.code == opFrame:
		return append(out, sp, op{opI32Const, o.arg, ""}, op{code: opI32Add})
	case (o.code == opLocalSet || o.code == opLocalTee) && o.arg == localSP:
		return append(out, o, sp, op{opI32Const, -frameBias, ""}, op{code: opI32Add}, op{opLocalSet, f.local(localSP, typeI32), ""})
	case o.code == opPointer && o.arg < 0:
		return append(out, op{opGlobalGet, -1 - o.arg, ""}, op{code: opI32Wrap})
	case o.code == opPointer:
		return append(out, op{opLocalGet, o.arg, ""}, op{code: opI32Wrap})
	}
	return append(out, o)
}

// addressUsers returns, for each instruction, the access that takes its result as an address, or 0.
func addressUsers(code []op) []int {
	users := make([]int, len(code))
	var stack []int // the instruction that made each value; those that were made before a branch or a call are left out
	for i, o := range code {
		takes, gives, known := arity(o.code)
		if !known || takes > len(stack) {
			stack = stack[:0]
		} else if stack = stack[:len(stack)-takes]; isAccess(o.code) {
			users[stack[:len(stack)+1][len(stack)]] = i
		}
		if gives {
			stack = append(stack, i)
		}
	}
	return users
}

// arity returns how many values an instruction takes and whether it gives one, if it is plain computation.
func arity(code byte) (takes int, gives, known bool) {
	within := func(first, last byte) bool { return code >= first && code <= last }
	switch {
	case code == opFrame, code == opPointer, code == opLocalGet, code == opGlobalGet, within(opI32Const, opF64Const):
		return 0, true, true
	case code == opLocalSet, code == opGlobalSet, code == opDrop:
		return 1, false, true
	case code == opSelect:
		return 3, true, true
	case within(opFirstStore, opLastAccess):
		return 2, false, true
	case code == opLocalTee, isAccess(code), code == opI32Eqz, code == opI64Eqz,
		within(0x67, 0x69), within(0x79, 0x7b), within(0x8b, 0x91), within(0x99, 0x9f), within(opI32Wrap, opLastNumeric):
		return 1, true, true // The ranges are the unary operators of i32, i64, f32 and f64, and the conversions.
	case within(opFirstNumeric, opLastNumeric):
		return 2, true, true
	}
	return 0, false, false
}

// lastByte returns the offset of the last byte that a load or store touches.
func lastByte(access op) int64 {
	sizes := [...]int64{4, 8, 4, 8, 1, 1, 2, 2, 1, 1, 2, 2, 4, 4, 4, 8, 4, 8, 1, 2, 1, 2, 4}
	return access.arg + sizes[access.code-opFirstAccess] - 1
}

func depthChange(code byte) int {
	switch code {
	case opBlock, opLoop, opIf:
		return 1
	case opEnd:
		return -1
	}
	return 0
}
