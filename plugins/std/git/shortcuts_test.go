package main

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

// agreeOnFolders checks what status and diff do a folder at a time: they skip the folders whose trees the index
// remembers, and match each listing with the index, which sorts a folder as if its name ended in a slash.
func (c *checkout) agreeOnFolders() {
	names := strings.Fields("a-b a.c a/x a/y/z a0 b/gone/1 b/gone/2/3 b/kept c/now-file/1 c/now-folder linked/1 linked/2/3 target/1 target/2/3 assumed skipped/1")
	for i := range 300 { // more than one read of a listing returns
		names = append(names, fmt.Sprintf("wide/%s%d", strings.Repeat("n", 40+i%30), i))
	}
	for _, name := range names {
		c.write(name, "text\n"+strings.Repeat(name[len(name)-1:]+"\n", 9))
		old := time.Now().Add(-time.Hour) // so that the index is trusted
		testenv.Must(c, os.Chtimes(c.path(name), old, old))
	}
	c.commit("Folders")
	c.git("update-index", "--assume-unchanged", "assumed")
	c.git("update-index", "--skip-worktree", "skipped/1")
	c.git("rm", "-r", "b/gone", "c")
	for _, name := range []string{"a/y/z", "c/now-file", "c/now-folder/1", "b/added/1"} {
		c.write(name, "staged "+name+"\n")
		c.git("add", name)
	}
	for _, name := range []string{"linked", "skipped", "b/added/1", names[100]} {
		testenv.Must(c, os.RemoveAll(c.path(name)))
	}
	testenv.Must(c, os.Symlink("target", c.path("linked")))
	for _, name := range []string{"a-a", "a.d", "a/w", "a/y/zz", "a1", "assumed", "wide/n", "wide/z", names[200], names[300] + "x"} {
		c.write(name, "written\n")
	}
	c.write("a/y/z", "text\n"+strings.Repeat("z\n", 9)) // as it was before it was staged
	c.agreeOnWorkingTree()
	c.agree("diff", args{"revision": "HEAD", "paths": []string{"b", "c/now-*"}}, "diff HEAD -- b c/now-*")
	c.agreeOnBlame(args{"path": "assumed"})
	c.agreeOnBlame(args{"path": "skipped/1"}, "HEAD") // it is not on disk

	c.git("commit", "-m", "Staged") // now the index remembers every tree, but they are not those of HEAD~1
	c.agree("diff", args{"revision": "HEAD~1", "staged": true}, "diff --cached HEAD~1")
	c.git("reset", "--soft", "HEAD~1")
	c.agreeOnWorkingTree()
}

func TestASparseCheckout(t *testing.T) {
	c := newCheckout(t)
	c.write("in/a", "1\n")
	c.write("out/a", "1\n")
	c.commit("First")
	c.git("sparse-checkout", "set", "in")
	c.agreeOnWorkingTree()
	c.git("sparse-checkout", "set", "--sparse-index", "in")
	if got := c.answer("status", args{}); !strings.Contains(got, "split or sparse") {
		t.Errorf("got %q", got)
	}
}

func TestFolders(t *testing.T) { newCheckout(t).agreeOnFolders() }

// Blame skips the commits that leave a file alone. Here they lie between changes that undo each other, and on both sides
// of a merge.
func TestBlameSkipsOnlyWhatIsUnchanged(t *testing.T) {
	c := newCheckout(t)
	name := "dir/deep/file"
	step := func(text string) {
		for _, file := range []string{name, "other", "dir/other", "dir/deep/other"} {
			if c.clock += 3600; file == name {
				c.write(name, text)
			} else {
				c.write(file+strings.TrimSpace(c.git("branch", "--show-current")), fmt.Sprintln(c.clock))
			}
			c.commit(file)
		}
	}
	step("1\n2\n3\n4\n5\n")
	step("1\n2\nthree\n4\n5\n")
	step("1\n2\n3\n4\n5\n")
	c.git("switch", "-c", "side")
	c.clock -= 100 * 3600 // older than its parents
	step("one\n2\n3\n4\n5\n")
	c.clock += 200 * 3600
	c.git("switch", "main")
	step("1\n2\n3\n4\nfive\n")
	c.git("merge", "side")
	c.git("mv", "dir/deep", "dir/é")
	name = "dir/é/file"
	step("one\n2\n3\n4\nfive\n")
	for _, command := range []string{"status", "commit-graph write --reachable", "commit-graph write --reachable --changed-paths"} {
		c.git(strings.Fields(command)...)
		c.agreeOnBlame(args{"path": name})
		c.agreeOnBlame(args{"path": "dir/deep/file", "revision": "HEAD~4"}, "HEAD~4")
		c.agreeOnLog(args{})
	}
	c.write(".git/shallow", c.git("rev-parse", "side~6")) // the graph still has its parents
	c.agreeOnBlame(args{"path": name})
}
