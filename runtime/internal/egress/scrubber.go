package egress

import (
	"bytes"
	"encoding/binary"
	"errors"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/halter/halter/internal/message/hint"
)

// minValue is the length below which a value is not scrubbed: it would turn up in ordinary text.
const minValue = 4

// minLine is the same for one line of a value that has several.
const minLine = 16

// A Scrubber replaces secret values in text. It finds them raw, URL-encoded, escaped for JSON or HTML, in hex, and
// inside base64 that has no line breaks. It scans the text once however many values it knows, and not at all if it
// knows none. The zero value knows no values. It is safe for concurrent use.
type Scrubber struct {
	index atomic.Pointer[index]
}

// An index finds needles, which are the spellings of values, by their first four bytes.
type index struct {
	mu        sync.RWMutex
	values    map[string]*string   // each value's replacement
	expiring  map[string]time.Time // when a value may be forgotten, if ever
	needles   map[uint32][]*needle // longest first
	filter    [1 << 16]bool        // whether any needle's first four bytes hash to this slot
	longest   int
	multiline bool
}

type needle struct {
	text        []byte
	replacement *string
}

func slot(start uint32) uint16 { return uint16(start * 0x9E3779B1 >> 16) }

// Add makes s replace value from now on. Values shorter than four bytes are ignored. The long lines of a value are
// also replaced alone, because logs take text line by line. The lines that begin and end a PEM block are no secret.
func (s *Scrubber) Add(value, replacement string) { s.addUntil(value, replacement, time.Time{}) }

// addUntil is Add for a value that may be forgotten after a time, unless that is zero. Otherwise a server whose users
// get new tokens every hour would grow without end.
func (s *Scrubber) addUntil(value, replacement string, until time.Time) {
	if len(value) < minValue {
		return
	}
	if strings.Contains(value, "\n") {
		for line := range strings.Lines(value) {
			if line = strings.TrimSpace(line); len(line) >= minLine && !strings.HasPrefix(line, "-----") {
				s.Add(line, replacement)
			}
		}
	}
	if s.index.Load() == nil {
		s.index.CompareAndSwap(nil, &index{values: map[string]*string{}, expiring: map[string]time.Time{}, needles: map[uint32][]*needle{}})
	}
	x := s.index.Load()
	x.mu.Lock()
	defer x.mu.Unlock()
	if known := x.values[value]; known != nil {
		if *known = replacement; until.IsZero() {
			delete(x.expiring, value)
		} else if old, expires := x.expiring[value]; expires && until.After(old) {
			x.expiring[value] = until
		}
		return
	}
	x.forgetExpired()
	if x.values[value] = &replacement; !until.IsZero() {
		x.expiring[value] = until
	}
	for _, text := range spellings(value) {
		n := &needle{[]byte(text), &replacement}
		start := binary.LittleEndian.Uint32(n.text)
		at, _ := slices.BinarySearchFunc(x.needles[start], n, func(a, b *needle) int { return len(b.text) - len(a.text) })
		x.needles[start] = slices.Insert(x.needles[start], at, n)
		x.filter[slot(start)] = true
		x.longest = max(x.longest, len(text))
		x.multiline = x.multiline || strings.ContainsAny(text, "\r\n")
	}
}

// forgetExpired drops the values whose time has passed. The caller holds x.mu.
func (x *index) forgetExpired() {
	now := time.Now()
	for value, until := range x.expiring {
		if until.After(now) {
			continue
		}
		for _, text := range spellings(value) {
			start := binary.LittleEndian.Uint32([]byte(text))
			x.needles[start] = slices.DeleteFunc(x.needles[start], func(n *needle) bool { return n.replacement == x.values[value] })
			if len(x.needles[start]) == 0 {
				delete(x.needles, start)
			}
		}
		delete(x.values, value)
		delete(x.expiring, value)
	}
}

// String returns text without the values.
func (s *Scrubber) String(text string) string {
	if s.index.Load() == nil {
		return text
	}
	return string(s.Bytes([]byte(text)))
}

// Bytes returns data without the values: data itself if it held none, else a copy.
func (s *Scrubber) Bytes(data []byte) []byte {
	clean, _, _ := s.scrub(data, 0, true)
	return clean
}

// Error returns err if it holds no value, and otherwise a new error with its scrubbed text and hint.
func (s *Scrubber) Error(err error) error {
	if err == nil || s.index.Load() == nil {
		return err
	}
	text, next := s.String(err.Error()), s.String(hint.Of(err))
	if text == err.Error() && next == hint.Of(err) {
		return err
	}
	return hint.With(errors.New(text), "%s", next)
}

// scrub returns data[:end] with the values replaced. Unless final is set, it holds back the rest of data, in which a
// value may have begun. The amount held back must not depend on whether a value really begins there, or a guest that
// watched the amount could guess a value byte by byte.
//
// A match may extend past end, by past bytes. The next call must get data[end:] again, with past as its used.
func (s *Scrubber) scrub(data []byte, used int, final bool) (clean []byte, end, past int) {
	x := s.index.Load()
	if x == nil {
		return data, len(data), 0
	}
	x.mu.RLock()
	defer x.mu.RUnlock()
	end = len(data)
	if !final {
		end = min(end, max(0, end-x.longest+1))
		if !x.multiline {
			end += bytes.LastIndexAny(data[end:], "\r\n") + 1
		}
	}
	// The scan continues inside a match, so that no part of two overlapping values is left.
	for i := range min(end, len(data)-minValue+1) {
		start := binary.LittleEndian.Uint32(data[i:])
		if !x.filter[slot(start)] {
			continue
		}
		for _, n := range x.needles[start] {
			if i+len(n.text) > used && bytes.HasPrefix(data[i:], n.text) {
				clean = append(append(clean, data[min(used, i):i]...), *n.replacement...)
				used = i + len(n.text)
				break
			}
		}
	}
	if used == 0 {
		return data[:end], end, 0
	}
	return append(clean, data[min(used, end):end]...), end, max(0, used-end)
}

// Reader scrubs a stream, including values that are split across reads. Whole lines pass without delay. If the stream
// fails, the bytes that were held back are dropped.
func (s *Scrubber) Reader(r io.Reader) io.Reader { return &scrubbedReader{scrubber: s, source: r} }

type scrubbedReader struct {
	scrubber *Scrubber
	source   io.Reader
	buffer   []byte
	held     []byte // read, and not yet scrubbed
	replaced int    // how many bytes of held an earlier replacement already covered
	ready    []byte // scrubbed, and not yet returned
	err      error
}

func (r *scrubbedReader) Read(p []byte) (int, error) {
	for len(r.ready) == 0 {
		if r.err != nil {
			return 0, r.err
		}
		r.buffer = slices.Grow(append(r.buffer[:0], r.held...), 32<<10)
		n, err := r.source.Read(r.buffer[len(r.buffer):cap(r.buffer)])
		data := r.buffer[:len(r.buffer)+n]
		clean, end, past := r.scrubber.scrub(data, r.replaced, errors.Is(err, io.EOF))
		r.ready, r.held, r.replaced, r.err = clean, data[end:], past, r.scrubber.Error(err)
	}
	n := copy(p, r.ready)
	r.ready = r.ready[n:]
	return n, nil
}
