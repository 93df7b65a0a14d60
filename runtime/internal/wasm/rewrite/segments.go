package rewrite

import "unicode/utf8"

func (w *rewriter) readElements(r *reader) []byte {
	const passive, explicitTable, expressions = 1, 2, 4
	flags := r.index("kind of element segment", 8)
	out := []byte{byte(flags)}
	if flags&passive == 0 {
		if flags&explicitTable != 0 {
			out = appendU32(out, r.u32())
		}
		out = w.appendConstant(out, r)
	}
	switch {
	case flags&(passive|explicitTable) == 0:
	case flags&expressions != 0:
		out = append(out, r.referenceType())
	default:
		out = append(out, r.byte())
	}
	n := r.count("elements", maxTableEntries)
	out = appendU32(out, uint32(n))
	for range n {
		if flags&expressions != 0 {
			out = w.appendConstant(out, r)
		} else {
			out = w.appendReference(out, r)
		}
	}
	return out
}

func (w *rewriter) readData(r *reader) []byte {
	const passive, explicitMemory = 1, 2
	flags := r.index("kind of data segment", 3)
	if flags == explicitMemory && r.u32() != 0 {
		unsupported("multiple memories")
	}
	offset := *r
	if flags != passive {
		if offset.skip(opRefFunc) {
			r.invalid("the offset of a data segment is not a number")
		}
		var unchanged [24]byte
		w.appendConstant(unchanged[:0], r)
	}
	size := r.u32()
	if flags != passive && offset.skip(opI32Const) {
		w.Data = append(w.Data, Segment{uint32(offset.signed(32)), uint32(r.at), size})
	}
	r.bytes(size)
	return nil
}

// appendReference copies the index of a function that code may then take a reference to.
func (w *rewriter) appendReference(out []byte, r *reader) []byte {
	function := r.index("function", len(w.functions))
	w.declared[function] = true
	return appendU32(out, w.moved(function))
}

// appendConstant copies a constant expression.
func (w *rewriter) appendConstant(out []byte, r *reader) []byte {
	from := r.at
	switch op := r.byte(); op {
	case opRefFunc:
		out = w.appendReference(append(out, op), r)
		from = r.at
	case opI32Const, opI64Const, opF32Const, opF64Const, opRefNull:
		r.skipImmediates(op)
	case opVector:
		if r.subopcode() != opV128Const {
			r.invalid("an initial value is not constant")
		}
		r.bytes(16)
	case opGlobalGet:
		unsupported("extended constant expressions")
	default:
		r.invalid("an initial value is not constant")
	}
	if r.byte() != opEnd {
		unsupported("extended constant expressions")
	}
	return append(out, r.data[from:r.at]...)
}

const (
	functionNames = 1 // the subsection of the name section
	maxNameLength = 200
)

// readNames keeps the names of functions, for traces. The format says that a damaged name section
// must not make a module invalid, so the names end where the damage starts.
func (w *rewriter) readNames(r *reader) {
	defer func() {
		if p := recover(); p != nil {
			if _, damaged := p.(refusal); !damaged {
				panic(p)
			}
		}
	}()
	for r.left() > 0 {
		id := r.byte()
		s := r.sub(r.u32())
		if id != functionNames {
			continue
		}
		var item []byte
		for range s.count("names", maxItems) {
			function, name := s.index("function", len(w.functions)), s.bytes(s.u32())
			if name = name[:min(len(name), maxNameLength)]; utf8.Valid(name) {
				item = appendSized(appendU32(item[:0], w.moved(function)), name)
				w.names.add(item...)
			}
		}
		return
	}
}
