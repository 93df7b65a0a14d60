package gitobjects

import (
	"bytes"
	"compress/zlib"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// fileWith returns a file whose pages have all been read.
func fileWith(data []byte) *file {
	f := &file{pager: new(pager), size: int64(len(data))}
	for number, part := range slices.Collect(slices.Chunk(data, pageSize)) {
		f.pager.pages[number] = &page{f, int64(number), part}
	}
	return f
}

// deflate compresses each part as one or more blocks of its own.
func deflate(level int, parts ...[]byte) []byte {
	var out bytes.Buffer
	w, _ := zlib.NewWriterLevel(&out, level)
	for _, part := range parts {
		_, _ = w.Write(part)
		_ = w.Flush()
	}
	_ = w.Close()
	return out.Bytes()
}

func TestInflate(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 1))
	var noise, skewed, source []byte
	for i := range 100_000 {
		noise = append(noise, byte(random.Int()))
		skewed = append(skewed, byte(random.ExpFloat64()*2)) // the rarest bytes get the longest codes
		if i%10 == 0 {
			source = fmt.Appendf(source, "%scall(%d)\n", strings.Repeat("\t", random.IntN(300)), random.IntN(5000))
		}
	}
	var z inflater
	for i, text := range [][]byte{nil, []byte("a"), []byte("abcabcabcabc, said the short text"), make([]byte, 70_000), noise, skewed, source, append(noise[:30_000:30_000], noise[:30_000]...)} {
		for _, level := range []int{zlib.NoCompression, zlib.HuffmanOnly, zlib.BestSpeed, zlib.BestCompression} {
			at := pageSize - random.IntN(20) // the stream crosses a page's end
			stream := append(make([]byte, at), deflate(level, text[:len(text)/3], text[len(text)/3:])...)
			f, got := fileWith(stream), make([]byte, len(text)+1)
			if !z.inflate(got[:len(text)], f, int64(at)) || !bytes.Equal(got[:len(text)], text) {
				t.Errorf("text %d at level %d was misread", i, level)
			}
			if z.inflate(got, f, int64(at)) || len(text) > 0 && z.inflate(got[:len(text)-1], f, int64(at)) {
				t.Errorf("text %d at level %d was accepted with a wrong size", i, level)
			}
			stream[len(stream)-1]++
			if z.inflate(got[:len(text)], fileWith(stream), int64(at)) {
				t.Errorf("text %d at level %d was accepted with a wrong checksum", i, level)
			}
		}
	}
}

func FuzzInflateAgreesWithZlib(f *testing.F) {
	for _, level := range []int{zlib.NoCompression, zlib.HuffmanOnly, zlib.BestCompression} {
		f.Add(deflate(level, []byte(strings.Repeat("tree 4b825dc642cb6eb9a060e54bf8d69288fbee4904\nparent ", 9)), []byte("end")))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		var want []byte
		r, err := zlib.NewReader(bytes.NewReader(data))
		if err == nil {
			want, err = io.ReadAll(r)
		}
		var z inflater
		got := make([]byte, len(want))
		const hasDictionary = 0x20 // Go accepts an empty one
		if ok := z.inflate(got, fileWith(data), 0); err == nil && data[1]&hasDictionary == 0 && (!ok || !bytes.Equal(got, want)) {
			t.Errorf("read as a stream, got %q, %v, want %q", got, ok, want)
		}
		got = make([]byte, len(data))
		if !z.inflate(got, fileWith(deflate([]int{zlib.HuffmanOnly, zlib.BestSpeed, zlib.DefaultCompression}[len(data)%3], data)), 0) || !bytes.Equal(got, data) {
			t.Errorf("compressed and read again, got %q", got)
		}
	})
}
