//go:build unix

package registry_test

import (
	"archive/tar"
	"bytes"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/halter/halter/registry"
	"github.com/halter/halter/registry/internal/filetree"
	"github.com/halter/halter/registry/internal/oci"
)

const (
	treeType     = "application/vnd.halter.tree.v1.tar+zstd"
	metadataType = "application/vnd.halter.package.v1+json"
	// unpackedTree is what installedFolder gives once it has been through a package.
	unpackedTree = ". drwxr-xr-x; bin drwxr-xr-x; bin/run -> ../lib/run; lib drwxr-xr-x; lib/data -rw-r--r-- data; lib/empty drwxr-xr-x; lib/run -rwxr-xr-x program"
)

func installedFolder(t testing.TB) string {
	dir := t.TempDir()
	must(t, os.MkdirAll(filepath.Join(dir, "lib", "empty"), 0o700))
	must(t, os.Mkdir(filepath.Join(dir, "bin"), 0o700))
	write(t, dir, "lib/data", []byte("data"))
	must(t, os.Chmod(write(t, dir, "lib/run", []byte("program")), 0o700|fs.ModeSetuid))
	must(t, os.Symlink("./../lib/run", filepath.Join(dir, "bin", "run")))
	must(t, os.Symlink(write(t, t.TempDir(), "key", []byte("private")), filepath.Join(dir, "absolute")))
	must(t, os.Symlink("../..", filepath.Join(dir, "bin", "above")))
	must(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	return dir
}

func packTree(t testing.TB, dir string) *registry.Artifact {
	return ok(registry.PackTree(t.Context(), dir, []byte("{}"), nil))(t)
}

// contentOf describes each entry of a folder.
func contentOf(t testing.TB, dir string) string {
	var lines []string
	must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, _ fs.DirEntry, err error) error {
		path := filepath.Join(dir, name)
		switch mode := ok(os.Lstat(path))(t).Mode(); {
		case mode.IsRegular():
			lines = append(lines, fmt.Sprintf("%s %v %s", name, mode, ok(os.ReadFile(path))(t)))
		case mode.IsDir():
			lines = append(lines, fmt.Sprint(name, " ", mode))
		default:
			lines = append(lines, name+" -> "+ok(os.Readlink(path))(t))
		}
		return err
	}))
	return strings.Join(lines, "; ")
}

func TestATreeHasOneDigestAndGoesWhereverAPackageGoes(t *testing.T) {
	a, later := packTree(t, installedFolder(t)), installedFolder(t)
	must(t, os.Chtimes(filepath.Join(later, "lib", "data"), time.Now(), time.Unix(5, 0)))
	must(t, os.Chmod(filepath.Join(later, "lib", "data"), 0o666))
	equal(t, packTree(t, later).Digest, a.Digest)
	write(t, later, "lib/data", []byte("other"))
	other := packTree(t, later)
	equal(t, other.Digest == a.Digest, false)

	client, key, ref := new(registry.Client), newKey(t), serve(t, embedded(t))+"/server:1"
	ok(client.Push(t.Context(), ref, a))(t)
	store := registry.OpenStore(t.TempDir())
	install(t, store, ok(client.Pull(t.Context(), ref))(t))
	install(t, store, other)
	must(t, store.Prune(a.Digest))
	is(t, failure(store.Artifact(other.Digest)), fs.ErrNotExist)
	contents := registry.BundleContents{Packages: []registry.BundledPackage{{Reference: ref, Artifact: ok(store.Artifact(a.Digest))(t)}}}
	bundle := openBundle(t, createBundle(t, contents, key), key)
	inside := &registry.Client{Mirrors: ok(client.PushBundle(t.Context(), bundle, serve(t, embedded(t))))(t)}
	arrived, cache := ok(inside.Pull(t.Context(), ref))(t), t.TempDir()

	var unpacking sync.WaitGroup
	for range 4 {
		unpacking.Go(func() {
			if dir, err := arrived.UnpackTree(t.Context(), cache); err != nil || dir != a.TreeFolder(cache) {
				t.Errorf("unpacked into %q: %v", dir, err)
			}
		})
	}
	unpacking.Wait()
	equal(t, contentOf(t, a.TreeFolder(cache)), unpackedTree)
	equal(t, len(ok(os.ReadDir(cache))(t)), 1)
}

func TestAStoredTreeIsReadOnlyToUnpackItAndIsCheckedThen(t *testing.T) {
	dir, cache, a := t.TempDir(), t.TempDir(), packTree(t, installedFolder(t))
	store := registry.OpenStore(dir)
	install(t, store, a)
	var packed bytes.Buffer
	must(t, a.WriteTree(&packed))
	for _, at := range []int{0, packed.Len() / 2, packed.Len() - 1} {
		damaged := bytes.Clone(packed.Bytes())
		damaged[at] ^= 1
		must(t, os.WriteFile(blobPath(dir, packed.Bytes()), damaged, 0o600))
		stored := ok(store.Artifact(a.Digest))(t)
		is(t, stored.WriteTree(io.Discard), oci.ErrMismatch)
		refused(t, failure(stored.UnpackTree(t.Context(), cache)), "does not match its digest", "halter sync")
		equal(t, len(ok(os.ReadDir(cache))(t)), 0)
	}
	must(t, os.Remove(blobPath(dir, packed.Bytes())))
	stored := ok(store.Artifact(a.Digest))(t)
	is(t, failure(stored.UnpackTree(t.Context(), cache)), fs.ErrNotExist, "halter sync")
	ok(a.UnpackTree(t.Context(), cache))(t)
	equal(t, contentOf(t, ok(stored.UnpackTree(t.Context(), cache))(t)), unpackedTree)
}

func headersOf(t testing.TB, headers ...tar.Header) []byte {
	var b bytes.Buffer
	w := tar.NewWriter(&b)
	for _, h := range headers {
		must(t, w.WriteHeader(&h))
	}
	must(t, w.Close())
	return b.Bytes()
}

func TestAHostileTreeIsRefusedAndLeavesNothing(t *testing.T) {
	r := remote{t, serve(t, embedded(t)), "server"}
	pull := func(layers ...oci.Descriptor) (*registry.Artifact, error) {
		r.manifest("1", r.blob(oci.EmptyType, []byte("{}")), append(layers, r.blob(metadataType, []byte("{ }")))...)
		return new(registry.Client).Pull(t.Context(), r.ref("1"))
	}
	around := t.TempDir()
	for name, test := range map[string]struct {
		archive []byte
		want    string
	}{
		"a path above":         {tarOf(t, file{"../../escaped", "x"}), "not in one of the archive's folders"},
		"an absolute path":     {tarOf(t, file{around + "/escaped", "x"}), "not in one of the archive's folders"},
		"a link above":         {tarOf(t, file{"link", "-> .."}), "leads outside"},
		"an absolute link":     {tarOf(t, file{"link", "-> " + around}), "leads outside"},
		"a chain of links":     {tarOf(t, file{"here", "-> ."}, file{"link", "-> here/.."}), "leads outside"},
		"a file below a link":  {tarOf(t, file{"here", "-> ."}, file{"here/link", "-> .."}), "not in one of the archive's folders"},
		"a file over a link":   {tarOf(t, file{"link", "-> other"}, file{"link", "x"}), "exists"},
		"a hard link":          {headersOf(t, tar.Header{Name: "a", Typeflag: tar.TypeLink, Linkname: "b"}), "is not a file"},
		"a device":             {headersOf(t, tar.Header{Name: "a", Typeflag: tar.TypeChar}), "is not a file"},
		"a long name":          {tarOf(t, file{strings.Repeat("a", 1025), "x"}), "limit of 1024 bytes"},
		"a file without end":   {hugeHeader(t, "a", 5<<30), "limit of 4 GiB"},
		"a file that is short": {hugeHeader(t, "a", 1<<20), "unexpected EOF"},
	} {
		a := ok(pull(r.blob(treeType, compress(t, "+zstd", test.archive))))(t)
		t.Log(name)
		refused(t, failure(a.UnpackTree(t.Context(), filepath.Join(around, "cache"))), test.want)
		equal(t, tree(t, around), "")
	}

	one, two := r.blob(treeType, []byte("one")), r.blob(treeType, []byte("two"))
	refused(t, failure(pull(one, two)), "more than one layer of installed files")
	refused(t, failure(pull(r.blob("application/vnd.halter.tree.v2.tar+zstd", []byte("one")))), "upgrade halter")
}

func FuzzTree(f *testing.F) {
	f.Add(tarOf(f, file{"a", "x"}, file{"here", "-> ."}, file{"link", "-> here/a"}))
	f.Add(headersOf(f, tar.Header{Name: "d/", Typeflag: tar.TypeDir}, tar.Header{Name: "d/up", Typeflag: tar.TypeSymlink, Linkname: ".."}))
	f.Fuzz(func(t *testing.T, archive []byte) {
		around := ok(filepath.EvalSymlinks(t.TempDir()))(t)
		dir := filepath.Join(around, "tree")
		must(t, os.Mkdir(dir, 0o700))
		_ = filetree.Unpack(bytes.NewReader(archive), dir)
		equal(t, len(ok(os.ReadDir(around))(t)), 1)
		must(t, filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if target, err := filepath.EvalSymlinks(path); err == nil && !strings.HasPrefix(target+"/", dir+"/") {
				t.Errorf("%s leads to %s", path, target)
			}
			return err
		}))
	})
}
