package promises_test

import (
	"archive/zip"
	"cmp"
	"flag"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

// A sample is a folder of what one release has stored, made with that release's binary. It is kept as testdata/KIND-N.zip.
// Its keys and its tokens guard nothing else.
type sample string

// kinds says how each kind of sample is made, and how it is used.
var kinds = map[string]struct{ store, check func(sample, *testing.T) }{
	"stored":     {sample.store, sample.check},
	"servers":    {sample.storeServers, sample.checkServers},
	"javascript": {sample.storeJavaScript, sample.checkJavaScript},
	"machine":    {sample.storeMachine, sample.checkMachine},
	"console":    {sample.storeConsole, sample.checkConsole},
}

func kindOf(file string) string {
	kind, _, _ := strings.Cut(filepath.Base(file), "-")
	return kind
}

func TestWhatEachReleaseStoredStillOpens(t *testing.T) {
	for name, kind := range kinds {
		archives, _ := filepath.Glob("testdata/" + name + "-*.zip")
		if len(archives) == 0 {
			t.Errorf("there is no sample of the kind %s", name)
		}
		for _, file := range archives {
			t.Run(filepath.Base(file), func(t *testing.T) { kind.check(unpack(t, file), t) })
		}
	}
}

var keep = flag.String("sample", "", "keep what this build stores in a new `FILE`, whose name begins with its kind, such as testdata/servers-2.zip")

func TestWhatThisBuildStoresOpens(t *testing.T) {
	kind, known := kinds[kindOf(cmp.Or(*keep, "stored"))]
	if !known {
		t.Fatalf("the name of %s begins with no kind of sample", *keep)
	}
	s := sample(t.TempDir())
	if !t.Run("store", func(t *testing.T) { kind.store(s, t) }) {
		return
	} else if *keep != "" {
		s.checkAnonymous(t)
		s.pack(t, *keep)
	}
	kind.check(s, t)
}

func (s sample) path(name string) string { return filepath.Join(string(s), name) }

// home returns a copy of the sample's home.
func (s sample) home(t *testing.T) home {
	h := newHome(t)
	testenv.Must(t, os.CopyFS(h.dir, os.DirFS(s.path("home"))))
	return h
}

// checkAnonymous ends the test if the sample names a folder of the machine that made it.
func (s sample) checkAnonymous(t *testing.T) {
	testenv.Must(t, filepath.WalkDir(string(s), func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		for _, folder := range []string{filepath.Join(os.TempDir(), "Test"), testenv.Root() + "/"} {
			if strings.Contains(read(t, path), folder) {
				t.Fatalf("%s names %s", path, folder)
			}
		}
		return nil
	}))
}

// pack writes the sample to a new file.
func (s sample) pack(t *testing.T, name string) {
	file, err := os.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	testenv.Must(t, err)
	archive := zip.NewWriter(file)
	testenv.Must(t, cmp.Or(archive.AddFS(os.DirFS(string(s))), archive.Close(), file.Close()))
}

func unpack(t *testing.T, file string) sample {
	archive, err := zip.OpenReader(file)
	testenv.Must(t, err)
	defer archive.Close()
	s := sample(t.TempDir())
	testenv.Must(t, os.CopyFS(string(s), archive))
	return s
}
