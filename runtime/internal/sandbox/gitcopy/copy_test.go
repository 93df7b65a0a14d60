package gitcopy

import (
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/test/testenv"
)

// A rig is a repository with a writable copy.
type rig struct {
	*Copy
	t   *testing.T
	top string
}

func newRig(t *testing.T, setup string) rig {
	testenv.Program(t, "git")
	top, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	shell(t, top, "git init -qb main; echo 1 | tee a >b; git add .; git commit -qm first;"+setup)
	at := t.TempDir() // It stands in for the mount of the host's objects.
	testenv.Must(t, os.Symlink(filepath.Join(top, ".git"), filepath.Join(at, "host")))
	r, _ := Find(top)
	made, err := New(r, Options{Parent: t.TempDir(), Unfinished: t.TempDir(), At: at, Writable: true, UID: os.Getuid(), GID: os.Getgid()})
	testenv.Must(t, err)
	t.Cleanup(func() { testenv.Must(t, made.Close()) })
	return rig{made, t, top}
}

// run runs a script in which "inside" is git with the copy as its git folder.
func (r rig) run(script string) string {
	r.t.Helper()
	return shell(r.t, r.top, "copy="+r.Mounts[0].Source+`; inside() { git --git-dir=$copy --work-tree=. "$@"; }; `+script)
}

func (r rig) sync(problem string) {
	r.t.Helper()
	problems, _ := r.Sync()
	if got := strings.Join(problems, " "); !strings.Contains(got, problem) || problem == "" && got != "" {
		r.t.Errorf("the problems are %q, want %q", got, problem)
	}
}

func (r rig) prints(script, want string) {
	r.t.Helper()
	if got := r.run(script); got != want {
		r.t.Errorf("%s printed %q, want %q", script, got, want)
	}
}

func TestNothingOfTheHostIsMountedWritable(t *testing.T) {
	r := newRig(t, "mkdir -p .git/lfs .git/modules .git/hooks")
	for _, m := range r.Mounts {
		if m.Writable && !config.Inside(m.Source, r.options.Parent) {
			t.Errorf("%s is writable", m.Source)
		}
	}
}

func TestRefsAndObjects(t *testing.T) {
	const list = " for-each-ref --format='%(refname:short)=%(subject)' refs/heads refs/tags | xargs"
	for name, c := range map[string]struct{ script, problem, want string }{
		"the host packs":            {"inside commit -q --allow-empty -m new; git branch h; git pack-refs --all", "", "h=first loose=first main=new old=first v1=tag"},
		"both sides pack":           {"inside branch s; inside pack-refs --all; git branch h; git pack-refs --all", "", "h=first loose=first main=first old=first s=first v1=tag"},
		"the sandbox repacks":       {"inside commit -q --allow-empty -m new; inside gc -q", "", "loose=first main=new old=first v1=tag"},
		"each side deletes":         {"inside branch -qD old; inside tag -d v1; git branch -qD loose", "", "main=first"},
		"a branch becomes a folder": {"inside branch -m old old/x; git branch -m loose loose/y", "", "loose/y=first main=first old/x=first v1=tag"},
		"a branch meets a folder":   {"inside branch d/x; git branch d; git pack-refs --all", "at the same time", "d=first loose=first main=first old=first v1=tag"},
		"both sides commit":         {"inside commit -q --allow-empty -m ours; git commit -q --allow-empty -m theirs", "is kept as", "loose=first main=theirs old=first v1=tag"},
		"text in a ref":             {"echo '[core]' >$copy/refs/heads/main", "neither an object", "loose=first main=first old=first v1=tag"},
		"packed-refs is deleted":    {"rm $copy/packed-refs", "", "loose=first main=first old=first v1=tag"},
		"links":                     {"ln -s ../.. $copy/refs/heads/d; ln -s $PWD $copy/objects/zz; ln -s $PWD $copy/lfs; ln -s $PWD/a $copy/objects/pack/pack-$(git rev-parse HEAD).idx", "neither an object", "loose=first main=first old=first v1=tag"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "git branch old; git tag -am tag v1; git pack-refs --all; git branch loose")
			r.run(c.script)
			r.sync(c.problem)
			r.sync("")
			r.prints("git"+list+"; inside"+list, c.want+"\n"+c.want)
			r.prints("git fsck --no-dangling; find .git -type l -o -name '*.lock' -o -name 'tmp_*'", "")
		})
	}
}

func TestOnlyNewObjectsReachTheHost(t *testing.T) {
	r := newRig(t, "")
	large := fmt.Sprintf("lfs/objects/aa/aa/%x", sha256.Sum256([]byte("other\n")))
	r.run(`old=objects/$(git rev-parse HEAD:a | sed 's|..|&/|'); cd $copy; mkdir -p $(dirname $old) lfs/objects/aa/aa
		echo other | tee $old objects/info/packs objects/pack/notes lfs/notes >` + large)
	r.sync("")
	r.prints("git show HEAD:a; find .git/objects/info .git/objects/pack .git/lfs -type f", "1\n.git/"+large)
}

func TestAnUndoWritesNothingThroughALink(t *testing.T) {
	r := newRig(t, "")
	config := r.run("cat .git/config")
	r.run("mkdir $copy/refs/heads/d; echo '[user]' >$copy/refs/heads/d/config; echo ref: refs/heads/d/config >$copy/HEAD")
	r.sync("neither an object")
	r.run("rm -rf $copy/refs/heads/d $copy/index; ln -s ../.. $copy/refs/heads/d")
	r.Sync()
	r.prints("cat .git/config; find .git -type l", config)
}

func TestABranchWaitsForItsIndex(t *testing.T) {
	r := newRig(t, "")
	r.run("echo 2 >a; inside commit -qam new; touch .git/index.lock")
	r.sync("holds index.lock")
	r.prints("git log --format=%s; rm .git/index.lock", "first")
	r.sync("")
	r.prints("git log --format=%s; git status -s", "new\nfirst")
}

func TestUncommittedWorkOutlastsTheCopy(t *testing.T) {
	const rebase = "echo mine >b; ! inside rebase -q --autostash --exec false --root >/dev/null 2>&1"
	kill := func(r rig) { r.release(); testenv.Must(r.t, Rescue(r.options.Parent)) }
	for name, c := range map[string]struct {
		script string
		end    func(rig)
	}{
		"a kill after two stashes": {"echo mine >b; inside stash -q; echo 2 >a; inside stash -q", kill},
		"a kill after a commit":    {"echo mine >b; inside commit -qam new", kill},
		"a kill in a rebase":       {rebase, kill},
		"the end, in a rebase":     {rebase, rig.HandOver},
		"the end, with a lock":     {"echo mine >b; inside commit -qam new; touch .git/index.lock", func(r rig) { testenv.Must(r.t, r.Close()) }},
		"an undo of a rebase":      {rebase + "; rm $copy/index", func(r rig) { r.sync("is kept as") }},
		"an undo of a commit":      {"echo mine >b; inside commit -qam new; git update-index --chmod=+x a", func(r rig) { r.sync("is kept as") }},
		"both sides stash":         {"echo mine >b; inside stash -q; echo 2 >a; inside stash -q; echo 3 >a; git stash -q", func(r rig) { r.sync("is kept as") }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "")
			r.run(c.script)
			c.end(r)
			r.prints("git log --format=%s main; git for-each-ref --format='%(refname):b' refs/halter/saved | xargs git show | grep -m1 mine", "first\nmine")
		})
	}
}

func TestAWriteYieldsToAChangeInPlace(t *testing.T) {
	r := newRig(t, "")
	host := &r.folders[0].host
	was, err := host.read("logs/HEAD", maxFile)
	testenv.Must(t, err)
	r.run("git commit -q --allow-empty -m host")
	if host.write("logs/HEAD", was, was.info) == nil {
		t.Error("the line that git appended was overwritten")
	}
	if host.swapRef("refs/heads/main", r.run("git rev-parse HEAD^"), "") == nil {
		t.Error("a branch that had moved was deleted")
	}
}

func FuzzPackedRefs(f *testing.F) {
	id := strings.Repeat("a", 40)
	f.Add("# pack-refs with: peeled\n"+id+" refs/tags/a\n^"+id+"\n"+id+" refs/tags/b\n", "refs/tags/a")
	f.Fuzz(func(t *testing.T, text, name string) {
		want := parsePacked(text)
		for name := range want {
			if !filepath.IsLocal(name) || !isRef(name) {
				t.Errorf("%q is taken for a ref", name)
			}
		}
		if delete(want, name); isRef(name) && !maps.Equal(parsePacked(string(withoutPacked(text, name))), want) {
			t.Error("another ref changed")
		}
	})
}

func TestWhatReachesTheHost(t *testing.T) {
	for name, c := range map[string]struct{ script, problem, status string }{
		"a staged file":           {"echo 2 >a; inside add a", "", "M  a"},
		"the host only refreshes": {"echo 2 >a; inside add a; touch -d 2001-01-01 b; git status", "", "M  a"},
		"both sides stage":        {"echo 2 | tee a >b; inside add a; git add b", "at the same time", " M a\nM  b"},
		"a lock on the host":      {"echo 2 >a; inside add a; touch .git/index.lock", "holds index.lock", " M a"},
		"a path in .git":          {"mkdir .gix; echo >.gix/config; inside add .gix; rm -r .gix; sed -i s/.gix/.GIT/ $copy/index", "may check out", ""},
		"a split index":           {"inside update-index --split-index", "split or sparse", ""},
		"a pipe":                  {"rm $copy/index; mkfifo $copy/index", "deleted", ""},
		"a link":                  {"ln -sf $PWD/a $copy/HEAD", "neither a branch", ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "")
			r.run(c.script)
			r.sync(c.problem)
			r.prints("git status -sb", strings.TrimSpace("## main\n"+c.status))
		})
	}
}

func TestASubfolderShowsOnlyARepositoryThatTracksIt(t *testing.T) {
	testenv.Program(t, "git")
	top, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	shell(t, top, "git init -q; mkdir tracked track; touch tracked/a track/a; git add tracked")
	found := func(name string) bool { _, ok := Find(filepath.Join(top, name)); return ok }
	if !found("tracked") || found("track") {
		t.Errorf("tracked: %v, untracked: %v", found("tracked"), found("track"))
	}
	if t.Setenv("HOME", top); found("tracked") {
		t.Error("the repository of the home folder is shown")
	}
}
