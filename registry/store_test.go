package registry_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/halter/halter/registry"
	"github.com/halter/halter/registry/internal/oci"
)

func blobPath(dir string, content []byte) string {
	return filepath.Join(dir, "blobs", "sha256", oci.Hex(registry.Digest(content)))
}

func TestAStoredModuleThatWasChangedIsRefusedAndCanBeRestored(t *testing.T) {
	dir, a := t.TempDir(), pack(t, "text")
	store := registry.OpenStore(dir)
	is(t, failure(store.Artifact(a.Digest)), fs.ErrNotExist, "halter sync")
	equal(t, tree(t, dir), "")
	install(t, store, a)
	must(t, os.WriteFile(blobPath(dir, a.Module), []byte(emptyModule+"edit"), 0o600))
	refused(t, failure(store.Blob(registry.Digest(a.Module))), "was changed", "halter sync")
	refused(t, failure(store.Artifact(a.Digest)), "was changed")
	install(t, store, a)
	same(t, ok(store.Artifact(a.Digest))(t), a)

	write(t, dir, "version", []byte("2\n"))
	refused(t, failure(registry.OpenStore(dir).Artifact(a.Digest)), "format version 2", "upgrade halter")
	refused(t, failure(registry.OpenStore(dir).Stage()), "format version 2")
}

func TestDiscardTakesBackOnlyWhatNobodyElseHas(t *testing.T) {
	dir, a, b := t.TempDir(), pack(t, "a"), pack(t, "b")
	store := registry.OpenStore(dir)
	stage := ok(store.Stage())(t)
	must(t, stage.PutArtifact(a))
	is(t, failure(store.Artifact(a.Digest)), fs.ErrNotExist)
	stage.Discard()
	refused(t, stage.Commit(), "already committed or discarded")
	install(t, store, a).Discard()
	equal(t, tree(t, dir), "lock version")

	install(t, store, a)
	install(t, store, a).Discard()
	first := install(t, store, b)
	install(t, store, b)
	first.Discard()
	same(t, ok(store.Artifact(a.Digest))(t), a)
	same(t, ok(store.Artifact(b.Digest))(t), b)
}

func TestPruneKeepsWhatIsNamedAndWhatIsBeingStaged(t *testing.T) {
	dir, kept, dropped, staged := t.TempDir(), pack(t, "kept"), pack(t, "dropped"), pack(t, "staged")
	store := registry.OpenStore(dir)
	install(t, store, kept)
	before := tree(t, dir+"/blobs")
	install(t, store, dropped)
	stage := ok(store.Stage())(t)
	must(t, stage.PutArtifact(staged))
	must(t, store.Prune(kept.Digest, registry.Digest(kept.Metadata), registry.Digest([]byte("absent"))))
	equal(t, tree(t, dir+"/blobs"), before)
	must(t, stage.Commit())
	same(t, ok(store.Artifact(staged.Digest))(t), staged)
}

func TestPruneKeepsAnUnpackedModuleUnderAnyConfigAndIndexes(t *testing.T) {
	r := remote{t, serve(t, embedded(t)), "text"}
	d := r.manifest("flat", r.blob("application/vnd.wasm.config.v0+json", []byte("{}")), r.blob(oci.LayerType, tarOf(t, file{"plugin.wasm", emptyModule})))
	for range 50 { // 2^50 paths
		d = r.index("nested", d, d)
	}
	for _, tag := range []string{"flat", "nested"} {
		store, a := registry.OpenStore(t.TempDir()), pulled(t, r.ref(tag), emptyModule)
		install(t, store, a)
		must(t, store.Prune(a.Digest))
		ok(store.Blob(registry.Digest(a.Module)))(t)
		same(t, ok(store.Artifact(a.Digest))(t), a)
	}
}

const storeVariable = "HALTER_TEST_STORE"

// churn installs, takes back, prunes and reads from several goroutines. Whatever was committed and
// not taken back must stay readable.
func churn(t *testing.T, dir string) {
	store, shared := registry.OpenStore(dir), pack(t, "shared")
	commit := func(a *registry.Artifact) *registry.Stage {
		stage, err := store.Stage()
		if err != nil {
			t.Error(err)
			return new(registry.Stage)
		}
		if err := cmp.Or(stage.PutArtifact(a), stage.Commit()); err != nil {
			t.Error(err)
		}
		return stage
	}
	var all sync.WaitGroup
	for range 4 {
		all.Go(func() {
			for round := range 4 {
				a := pack(t, fmt.Sprint(round))
				commit(a).Discard()
				commit(a)
				for _, want := range []*registry.Artifact{a, shared} {
					if _, err := store.Artifact(want.Digest); err != nil {
						t.Error(err)
					}
				}
				if err := store.Prune(shared.Digest, pack(t, "0").Digest, pack(t, "1").Digest, pack(t, "2").Digest, pack(t, "3").Digest); err != nil {
					t.Error(err)
				}
			}
		})
	}
	all.Wait()
}

func TestProcessesAndGoroutinesShareAStore(t *testing.T) {
	if dir := os.Getenv(storeVariable); dir != "" {
		churn(t, dir)
		// The process ends with a stage open, as a killed one does.
		ok(ok(registry.OpenStore(dir).Stage())(t).Put([]byte("left behind")))(t)
		return
	}
	dir := t.TempDir()
	store := registry.OpenStore(dir)
	install(t, store, pack(t, "shared"))
	var others sync.WaitGroup
	for range 2 {
		others.Go(func() {
			cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
			cmd.Env = append(os.Environ(), storeVariable+"="+dir)
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v\n%s", err, out)
			}
		})
	}
	churn(t, dir)
	others.Wait()
	ok(store.Stage())(t).Discard()
	equal(t, tree(t, dir+"/staging"), "")
	equal(t, len(strings.Fields(tree(t, dir+"/blobs"))), 5*4)
}
