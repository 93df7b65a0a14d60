package rewrite

import "slices"

// connect makes every way from one piece to another a jump. It joins pieces where only the first leads to the second, and
// appends the entry: a piece that jumps to where PC says.
func (f *goFunction) connect() {
	entered, count := make([]bool, len(f.pieces)), len(f.pieces)
	for i := range count {
		p := &f.pieces[i]
		p.resumable = i == 0 || startsWith(p.code, pushReturnAddress...) ||
			endsWith(f.pieces[i-1].code, op{code: opUnwindIf}) && !startsWith(p.code, op{code: opUnreachable})
		entered[i] = entered[i] || p.resumable
		for _, o := range p.code {
			if o.code == opJump {
				entered[o.arg] = true
			}
		}
	}
	shared := map[int64]int64{}
	for i := 0; i < count; {
		code, next := f.pieces[i].code, i+1
		for ; next < count && !entered[next]; next++ {
			if !leaves(code) {
				code = append(code, f.pieces[next].code...)
			}
			f.pieces[next].code = nil
		}
		if next == count {
			code = append(code, op{code: opUnreachable})
		} else if !leaves(code) {
			code = append(code, op{code: opJump, arg: int64(next)})
		}
		code = f.shareRareCalls(code, shared)
		f.pieces[i].code, i = code, next
	}
	entry := []op{{opGlobalGet, globalSP, ""}, {opLocalSet, localSP, ""}, {opLocalGet, localPC, ""}, {code: opIf}, {code: opElse}, {code: opJump}, {code: opEnd}}
	for i, p := range f.pieces {
		if p.resumable {
			entry = append(entry, op{opLocalGet, localPC, ""}, op{opI32Const, p.first, ""}, op{code: opI32Sub}, op{opI32Const, p.count, ""},
				op{code: opI32LtU}, op{code: opIf}, op{opJump, int64(i), ""}, op{code: opEnd})
		}
	}
	f.pieces = append(f.pieces, piece{code: append(entry, op{code: opUnreachable})})
}

// leaves reports whether code cannot run past its end.
func leaves(code []op) bool {
	return len(code) > 0 && slices.Contains([]byte{opJump, opReturn, opUnreachable}, code[len(code)-1].code)
}

// rareCall is a check for a nil pointer or a full stack.
var rareCall = slices.Concat([]op{{code: opIf}}, pushReturnAddress,
	[]op{{code: opI32Const}, {opCall, anyArg, ""}, {opGlobalGet, globalSP, ""}, {opLocalSet, localSP, ""}, {code: opUnwindIf}, {code: opEnd}})

// shareRareCalls moves each rare call to a piece of its own, which shared lists by the function that it calls. If the call
// stayed in place, wazero would save every register before the check.
func (f *goFunction) shareRareCalls(code []op, shared map[int64]int64) []op {
	const returnAddressAt, callAt = 2, 8
	out := make([]op, 0, len(code))
	for i := 0; i < len(code); i++ {
		if code[i].code != opIf || !startsWith(code[i:], rareCall...) {
			out = append(out, code[i])
			continue
		}
		address, callee, local := code[i+returnAddressAt], code[i+callAt].arg, f.local(forReturnAddress, typeI64)
		if shared[callee] == 0 {
			call := slices.Clone(code[i:][:len(rareCall)])
			call[returnAddressAt], call[len(call)-1] = op{opLocalGet, local, ""}, op{code: opUnreachable}
			shared[callee], f.pieces = int64(len(f.pieces)), append(f.pieces, piece{code: call[1:]})
		}
		out = append(unless(out), address, op{opLocalSet, local, ""}, op{opJump, shared[callee], ""}, op{code: opEnd})
		i += len(rareCall) - 1
	}
	return out
}

// A region is one piece, or a loop that starts with that piece. The whole function counts as a loop that never repeats.
type region struct {
	piece  int
	parent *region
	inner  []*region // in an order in which jumps lead forward, or back to the first
	// A jump from outside to the middle of a loop sets PC to the piece's number, and goes to the loop's start, which passes it on.
	passesOn bool
	number   int64     // of a piece that is reached in that way, else 0
	numbered []*region // for each such piece in a loop, in order, the inner region that holds it
	first    int64     // the first of their numbers
	// These are the depths of the block that ends where the region starts, and of its loop.
	block, loop int
}

// A flow arranges the pieces of a function in loops.
type flow struct {
	*goFunction
	sources [][]int   // the pieces that jump to each piece
	rank    []int     // each piece's place in the reverse of the order in which a depth-first walk finishes them
	regions []*region // the innermost region of each piece so far
	numbers int64
	out     []byte
	depth   int
}

// structured returns the code of the function, or nil if its loops are nested too deeply.
func (f *goFunction) structured() []byte {
	n := len(f.pieces)
	l := &flow{goFunction: f, sources: make([][]int, n), rank: make([]int, n), regions: make([]*region, n)}
	whole := &region{piece: n - 1}
	var order []int
	var walk func(from int)
	walk = func(from int) {
		l.regions[from] = whole
		for _, o := range f.pieces[from].code {
			if o.code == opJump {
				if l.sources[o.arg] = append(l.sources[o.arg], from); l.regions[o.arg] == nil {
					walk(int(o.arg))
				}
			}
		}
		order = append(order, from)
	}
	walk(whole.piece)
	slices.Reverse(order)
	for rank, piece := range order {
		l.rank[piece] = rank
	}
	const deepest = 32
	if !l.divide(whole, order, deepest) {
		return nil
	}
	for _, to := range order {
		for _, from := range l.sources[to] {
			l.noteJump(from, to)
		}
	}
	l.number(whole)
	l.out, l.depth = []byte{opBlock, typeVoid}, 1
	l.write(whole)
	return append(l.out, opEnd, opI32Const, 1, opEnd)
}

// divide finds the regions in a loop. With jumps to the loop's start left out, the pieces that lead back to a piece of lower
// rank form an inner loop with it, as in Kosaraju's algorithm.
func (l *flow) divide(loop *region, pieces []int, levels int) bool {
	for _, start := range pieces {
		if l.regions[start] != loop {
			continue
		}
		r := &region{piece: start, parent: loop}
		loop.inner, l.regions[start] = append(loop.inner, r), r
		if start == loop.piece {
			continue
		}
		members := []int{start}
		for i := 0; i < len(members); i++ {
			for _, from := range l.sources[members[i]] {
				if l.regions[from] == loop {
					members, l.regions[from] = append(members, from), r
				}
			}
		}
		if len(members) > 1 || slices.Contains(l.sources[start], start) {
			slices.SortFunc(members, func(a, b int) int { return l.rank[a] - l.rank[b] })
			if levels == 0 || !l.divide(r, members, levels-1) {
				return false
			}
		}
	}
	return true
}

// entered returns the largest region that a jump enters.
func (l *flow) entered(from, to int) *region {
	for r := l.regions[to]; ; r = r.parent {
		for around := l.regions[from].parent; around != nil; around = around.parent {
			if r.parent == around {
				return r
			}
		}
	}
}

// noteJump marks the loops that a jump enters in the middle.
func (l *flow) noteJump(from, to int) {
	outer := l.entered(from, to)
	for r := l.regions[to]; r != outer.parent; r = r.parent {
		if r.piece != to {
			r.passesOn, l.regions[to].number = true, 1
		}
	}
}

// number gives the marked pieces their numbers, so that those in each loop are consecutive.
func (l *flow) number(r *region) {
	if r.first = l.numbers + 1; r.number != 0 {
		l.numbers++
		r.number = l.numbers
	}
	for _, inner := range r.inner {
		l.number(inner)
		for range l.numbers + 1 - inner.first {
			r.numbered = append(r.numbered, inner)
		}
	}
}

func (l *flow) emit(code ...op) {
	for _, o := range code {
		l.out, l.depth = appendOp(l.out, o), l.depth+depthChange(o.code)
	}
}

// write appends the regions of a loop, each after the end of a block that jumps to it can leave.
func (l *flow) write(loop *region) {
	for _, r := range slices.Backward(loop.inner) {
		l.emit(op{code: opBlock})
		r.block = l.depth
	}
	if loop.passesOn {
		l.emit(op{opLocalGet, localPC, ""}, op{code: opIf}, op{opLocalGet, localPC, ""}, op{opI32Const, loop.first, ""}, op{code: opI32Sub})
		l.out = appendU32(append(l.out, opBrTable), uint32(len(loop.numbered)-1))
		for _, r := range loop.numbered {
			l.out = appendU32(l.out, uint32(l.depth-r.block))
		}
		l.emit(op{code: opEnd})
	}
	for _, r := range loop.inner {
		if l.emit(op{code: opEnd}); r.inner == nil {
			l.writePiece(r.piece)
			continue
		}
		l.emit(op{code: opLoop})
		r.loop = l.depth
		l.write(r)
		l.emit(op{code: opEnd})
	}
}

func (l *flow) writePiece(from int) {
	for _, o := range l.pieces[from].code {
		switch o.code {
		case opUnwindIf:
			o = op{code: opBrIf, arg: int64(l.depth - 1)}
		case opJump:
			to := int(o.arg)
			r := l.entered(from, to)
			target, pc := r.block, int64(0)
			if r.parent.piece == to {
				r, target = r.parent, r.parent.loop
			} else if r.piece != to {
				pc = l.regions[to].number
			}
			if r.passesOn {
				l.emit(op{opI32Const, pc, ""}, op{opLocalSet, localPC, ""})
			}
			o = op{code: opBr, arg: int64(l.depth - target)}
		}
		l.emit(o)
	}
}
