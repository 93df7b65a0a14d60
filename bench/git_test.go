package bench

import (
	"bufio"
	"encoding/json"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

var keptRepositories = flag.String("repositories", "", "a folder in which to keep the generated git repositories for the next run")

// A repository is a generated one, which both git and std/git read.
type repository struct {
	b   *testing.B
	dir string
}

// newRepository returns the repository that fill makes.
func newRepository(b *testing.B, name string, fill func(repository)) repository {
	r := repository{b, filepath.Join(*keptRepositories, name)}
	if *keptRepositories == "" {
		r.dir = b.TempDir()
	} else if _, err := os.Stat(r.dir); err == nil {
		return r
	}
	testenv.Must(b, os.MkdirAll(r.dir, 0o700))
	r.git("init", "-b", "main")
	fill(r)
	return r
}

func (r repository) command(words ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Program(r.b, "git"), words...)
	cmd.Dir, cmd.Env = r.dir, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1", "GIT_OPTIONAL_LOCKS=0"}
	return cmd
}

func (r repository) git(words ...string) string {
	out, err := r.command(words...).Output()
	testenv.Must(r.b, err)
	return string(out)
}

func (r repository) write(name, text string) {
	testenv.Must(r.b, os.WriteFile(filepath.Join(r.dir, name), []byte(text), 0o600))
}

// An importer writes commits to git fast-import.
type importer struct {
	*bufio.Writer
	commits int
}

func (r repository) importHistory(write func(*importer)) {
	cmd := r.command("fast-import", "--quiet")
	in, err := cmd.StdinPipe()
	testenv.Must(r.b, err)
	testenv.Must(r.b, cmd.Start())
	history := &importer{Writer: bufio.NewWriter(in)}
	write(history)
	testenv.Must(r.b, history.Flush())
	testenv.Must(r.b, in.Close())
	testenv.Must(r.b, cmd.Wait())
}

// commit starts a commit and returns its number, by which later commits name it as a parent.
func (i *importer) commit(parents ...int) int {
	i.commits++
	who := fmt.Sprintf("Author %d <author%[1]d@example.com> %d +0100", i.commits%97, 1_500_000_000+i.commits*3600)
	message := fmt.Sprintf("Handle case %d when the queue is empty\n\nThe worker used to wait for ever, because nothing woke it after the last job.\n", i.commits)
	fmt.Fprintf(i, "commit refs/heads/main\nmark :%d\nauthor %s\ncommitter %[2]s\ndata %d\n%s", i.commits, who, len(message), message)
	for n, parent := range parents {
		fmt.Fprintf(i, "%s :%d\n", []string{"from", "merge"}[n], parent)
	}
	return i.commits
}

func (i *importer) file(name, text string) {
	fmt.Fprintf(i, "M 100644 inline %s\ndata %d\n%s\n", name, len(text), text)
}

// sourceName names the nth file of a project that has 10 files in a folder, four levels down.
func sourceName(n int) string {
	return fmt.Sprintf("service%d/module%d/package%d/part%d/source_file_%d.go", n%20, n/20%10, n/2000%10, n/20000, n)
}

// compareWithGit times a tool of std/git in a running server beside a command of git, and checks that their answers are equal.
func (r repository) compareWithGit(b *testing.B, tool string, arguments map[string]any, command string, reword func(string) string) {
	h := newHome(b, "")
	testenv.Output(b, h.command("add", "std/git", "--yes"))
	cmd := h.command("serve", "--workspace", r.dir)
	s := start(b, cmd)
	defer s.stop()
	arguments["limit"] = 500_000
	var ours, theirs string
	compare(b,
		func() time.Duration { return timed(func() { ours = s.call(tool, arguments) }) },
		func() time.Duration { return timed(func() { theirs = r.git(strings.Fields(command)...) }) })
	b.ReportMetric(statusMiB(b, cmd, "VmHWM"), "MiB")
	var reply struct {
		Result struct{ Content []struct{ Text string } }
	}
	testenv.Must(b, json.Unmarshal([]byte(ours), &reply))
	if got, want := reply.Result.Content[0].Text, reword(theirs); got != want {
		b.Fatalf("%s answered\n%.1000s\nand git\n%.1000s", tool, got, want)
	}
}

// BenchmarkGitStatus has 200,000 files in 22,000 folders, and a few changes of each kind. The target is 5 times git's time.
func BenchmarkGitStatus(b *testing.B) {
	const files = 200_000
	r := newRepository(b, "status", func(r repository) {
		r.importHistory(func(history *importer) {
			history.commit()
			history.file(".gitignore", "*.o\n*.log\n/build/\nnode_modules/\n")
			for n := range files {
				history.file(sourceName(n), fmt.Sprintf("package part\n\nconst number = %d\n", n))
			}
		})
		r.git("reset", "--hard")
		for n := 0; n < files; n += 9973 {
			r.write(sourceName(n), "staged\n")
			r.write(sourceName(n+1), "changed\n")
			r.write(sourceName(n+2)+".new", "untracked\n")
			r.write(sourceName(n+3)+".o", "ignored\n")
			testenv.Must(b, os.Remove(filepath.Join(r.dir, sourceName(n+4))))
		}
		// Both sides would read each file that is as new as the index.
		time.Sleep(time.Second)
		staged := []string{"add"}
		for n := 0; n < files; n += 9973 {
			staged = append(staged, sourceName(n))
		}
		r.git(staged...)
	})
	r.compareWithGit(b, "git-status", map[string]any{}, "status --short --branch", func(text string) string { return text })
}

// BenchmarkGitBlame has 50,000 commits, of which one in ten is a merge, in a project of 2,000 files. One commit in 200
// edits the blamed file, which has about 1,000 lines. A fresh clone has no commit-graph, git gc writes one, and git's
// filters of changed paths are an option. The target is 5 times git's time.
func BenchmarkGitBlame(b *testing.B) {
	const commits, files, blamed = 50_000, 2000, "service7/module3/package0/part0/engine.go"
	r := newRepository(b, "blame", func(r repository) {
		random := rand.New(rand.NewPCG(1, 2))
		line := func() string {
			return []string{"\n", "\t}\n", fmt.Sprintf("\tif err := step%d(ctx); err != nil {\n", random.Int32()), fmt.Sprintf("\t\ttotal += %d\n", random.Int32())}[random.IntN(4)]
		}
		var lines []string
		for range 1000 {
			lines = append(lines, line())
		}
		r.importHistory(func(history *importer) {
			tip := history.commit()
			history.file(blamed, strings.Join(lines, ""))
			for n := range files {
				history.file(sourceName(n), fmt.Sprintln("package part //", n))
			}
			edit := func() (name, text string) {
				if random.IntN(200) > 0 {
					return sourceName(random.IntN(files)), fmt.Sprintln("package part //", random.Int64())
				}
				at := random.IntN(len(lines) - 3)
				lines = slices.Replace(lines, at, at+1+random.IntN(3), line(), line())
				return blamed, strings.Join(lines, "")
			}
			for history.commits < commits {
				base := tip
				tip = history.commit(base)
				history.file(edit())
				if history.commits%10 == 8 {
					side := history.commit(base)
					name, text := edit()
					history.file(name, text)
					tip = history.commit(tip, side)
					history.file(name, text)
				}
			}
		})
		r.git("repack", "-adf") // fast-import's own deltas are unlike those of a clone
		r.git("reset", "--hard")
	})
	blameLine := regexp.MustCompile(`(?m)^(\w{10})\w*\t\( *(.*?)\t(.*?)\t(\d+)\)`)
	for _, c := range []struct{ name, option string }{{"clone", ""}, {"commit-graph", "--no-changed-paths"}, {"changed-paths", "--changed-paths"}} {
		b.Run(c.name, func(b *testing.B) {
			r := repository{b, r.dir}
			testenv.Must(b, os.RemoveAll(filepath.Join(r.dir, ".git/objects/info/commit-graph")))
			if c.option != "" {
				r.git("commit-graph", "write", "--reachable", c.option)
			}
			r.compareWithGit(b, "git-blame", map[string]any{"path": blamed}, "blame -c -l --root --date=short "+blamed,
				func(text string) string { return blameLine.ReplaceAllString(text, "$1 ($2 $3 $4) ") })
		})
	}
}
