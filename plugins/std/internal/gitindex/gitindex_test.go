package gitindex

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

// newIndex returns a function that runs git in a repository with some staged files, and one that reads its index.
func newIndex(t testing.TB) (git func(stdin, command string) string, read func() []byte) {
	dir := t.TempDir()
	git = func(stdin, command string) string {
		cmd := exec.Command(testenv.Program(t, "git"), strings.Fields(command)...)
		cmd.Dir, cmd.Env, cmd.Stdin = dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}, strings.NewReader(stdin)
		return testenv.Output(t, cmd)
	}
	git("", "init")
	id := git("", "hash-object -w --stdin")
	for _, name := range []string{"a-b", "a.c", "a/b/zz/file", "a/bb/file", "a/c/file", "a0", strings.Repeat("long", 50), "z/xx/y"} {
		git("", "update-index --add --cacheinfo 100644,"+id+","+name)
	}
	git("", "write-tree")
	git(fmt.Sprintf("100644 %s 1\tz/both\n100755 %[1]s 3\tz/both\n", id), "update-index --index-info")
	git("", "update-index --skip-worktree a.c")
	return git, func() []byte {
		data, err := os.ReadFile(dir + "/.git/index")
		testenv.Must(t, err)
		return data
	}
}

// walk visits every file through Children.
func walk(entries Entries, folder string, visit func(name string, versions Entries)) {
	for name, inner := range entries.Children(folder) {
		if strings.HasSuffix(name, "/") {
			walk(entries.Within(folder, name[:len(name)-1]), folder+name, visit)
		} else {
			visit(folder+name, inner)
		}
	}
}

func TestEachVersionReadsAsInGit(t *testing.T) {
	git, read := newIndex(t)
	tree := git(fmt.Sprintf("100644 blob %s\tfile\n", git("", "hash-object --stdin")), "mktree")
	for _, version := range []string{"3", "4"} {
		git("", "update-index --index-version "+version)
		index, err := Parse(read())
		testenv.Must(t, err)
		var lines []string
		walk(index.Entries, "", func(name string, versions Entries) {
			if !slices.Equal(index.Entries.Named(name), versions) || versions[0].Unwatched != (name == "a.c") {
				t.Errorf("%s has the entries %v", name, versions)
			}
			for _, e := range versions {
				lines = append(lines, fmt.Sprintf("%o %s %d\t%s", uint32(e.Mode), e.Hash, e.Stage, name))
			}
		})
		if got, want := strings.Join(lines, "\n"), git("", "ls-files --stage"); got != want {
			t.Errorf("version %s has\n%s\nwant\n%s", version, got, want)
		}
		a := index.Root.Folder("a")
		if a.Folder("bb").Tree.String() != tree || a.Folder("c").Tree.String() != tree || !index.Root.Folder("z").Tree.IsZero() || !index.Root.Tree.IsZero() {
			t.Errorf("version %s remembers the trees %v", version, index.Root)
		}
	}
}

func TestBadNamesAreRefused(t *testing.T) {
	_, read := newIndex(t)
	for from, to := range map[string]string{"a/b/zz/file": "a/b/../file", "z/xx/y": "z/xx/.", "a/bb/file": "a/bb//ile", "a-b": "/-b", "a/c/file": "a/a/file", "a0\x00": "a/\x00"} {
		if _, err := Parse(bytes.Replace(read(), []byte(from), []byte(to), 1)); err == nil || !strings.Contains(err.Error(), "it names") {
			t.Errorf("%q gave %v", to, err)
		}
	}
}

func FuzzParse(f *testing.F) {
	git, read := newIndex(f)
	f.Add(read())
	git("", "update-index --index-version 4")
	f.Add(read())
	f.Fuzz(func(t *testing.T, data []byte) {
		index, _ := Parse(data)
		n := 0
		walk(index.Entries, "", func(name string, versions Entries) {
			if n += len(versions); name != versions[0].Name || name == "." || !fs.ValidPath(strings.ToValidUTF8(name, "?")) {
				t.Errorf("the index names %q as %q", versions[0].Name, name)
			}
		})
		if n != len(index.Entries) {
			t.Errorf("a walk finds %d of %d entries", n, len(index.Entries))
		}
	})
}
