package rewrite

// A function is charged fuel for all of its code on entry, and a loop is charged in every round for the longest path
// through its body. No code runs twice between two charges, so the fuel spent bounds the work done. An interpreter's loop
// is therefore charged for its longest case, and not for the sum of its cases.
const (
	// A function up to this weight that calls nothing has no charge of its own. Its caller pays callCost instead.
	lightFunction = 256
	callCost      = 32
	// A function over this length is also charged when it returns. Otherwise a deep recursion could pay for many frames on
	// the way down, and then run the rest of all those functions without a check on the way up.
	longFunction = 2048
	// A copy with a constant length up to this is charged together with the code around it.
	shortCopy = 1024
	// A copy costs its length shifted right by this many bits. The shift also makes any length fit in an i32.
	lengthShift = 2
	maxCharge   = 1<<27 - 1 // fits four bytes
)

// weight is the fuel for the input up to the reader's position. Only differences have a meaning.
func (b *body) weight() int { return b.r.at + b.surcharge }

// distance is the weight of the longest path from the function's entry to the reader's position that never goes back.
func (b *body) distance() int { return b.weight() - b.skipped }

// branch notes a path that leads to a label from here.
func (b *body) branch(label uint32) {
	target := &b.frames[len(b.frames)-1-int(label)]
	target.arrival = max(target.arrival, b.distance())
}

// continueAt ends the current path, and sets the distance of the next instruction. That is 0 if nothing leads there.
func (b *body) continueAt(distance int) {
	top := &b.frames[len(b.frames)-1]
	top.farthest = max(top.farthest, b.distance())
	b.skipped = b.weight() - distance
}

func (b *body) noteCall() {
	b.calls = true
	b.surcharge += callCost
}

// appendCheck appends code that expects the fuel and a cost on the stack. It subtracts, and calls Tick if the fuel has run out.
func (b *body) appendCheck(out []byte) []byte {
	fuel := b.fuelGlobal()
	out = appendU32(append(out, opI32Sub, opGlobalSet), fuel)
	// With an empty first arm, wazero joins the comparison and the branch, which it does not do for br_if.
	out = appendU32(append(out, opGlobalGet), fuel)
	out = appendU32(append(out, opI32Const, 0, opI32GeS, opIf, typeVoid, opElse, opCall), b.tickFunction())
	return append(appendU32(append(out, opGlobalSet), fuel), opEnd)
}

// appendCharge appends a charge that is the first thing in a loop, and returns where its amount can be changed. After a tick
// it starts the loop again, with fuel for that. Since the two paths never join, wazero keeps the tick out of the way.
func (b *body) appendCharge(out []byte, amount int) (_ []byte, at charge) {
	fuel := b.fuelGlobal()
	out = append(appendU32(append(out, opGlobalGet), fuel), opI32Const, 0, 0, 0, 0)
	at[0] = len(out) - 4
	out = appendU32(append(out, opI32Sub, opGlobalSet), fuel)
	out = appendU32(append(out, opGlobalGet), fuel)
	out = appendU32(append(out, opI32Const, 0, opI32GeS, opIf, typeVoid, opElse, opCall), b.tickFunction())
	out = append(out, opI32Const, 0, 0, 0, 0)
	at[1] = len(out) - 4
	out = append(appendU32(append(out, opI32Add, opGlobalSet), fuel), opBr, 1, opEnd)
	at.set(out, amount)
	return out, at
}

// appendOwnCharge appends a charge in a loop of its own.
func (b *body) appendOwnCharge(out []byte, amount int) (_ []byte, at charge) {
	out, at = b.appendCharge(append(out, opLoop, typeVoid), amount)
	return append(out, opEnd), at
}

// A charge is the two places in the code that hold its amount. Both are 0 if there is no charge.
type charge [2]int

func (c charge) set(code []byte, amount int) {
	n := min(amount, maxCharge)
	for _, at := range c {
		copy(code[at:], []byte{byte(n) | 0x80, byte(n>>7) | 0x80, byte(n>>14) | 0x80, byte(n >> 21)})
	}
}

// openLoop starts a loop. One that is not void may have parameters, which a branch from inside the charge would lack.
func (b *body) openLoop(void bool) {
	b.flush(b.r.at)
	loop := frame{from: b.distance()}
	if void {
		b.code, loop.charge = b.appendCharge(b.code, 0)
	} else {
		b.code, loop.charge = b.appendOwnCharge(b.code, 0)
	}
	if b.prologue {
		b.entryLoop = loop.charge
	}
	b.frames, b.metered = append(b.frames, loop), true
}

func (b *body) closeBlock() {
	top := b.frames[len(b.frames)-1]
	b.frames = b.frames[:len(b.frames)-1]
	b.stillOpen = min(b.stillOpen, len(b.frames))
	if len(b.frames) == 0 {
		return
	}
	farthest, next := max(top.farthest, b.distance()), max(top.arrival, b.distance())
	if top.charge != (charge{}) {
		top.charge.set(b.code, farthest-top.from)
		next = b.distance() // A branch to a loop leads to its start.
	}
	b.continueAt(next)
	outer := &b.frames[len(b.frames)-1]
	outer.farthest = max(outer.farthest, farthest)
}

// chargeLength inserts a charge before a bulk instruction, for the length on top of the stack.
func (b *body) chargeLength(before int) {
	if n := b.last[0]; n.op == opI32Const && n.operand >= 0 && n.operand <= shortCopy {
		b.surcharge += callCost + int(n.operand)>>lengthShift
		return
	}
	b.flush(before)
	b.scratch, b.metered = true, true
	scratch := uint32(b.localCount)
	b.code = appendU32(append(b.code, opLocalTee), scratch)
	b.code = appendU32(append(b.code, opGlobalGet), b.fuelGlobal())
	b.code = appendU32(append(b.code, opLocalGet), scratch)
	b.code = b.appendCheck(append(b.code, opI32Const, lengthShift, opI32ShrU))
}

// chargeFunction ends a function of the given weight, and returns the code to put at its entry.
func (b *body) chargeFunction(weight int) (entry []byte) {
	if b.wrapped {
		if b.calls {
			b.code, _ = b.appendOwnCharge(b.code, weight)
		}
		b.code = append(b.code, opEnd)
	}
	switch {
	case b.entryLoop != (charge{}):
		b.entryLoop.set(b.code, weight)
	case b.calls || b.metered || weight > lightFunction:
		entry, _ = b.appendOwnCharge(nil, weight)
	}
	return entry
}
