package gitcopy

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

func TestTheHostGetsNothingThatIsDamaged(t *testing.T) {
	const (
		commit = `echo 2 >a; inside commit -qam new; loose() { echo $copy/objects/$(inside rev-parse $1 | sed 's|..|&/|'); }; `
		pack   = commit + `inside repack -qdl; pack=$(echo $copy/objects/pack/*.pack); chmod +w $pack; `
		absent = "1111111111111111111111111111111111111111"
	)
	for name, c := range map[string]struct{ script, problem, history string }{
		"a pack":                    {pack, "", "new first"},
		"a pack with a wrong index": {pack + "echo >other; mv -f other ${pack%pack}idx", "", "new first"},
		"a pack that is cut short":  {pack + "truncate -s -30 $pack", "halter deleted objects/pack", "first"},
		"a pack with another name":  {pack + "for x in pack idx; do mv ${pack%pack}$x $copy/objects/pack/pack-" + absent + ".$x; done", "does not match", "first"},
		"a file with other content": {commit + "cp -f $(loose $(echo 3 | inside hash-object -w --stdin)) $(loose HEAD:a)", "does not match", "first"},
		"bytes after an object":     {commit + "chmod +w $(loose HEAD); echo >>$(loose HEAD)", "does not match", "first"},
		"a missing tree":            {commit + "rm -f $(loose HEAD^{tree})", `"refs/heads/main" was undone`, "first"},
		"a large file":              {"mkdir -p $copy/lfs/objects/aa/aa; echo >$copy/lfs/objects/aa/aa/" + strings.Repeat("a", 64), "does not match", "first"},
		"one bad ref of two":        {commit + "echo " + absent + " >$copy/refs/tags/v", `"refs/tags/v" was undone`, "new first"},
		"a branch that is a file":   {"git rev-parse HEAD:a >$copy/refs/heads/main", "was undone", "first"},
		"a missing HEAD":            {"echo " + absent + " >$copy/HEAD", "HEAD was undone", "first"},
		"a missing staged file":     {"inside update-index --add --cacheinfo 100644," + absent + ",c", "bad object", "first"},
		"a missing autostash":       {"mkdir $copy/rebase-merge; echo " + absent + " >$copy/rebase-merge/autostash; rm $copy/index", "deleted", "first"},
		"text in shallow":           {"echo text >$copy/shallow", "not a list", "first"},
		"a replacement":             {"inside replace HEAD $(inside commit-tree -m forged HEAD^{tree})", "in place of another", "first"},
		"a new repository":          {"rm -rf $copy/*; inside init -qb main; inside add .; inside commit -qm anew", "only a copy", "first"},
		"another worktree's branch": {commit + "inside update-ref refs/heads/wt HEAD", "outside the workspace", "new first"},
		"and its removal":           {"inside update-ref -d refs/heads/wt", "outside the workspace", "first"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, "git worktree add -qb wt "+t.TempDir())
			r.run(c.script)
			r.sync(c.problem)
			r.prints("git log --format=%s | xargs; git log --format=%s wt; git fsck --no-dangling --connectivity-only 2>&1; git gc -q; find .git -name 'tmp_*' -o -path '*lfs*' -type f",
				c.history+"\nfirst")
		})
	}
}

func TestFetchingIntoAShallowOrPartialClone(t *testing.T) {
	const clone = `for i in 2 3 4; do echo $i >a; git commit -qam $i; done; git config uploadpack.allowFilter true
		mv .git .origin; git clone -q --no-checkout %s file://$PWD/.origin new; mv new/.git .; rmdir new; git reset -q --hard; echo .origin >.git/info/exclude`
	const log = "git log --format=%s origin/main | xargs"
	r := newRig(t, fmt.Sprintf(clone, "--depth 1"))
	r.run("rm $copy/shallow")
	r.sync("shallow was undone")
	r.run("inside fetch -q --deepen 1")
	r.sync("")
	r.prints(log, "4 3")
	r.run("inside fetch -q --unshallow")
	r.sync("")
	r.prints(log+"; git fsck", "4 3 2 first")

	r = newRig(t, fmt.Sprintf(clone, "--filter blob:none"))
	r.run("echo 5 >a; git --git-dir=.origin --work-tree=. commit -qam 5; echo 4 >a; inside fetch -q; inside reset -q HEAD~2")
	r.sync("")
	r.prints(log+"; git log -1 --format=%s", "5 4 3 2 first\n2")
}

func TestAGitInTheWorkspaceIsNeverRun(t *testing.T) {
	want := testenv.Program(t, "git")
	top, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	link := filepath.Join(t.TempDir(), "link")
	testenv.Must(t, os.WriteFile(filepath.Join(top, "git"), nil, 0o755))
	testenv.Must(t, os.Symlink(top, link))
	t.Setenv("PATH", top+":"+link+":"+os.Getenv("PATH"))
	if got, err := Program(top); got != want {
		t.Errorf("got %s, %v", got, err)
	}
}

func FuzzLooseObject(f *testing.F) {
	f.Add([]byte("blob 2\x00a\n"))
	f.Add([]byte("blob 3\x00a\n"))
	f.Fuzz(func(t *testing.T, object []byte) {
		var file bytes.Buffer
		w := zlib.NewWriter(&file)
		_, _ = w.Write(object)
		testenv.Must(t, w.Close())
		id := sha1.Sum(object)
		name := fmt.Sprintf("objects/%x/%x", id[:1], id[1:])
		header, body, _ := bytes.Cut(object, []byte{0})
		want := objectHeader.MatchString(string(header)+"\x00") && len(header) < len(object) && bytes.HasSuffix(header, fmt.Append(nil, " ", len(body)))
		if checkLoose(&file, name) != want || checkLoose(bytes.NewReader(object), name) {
			t.Errorf("want %v", want)
		}
	})
}
