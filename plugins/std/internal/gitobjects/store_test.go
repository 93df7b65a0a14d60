package gitobjects

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/go-git/go-git/v5/plumbing"

	"github.com/halter/halter/internal/test/testenv"
)

// A bare is a bare repository.
type bare struct {
	testing.TB
	dir string
}

func (b bare) git(stdin, command string) string {
	b.Helper()
	cmd := exec.Command(testenv.Program(b, "git"), strings.Fields(command)...)
	cmd.Dir, cmd.Env, cmd.Stdin = b.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}, strings.NewReader(stdin)
	out, err := cmd.Output()
	testenv.Must(b, err)
	return string(out)
}

var paths = []string{"a", "ab", "abc", "dir/four", "dir/deep/file.go", "é"}

// newBare makes a history in which each commit changes one of paths, to a text of up to so many lines. Some commits merge
// two or four parents, and the last has a date that needs 33 bits.
func newBare(t testing.TB, commits, lines int) bare {
	b := bare{t, t.TempDir()}
	b.git("", "init --bare -b main")
	var script strings.Builder
	for n := 1; n <= commits; n++ {
		fmt.Fprintf(&script, "commit refs/heads/main\nmark :%d\ncommitter C <c@example.com> %d +0200\ndata 0\n", n, int64(n/commits)<<32+int64(n)*1000)
		for parent := 2; parent < n && (parent == 2 && n%5 == 0 || parent <= 4 && n%7 == 0); parent++ {
			fmt.Fprintf(&script, "merge :%d\n", n-parent)
		}
		fmt.Fprintf(&script, "M 100644 inline %s\ndata <<END\n", paths[n%len(paths)])
		for line := range lines * n / commits {
			fmt.Fprintln(&script, "the line number", line)
		}
		fmt.Fprintf(&script, "%d\nEND\n", n)
	}
	b.git(script.String(), "-c fastimport.unpackLimit=0 fast-import --quiet")
	return b
}

func (b bare) open(maxBlob int64) *Store {
	s, err := Open([]string{b.dir + "/objects"}, maxBlob)
	testenv.Must(b, err)
	b.Cleanup(s.Close)
	return s
}

func (b bare) packFile(extension string) string {
	names, _ := filepath.Glob(b.dir + "/objects/pack/*" + extension)
	return names[0]
}

func (b bare) agreeOnObjects(layout string) {
	const maxBlob = 100_000
	s := b.open(maxBlob)
	for line := range strings.Lines(b.git("", "cat-file --batch-all-objects --batch-check")) {
		id := plumbing.NewHash(line[:2*idSize])
		o, err := s.Read(id)
		if err != nil || fmt.Sprintln(id, o.Type, o.Size) != line || (o.Data == nil) != (o.Size > maxBlob) || o.Data != nil && plumbing.ComputeHash(o.Type, o.Data) != id {
			b.Fatalf("%s: %q is a %s of %d bytes, with %d read: %v", layout, line, o.Type, o.Size, len(o.Data), err)
		}
		if ids, err := s.WithPrefix(line[:7]); !slices.Equal(ids, []plumbing.Hash{id}) {
			b.Fatalf("%s: %s starts %v: %v", layout, line[:7], ids, err)
		}
		id[idSize-1]++
		if _, err := s.Read(id); !errors.Is(err, plumbing.ErrObjectNotFound) {
			b.Fatalf("%s: reading an unknown id gave %v", layout, err)
		}
	}
	if len(s.pager.open) > maxOpen {
		b.Errorf("%s: %d files are open", layout, len(s.pager.open))
	}
}

func TestEveryLayoutOfObjects(t *testing.T) {
	b := newBare(t, 24, 6000)
	b.git("", "repack -adf")
	b.agreeOnObjects("deltas by offset")
	b.git("", "-c repack.useDeltaBaseOffset=false -c pack.compression=0 repack -adF")
	b.agreeOnObjects("deltas by id, not compressed")
	testenv.Must(t, os.Remove(b.packFile(".idx")))
	b.git("", "index-pack --index-version=2,100 "+b.packFile(".pack"))
	b.agreeOnObjects("offsets of 64 bits")

	whole := b.packFile(".pack")
	pack, err := os.ReadFile(whole)
	testenv.Must(t, errors.Join(err, os.Remove(whole)))
	b.git(string(pack), "unpack-objects")
	b.agreeOnObjects("loose, beside an index without a pack")
	for _, id := range strings.Fields(b.git("", "rev-list main"))[:maxOpen/2+2] {
		b.git(id+"\n", "pack-objects objects/pack/pack")
	}
	b.agreeOnObjects("many packs")
}

func TestADamagedIndexHidesOnlyItsOwnPack(t *testing.T) {
	b := newBare(t, 3, 1)
	ids := strings.Fields(b.git("", "rev-list main"))
	index := b.packFile(".idx")
	whole, err := os.ReadFile(index)
	testenv.Must(t, errors.Join(err, os.Chmod(index, 0o600)))
	b.git(ids[0]+"\n", "pack-objects objects/pack/a") // listed before the damaged one
	b.git(ids[1]+"\n", "pack-objects objects/pack/z")
	loose := strings.TrimSpace(b.git("text", "hash-object -w --stdin"))
	for _, damaged := range [][]byte{nil, []byte("not an index"), whole[:1040], whole[:len(whole)-50]} {
		testenv.Must(t, os.WriteFile(index, damaged, 0o600))
		s := b.open(100)
		if _, err := s.Read(plumbing.NewHash(ids[2])); err == nil || !strings.Contains(err.Error(), index) {
			t.Errorf("with an index of %d bytes, reading from its pack gave %v", len(damaged), err)
		}
		for _, id := range []string{ids[0], ids[1], loose} {
			if o, err := s.Read(plumbing.NewHash(id)); err != nil || plumbing.ComputeHash(o.Type, o.Data).String() != id {
				t.Errorf("with an index of %d bytes, %s is %q: %v", len(damaged), id, o.Data, err)
			}
		}
	}
}

func TestTheGraphAgreesWithTheCommits(t *testing.T) {
	b := newBare(t, 30, 0)
	ids := strings.Fields(b.git("", "rev-list main"))
	check := func(layout string, layers, missing int) {
		s := b.open(0)
		g, skipped := s.Graph(), 0
		for i, name := range ids {
			id := plumbing.NewHash(name)
			o, _ := s.Read(id)
			want, err := ParseCommit(o.Data)
			testenv.Must(t, err)
			got, ok := g.Commit(id)
			if ok != (i >= missing) || ok && (got.Tree != want.Tree || got.Date != want.Date || !slices.Equal(got.Parents, want.Parents)) {
				t.Fatalf("%s: commit %d is %v, %v, want %v", layout, i, got, ok, want)
			}
			for p, path := range paths {
				if may := got.MayChange(KeyOf(path)); !may && p == (len(ids)-i)%len(paths) {
					t.Errorf("%s: commit %d is said not to change %s", layout, i, path)
				} else if !may {
					skipped++
				}
			}
		}
		if len(g.layers) != layers || skipped < 3*(len(ids)-missing) {
			t.Errorf("%s: there are %d layers, whose filters rule out %d changes", layout, len(g.layers), skipped)
		}
	}
	for layer, newest := range []int{20, 9, 3} {
		b.git(ids[newest]+"\n", "commit-graph write --stdin-commits --changed-paths --split=no-merge")
		check("split", layer+1, newest)
	}
	b.git("", "commit-graph write --reachable --changed-paths")
	check("one file", 1, 0)
	testenv.Must(t, os.Chmod(b.dir+"/objects/info/commit-graph", 0o600))
	testenv.Must(t, os.Truncate(b.dir+"/objects/info/commit-graph", 1500))
	check("cut short", 0, len(ids))
}

func TestTheCacheKeepsToItsSize(t *testing.T) {
	var c cache
	data := make([]byte, 1<<20)
	for key := range int64(1000) {
		c.put(key+1, Object{Size: key, Data: data})
		if o := c.get(key + 1); o == nil || o.Size != key {
			t.Fatalf("object %d is %v", key, o)
		}
	}
	held := 0
	for _, slot := range c.slots {
		held += len(slot.Data)
	}
	if held > maxCachedBytes+len(data) || held < maxCachedBytes/2 {
		t.Errorf("the cache holds %d bytes", held)
	}
}

// The fuzzer writes over a part of a pack, its index or the commit-graph, or cuts the file short.
func FuzzDamagedFilesNeverPanic(f *testing.F) {
	b := newBare(f, 8, 40)
	b.git("", "repack -adf")
	b.git("", "commit-graph write --reachable --changed-paths")
	names := []string{b.packFile(".pack"), b.packFile(".idx"), b.dir + "/objects/info/commit-graph"}
	ids := strings.Fields(b.git("", "cat-file --batch-all-objects --batch-check=%(objectname)"))
	for which := range uint8(len(names)) {
		for at := uint16(0); at < 2000; at += 97 {
			f.Add(which, at, []byte("\xff\xff\xff\xff")[:at%5])
		}
	}
	f.Fuzz(func(t *testing.T, which uint8, at uint16, patch []byte) {
		name := names[int(which)%len(names)]
		original, err := os.ReadFile(name)
		testenv.Must(t, errors.Join(err, os.Chmod(name, 0o600)))
		defer func() { testenv.Must(t, os.WriteFile(name, original, 0o600)) }()
		damaged := slices.Clone(original)
		if copy(damaged[int(at)%len(damaged):], patch) == 0 {
			damaged = damaged[:int(at)%len(damaged)]
		}
		testenv.Must(t, os.WriteFile(name, damaged, 0o600))
		s, err := Open([]string{b.dir + "/objects"}, 1<<20)
		if err != nil {
			return
		}
		defer s.Close()
		g := s.Graph()
		for _, id := range ids {
			if o, err := s.Read(plumbing.NewHash(id)); err == nil && o.Data != nil && int64(len(o.Data)) != o.Size {
				t.Errorf("%s has %d bytes of %d", id, len(o.Data), o.Size)
			}
			c, _ := g.Commit(plumbing.NewHash(id))
			c.MayChange(KeyOf("a"))
			_, _ = s.WithPrefix(id[:4])
		}
	})
}

func FuzzContentNeverPanics(f *testing.F) {
	id := strings.Repeat("ab", idSize)
	f.Add([]byte("tree " + id + "\nparent " + id + "\nauthor A <a> 1 +0000\ncommitter C <c> 2 +0000\n\n"))
	f.Add([]byte("100664 a\x00" + id[:idSize] + "40000 b c\x00" + id[:idSize]))
	f.Add([]byte("\x04\x05\x91\x01\x03\x02xy"))
	f.Fuzz(func(t *testing.T, data []byte) {
		_, _ = ParseCommit(data)
		if _, size, _ := deltaSizes(data); size < 1<<20 {
			_, _ = (&pack{file: new(file)}).applyDelta([]byte("base"), data)
		}
		entries, _ := ParseTree(data)
		_, _ = FindInTree(data, "a")
		if len(entries) > 0 {
			if found, err := FindInTree(data, entries[0].Name); found != entries[0] {
				t.Errorf("found %v, %v, want %v", found, err, entries[0])
			}
		}
	})
}
