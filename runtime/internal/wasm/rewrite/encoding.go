package rewrite

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"unicode/utf8"
)

// refusal carries an error from the depth of the parser to Rewrite, which recovers it.
type refusal struct{ error }

func refuse(kind error, format string, args ...any) {
	panic(refusal{fmt.Errorf("%w: %s", kind, fmt.Sprintf(format, args...))})
}

func unsupported(feature string) { refuse(ErrUnsupported, "%s", feature) }

// reader decodes data[at:]. Data always starts where the module does, so at is a file offset.
type reader struct {
	data []byte
	at   int
}

func (r *reader) left() int { return len(r.data) - r.at }

func (r *reader) invalid(format string, args ...any) {
	refuse(ErrInvalid, "%s, at byte %d", fmt.Sprintf(format, args...), r.at)
}

func (r *reader) byte() byte {
	if r.at >= len(r.data) {
		r.invalid("a section or function ends early")
	}
	r.at++
	return r.data[r.at-1]
}

func (r *reader) bytes(n uint32) []byte {
	if int64(n) > int64(r.left()) {
		r.invalid("a section or function ends early")
	}
	r.at += int(n)
	return r.data[r.at-int(n) : r.at]
}

// skip passes over some bytes, if they come next.
func (r *reader) skip(code ...byte) bool {
	found := bytes.HasPrefix(r.data[r.at:], code)
	if found {
		r.at += len(code)
	}
	return found
}

// sub returns a reader of the next n bytes, and skips them.
func (r *reader) sub(n uint32) reader {
	from := r.at
	r.bytes(n)
	return reader{r.data[:r.at], from}
}

func (r *reader) u32() uint32 {
	var n uint32
	for shift := 0; ; shift += 7 {
		b := r.byte()
		if shift == 28 && b > 0x0f {
			r.invalid("a number is too long")
		}
		n |= uint32(b&0x7f) << shift
		if b < 0x80 {
			return n
		}
	}
}

// signed reads a signed number of the given width. wazero checks the unused bits of its last byte.
func (r *reader) signed(width int) int64 {
	var n int64
	for shift := 0; shift < width; shift += 7 {
		b := r.byte()
		n |= int64(b&0x7f) << shift
		if b < 0x80 {
			unused := max(0, 64-shift-7)
			return n << unused >> unused
		}
	}
	r.invalid("a number is too long")
	return 0
}

// count reads the length of a list whose items take at least one byte each.
func (r *reader) count(what string, limit int) int {
	n := int64(r.u32())
	if n > int64(r.left()) {
		r.invalid("a list of %s is longer than its section", what)
	}
	if n > int64(limit) {
		refuse(ErrTooLarge, "%d %s, and the limit is %d", n, what, limit)
	}
	return int(n)
}

// index reads an index below n. A higher index could refer to something that the rewriter adds.
func (r *reader) index(what string, n int) uint32 {
	i := r.u32()
	if int64(i) >= int64(n) {
		r.invalid("%s %d does not exist", what, i)
	}
	return i
}

func (r *reader) name() string {
	name := r.bytes(r.u32())
	if !utf8.Valid(name) {
		r.invalid("a name is not UTF-8")
	}
	return string(name)
}

func (r *reader) valueType() byte {
	t := r.byte()
	switch {
	case t >= typeV128 && t <= typeI32, t == typeFuncref, t == typeExternref:
	case t == 0x69:
		unsupported("exception handling")
	case t >= 0x63 && t <= 0x74:
		unsupported("garbage collection and typed references")
	default:
		r.invalid("unknown value type %#x", t)
	}
	return t
}

func appendU32(out []byte, n uint32) []byte { return binary.AppendUvarint(out, uint64(n)) }

func appendSigned(out []byte, n int64) []byte {
	for ; n < -64 || n > 63; n >>= 7 {
		out = append(out, byte(n)|0x80)
	}
	return append(out, byte(n)&0x7f)
}

func appendSized[T string | []byte](out []byte, content T) []byte {
	return append(appendU32(out, uint32(len(content))), content...)
}

// list is the content of a section under construction.
type list struct {
	n     uint32
	items []byte
}

// add appends an item and returns its position.
func (l *list) add(item ...byte) uint32 {
	l.items = append(l.items, item...)
	l.n++
	return l.n - 1
}

func (l *list) appendSection(out []byte, id byte) []byte {
	if l.n == 0 {
		return out
	}
	count := appendU32(nil, l.n)
	out = appendU32(append(out, id), uint32(len(count)+len(l.items)))
	return append(append(out, count...), l.items...)
}
