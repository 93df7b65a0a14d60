package main

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

var (
	seeds = flag.Uint64("seeds", 2, "how many histories to generate")
	repo  = flag.String("repo", "", "a repository for TestAProjectsHistory to compare on, in place of the generated project")
)

const fullLog = "log --no-decorate --no-expand-tabs --no-mailmap"

func TestGeneratedHistories(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			c := generate(t, seed) // its commit-graph has only the older half
			if seed%2 == 1 {
				c.git("commit-graph", "write", "--reachable", "--changed-paths", "--split=replace")
			}
			for format, option := range map[string]string{"full": "", "patch": "-p", "names": "--name-status", "numstat": "--numstat"} {
				c.agree("log", args{"revision": "--all", "count": 1000, "format": format}, fullLog+" --all "+option)
			}
			c.agree("log", args{"first_parent": true, "format": "patch"}, fullLog+" -20 -p --first-parent")
			for _, revision := range []string{"topic..main", "main..fix/one", "main...topic", "v1.0..", "topic fix/one ^main~2", "main^!", "main^@", "light"} {
				c.agreeOnLog(args{"revision": revision}, strings.Fields(revision)...)
				c.agreeOnLog(args{"revision": revision, "paths": []string{"src"}}, append(strings.Fields(revision), "--", "src")...)
			}
			c.agreeOnLog(args{"paths": []string{"*.go", ":!src/deep"}}, "--", "*.go", ":!src/deep")
			c.agreeOnLog(args{"author": "ADA", "grep": "fixes #[12]$", "skip": 1, "count": 3}, "-i", "--author=ADA", "--grep=fixes #[12]$", "--skip=1", "-3")
			c.agreeOnLog(args{"since": "2023-11-15T08:00:00Z", "until": "2023-11-16"}, "--since=2023-11-15T08:00:00Z", "--until=2023-11-16T23:59:59Z")
			c.agreeOnLog(args{"search": "call(1"}, "-Scall(1")
			for _, name := range c.files() {
				c.agreeOnLog(args{"paths": []string{name}}, "--", name)
				if !looksBinary(c.git("show", "main:"+name)) {
					c.agreeOnBlame(args{"path": name, "revision": "main"}, "main")
				}
			}
			for _, revision := range []string{"light..main", "main...topic", "topic v1.0"} {
				for _, context := range []int{0, 3, 10} {
					c.agree("diff", args{"revision": revision, "context": context}, fmt.Sprintf("diff -U%d %s", context, revision))
				}
			}
			c.agree("diff", args{"revision": "light", "paths": []string{"src/", "my docs"}}, "diff light -- src/", "my docs")
			folder, _ := path.Split(c.files()[len(c.files())-1])
			for _, revision := range []string{"main", "topic^{/Merge}", "outer", "light:", "main:" + folder, "main:" + c.files()[len(c.files())-1]} {
				c.agree("show", args{"revision": revision}, "show --diff-merges=first-parent -p", revision)
			}
		})
	}
}

// generateProject makes a history like a programmer's. Its files hold indented functions that resemble each other,
// so a change has many possible diffs. Functions are added, edited, moved and removed, and a whole folder is renamed.
func generateProject(t *testing.T, seed uint64) *checkout {
	c, random := newCheckout(t), rand.New(rand.NewPCG(seed, 1))
	function := func() string {
		var text strings.Builder
		fmt.Fprintf(&text, "// f%d does its part.\nfunc f%[1]d() error {\n", random.IntN(10_000))
		for range 1 + random.IntN(4) {
			fmt.Fprintf(&text, []string{
				"\tif err := step(%d); err != nil {\n\t\treturn err\n\t}\n",
				"\tfor range %d {\n\t\tif done() {\n\t\t\tbreak\n\t\t}\n\t}\n\n",
				"\tcount += %d\n",
			}[random.IntN(3)], random.IntN(20))
		}
		return text.String() + "\treturn nil\n}\n"
	}
	files, folder := make([][]string, 8), "pkg"
	for i := range files {
		for range 5 + 6*i {
			files[i] = append(files[i], function())
		}
	}
	for step := range 30 {
		if step == 20 {
			c.git("mv", folder, "internal")
			folder = "internal"
		}
		for _, i := range random.Perm(len(files))[:3] {
			at := random.IntN(len(files[i]))
			switch old := files[i][at]; random.IntN(4) {
			case 0:
				files[i] = slices.Insert(files[i], at, function())
			case 1:
				files[i][at] = strings.Replace(old, "{\n", "{\n\tif done() {\n\t\treturn nil\n\t}\n", 1)
			case 2:
				files[i] = append(slices.Delete(files[i], at, at+1), old)
			default:
				files[i][at] = function()
			}
		}
		for i, functions := range files {
			c.write(fmt.Sprintf("%s/part%d.go", folder, i), "package part\n\n"+strings.Join(functions, "\n"))
		}
		c.write("logo.bin", fmt.Sprint("\x00", step/10))
		c.clock += 3600
		c.commit(fmt.Sprintf("Rework part %d\n\nThe reason is\n\tindented.", step))
	}
	return c
}

func TestAProjectsHistory(t *testing.T) {
	if *repo != "" {
		dir, err := filepath.Abs(*repo)
		testenv.Must(t, err)
		at(t, dir).agreeOnRecentHistory()
		return
	}
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) { generateProject(t, seed).agreeOnRecentHistory() })
	}
}

func (c *checkout) agreeOnRecentHistory() {
	c.agreeOnLog(args{})
	c.agree("log", args{"count": 60, "format": "numstat"}, fullLog+" -60 --numstat")
	for id := range strings.FieldsSeq(c.git("rev-list", "-30", "HEAD")) {
		c.agree("show", args{"revision": id}, "show --no-decorate --no-expand-tabs --no-mailmap --diff-merges=first-parent -p", id)
	}
	blamed, edited := 0, c.git("log", "-30", "--format=", "--name-only", "--diff-filter=MR")
	for name := range strings.SplitSeq(strings.TrimSpace(c.git("ls-tree", "-r", "--name-only", "HEAD")), "\n") {
		// git would blame a binary file too, which the tool refuses.
		if strings.Contains("\n"+edited, "\n"+name+"\n") && !strings.Contains(c.git("show", "HEAD:"+name), "\x00") {
			c.agreeOnBlame(args{"path": name, "revision": "HEAD"}, "HEAD")
			blamed++
		}
	}
	if blamed == 0 {
		c.Error("the last 30 commits edit no text file, so blame was not compared")
	}
	c.agree("status", args{}, "status --short --branch")
}

func TestRevisionSyntax(t *testing.T) {
	c := generate(t, 100)
	c.git("branch", "--set-upstream-to=topic")
	c.git("branch", "light", "main~1") // the tag of this name wins
	c.git("reset", "--hard", "HEAD")
	id, name := strings.TrimSpace(c.git("rev-parse", "topic")), c.files()[0]
	r := open(c.dir)
	defer r.close()
	for _, revision := range []string{
		"HEAD", "@", "@~", "main~3", "main^^", "main^0", "main~2^1~", ":/Merge 3", "main^{/Change.*}~1", "topic^{/Merge}^2", "main^{tree}",
		"v1.0", "v1.0^{}", "outer^{commit}", "outer^{tag}", "outer~1", "light", "heads/light", "refs/heads/fix/one", "ORIG_HEAD",
		id, id[:7], strings.ToUpper(id[:8]), strings.TrimSpace(c.git("describe", "--long", "--always", "topic")),
		"@{u}", "main@{upstream}~1", "@{1}", "HEAD@{5}", "topic@{2}", "@{-1}", "@{-3}", "main:" + name, "main^{tree}:./" + name, "HEAD:", ":" + name, ":0:" + name,
		"nothing", "main~999", "main^3", "main^{blob}", "main:missing", "topic@{u}", "main@{999}", "main..", "../config", "config", ":/(", "main/x", "fix", "",
	} {
		want, err := c.try("rev-parse", "--verify", revision)
		got := func() (id string) {
			defer func() {
				if cause := recover(); cause != nil {
					_ = cause.(failure)
				}
			}()
			return r.resolve(revision).String() + "\n"
		}()
		if err != nil && got != "" || err == nil && got != want {
			t.Errorf("%s is %q, and for git %q, %v", revision, got, want, err)
		}
	}
	var listing strings.Builder
	for line := range strings.Lines(c.git("for-each-ref", "--format=%(HEAD) %(refname)")) {
		listing.WriteString(c.git("log", "-1", "--format="+line[:len(line)-1]+" %h %cs %s", strings.TrimSpace(line[2:])))
	}
	c.expect("refs", args{}, listing.String())
}

func TestALateWalkSaysWhereToGoOn(t *testing.T) {
	c := generate(t, 101)
	r := open(c.dir)
	defer r.close()
	w, listed := &walk{repository: r}, ""
	w.add("--all")
	for commit := range w.commits {
		if listed += commit.Hash.String() + "\n"; len(listed) > 500 {
			w.deadline = time.Unix(1, 0)
		}
	}
	got, want := strings.Fields(listed+c.git(append([]string{"rev-list"}, strings.Fields(w.rest())...)...)), strings.Fields(c.git("rev-list", "--all"))
	slices.Sort(got)
	slices.Sort(want)
	if !w.timedOut || !slices.Equal(slices.Compact(got), want) {
		t.Errorf("late is %v, and the two parts have %d commits of %d", w.timedOut, len(got), len(want))
	}
}

func TestUnusualChanges(t *testing.T) {
	c := newCheckout(t)
	long := strings.Repeat("a line that stays\n", 20)
	for name, text := range map[string]string{
		"no-newline": "a\nb", "empty": "", "script": "run\n", "becomes-link": "x\n", "becomes-folder": "y\n", "tab\tand\nnewline": "1\n",
		"a/b/c/moved": long, "data.lock": "1\n", ".gitattributes": "*.lock -diff\n", "heading": strings.Repeat("é", 30) + "\n" + "x" + strings.Repeat("é", 60) + "\n \n \n \n \n1\n",
	} {
		c.write(name, text)
	}
	c.commit("First")
	for _, name := range []string{"empty", "becomes-link", "becomes-folder", "a/b/c/moved"} {
		testenv.Must(t, os.Remove(c.path(name)))
	}
	for name, text := range map[string]string{
		"no-newline": "a\nc", "becomes-folder/inside": "z\n", "tab\tand\nnewline": "2\n", "a/c/moved": long + "more\n", "data.lock": "2\n",
		"heading": strings.Repeat("é", 30) + "\n" + "x" + strings.Repeat("é", 60) + "\n \n \n \n \n2\n",
	} {
		c.write(name, text)
	}
	testenv.Must(t, os.Symlink("script", c.path("becomes-link")))
	testenv.Must(t, os.Chmod(c.path("script"), 0o700))
	c.git("add", "-A")
	c.git("update-index", "--add", "--cacheinfo", "160000,"+strings.Repeat("12", 20)+",module")
	c.git("commit", "--allow-empty-message", "-m", "")
	for format, option := range map[string]string{"patch": "-p", "names": "--name-status", "numstat": "--numstat"} {
		c.agree("log", args{"format": format}, fullLog, option)
	}
	c.agree("log", args{"format": "patch", "follow": true, "paths": []string{"a/c/moved"}}, fullLog+" -p --follow a/c/moved")
	c.agreeOnBlame(args{"path": "a/c/moved", "start_line": 19, "end_line": 21}, "-L19,21")
}

func TestOtherLayouts(t *testing.T) {
	origin := newCheckout(t)
	for i := range 4 {
		origin.write("dir/file", strings.Repeat("line\n", i+1))
		origin.commit(fmt.Sprint("Commit ", i))
	}
	for _, command := range []string{"clone --depth=2 file://" + origin.dir, "clone --bare .", "clone --shared .", "worktree add -b linked", "clone --separate-git-dir=" + t.TempDir() + "/git ."} {
		t.Run(strings.Fields(command)[1], func(t *testing.T) {
			c := at(t, t.TempDir())
			origin.git(append(strings.Fields(command), c.dir)...)
			c.agree("log", args{"format": "patch"}, fullLog+" -p")
			c.agreeOnLog(args{"revision": c.git("rev-parse", "--short", "HEAD~1")}, "HEAD~1")
			c.agreeOnBlame(args{"path": "dir/file", "revision": "HEAD"}, "HEAD")
			if !strings.Contains(command, "bare") {
				c.write("dir/file", "new\n")
				c.agreeOnWorkingTree()
			}
		})
	}
	at(t, origin.path("dir")).agreeOnLog(args{})
}

func TestErrorsSayWhatToDo(t *testing.T) {
	check := func(c *checkout, tool string, arguments args, want string) {
		t.Helper()
		if got := c.call(tool, arguments); !got.IsError || !strings.Contains(got.Text, want) {
			t.Errorf("%s %v gave %q, want %q", tool, arguments, got.Text, want)
		}
	}
	check(at(t, t.TempDir()), "log", args{}, "in no git repository")
	c := newCheckout(t)
	check(c, "log", args{}, "main has no commits yet")
	c.write("text", "1\n")
	c.write("binary", "\x00")
	c.write("large", strings.Repeat("a", maxFile+1))
	c.commit("First")
	check(c, "show", args{"revision": "text"}, "REVISION:PATH")
	check(c, "show", args{"revision": "HEAD:binary"}, "is binary")
	check(c, "show", args{"revision": "HEAD:large"}, "32 MiB")
	check(c, "show", args{"revision": "@{yesterday}"}, "until")
	check(c, "blame", args{"path": "../text"}, "outside the repository")
	check(c, "blame", args{"path": "missing"}, "no tracked file")
	check(c, "blame", args{"path": "text", "start_line": 5}, "text has 1")
	check(c, "log", args{"since": "last week"}, "not a date")
	check(c, "log", args{"follow": true}, "exactly one file")
	check(c, "diff", args{"revision": "HEAD..HEAD", "staged": true}, "one with staged")
	c.expect("diff", args{}, "")
	c.git("update-index", "--split-index")
	check(c, "status", args{}, "split or sparse")
	id := strings.TrimSpace(c.git("rev-parse", "HEAD:text"))
	c.write(".git/index", "DIRC, and no more")
	check(c, "status", args{}, "the index is damaged; git status")
	testenv.Must(t, os.Remove(c.path(".git/index")))
	testenv.Must(t, os.Remove(c.path(".git/objects/"+id[:2]+"/"+id[2:])))
	check(c, "show", args{}, "lacks the object "+id)
	c.git("config", "extensions.objectFormat", "sha256")
	check(c, "log", args{}, "uses sha256")
}

func FuzzRevisionsAndPatternsNeverPanic(f *testing.F) {
	for _, seed := range []string{"HEAD~1^{tree}:a", "@{-1}...main@{u}", ":/x", ":2:a", "^ .. ^!", "!a/**/[b\\ \n#"} {
		f.Add(seed)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		c := at(t, dir)
		if !exists(dir + "/.git") {
			c.git("init", "-b", "main")
			c.write("a", "1\n")
			c.commit("x")
		}
		c.write(".gitignore", text)
		c.write(".gitattributes", text)
		for _, tool := range []string{"log", "show", "diff", "blame", "status"} {
			if got := c.call(tool, args{"revision": text, "path": "a", "paths": []string{text}}); strings.HasPrefix(got.Text, "the plugin panicked") {
				t.Fatalf("%s of %q: %s", tool, text, got.Text)
			}
		}
	})
}
