package cli_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

// versions returns each installed plugin's version, once it has answered a call.
func (u *user) versions() string {
	u.t.Helper()
	var listed []struct{ Name, Version, Problem string }
	testenv.Must(u.t, json.Unmarshal([]byte(u.run("list", "--json")), &listed))
	var all []string
	for _, p := range listed {
		if all = append(all, p.Name+"@"+p.Version); p.Problem != "" {
			u.t.Fatalf("%s: %s", p.Name, p.Problem)
		}
		contains(u.t, u.run("call", p.Name+"-hi"), "Hello, world!")
	}
	return strings.Join(all, " ")
}

// traced returns a command that runs under strace, which watches only the system calls that touch a path.
func (u *user) traced(path string, options []string, args ...string) *exec.Cmd {
	cmd := u.command(args...)
	cmd.Path = testenv.Program(u.t, "strace")
	cmd.Args = slices.Concat([]string{"strace", "-f", "-qq", "-e", "signal=none", "-P", path}, options, cmd.Args)
	return cmd
}

// A crashPoint is the moment just before a command first makes one of some system calls on a file of its home.
type crashPoint struct{ calls, file string }

const (
	writing  = "/^(p?write|rename|link)"
	removing = "/^unlink"
	journal  = ".halter.journal"
)

// killAt runs a command and kills it at a point. The test fails if the command never gets there.
func (u *user) killAt(point crashPoint, args ...string) {
	u.t.Helper()
	cmd := u.traced(filepath.Join(u.home(), point.file), []string{"-e", "trace=" + point.calls, "-e", "inject=" + point.calls + ":signal=KILL"}, args...)
	if out, err := cmd.CombinedOutput(); cmd.ProcessState == nil || cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGKILL {
		u.t.Fatalf("the command was not killed at %v: %v\n%s", point, err, out)
	}
}

// changedFiles compares two results of [installed], and returns the files that are new or differ in the second.
func (u *user) changedFiles(before, after string) (files []string) {
	for line := range strings.Lines(after) {
		if !strings.Contains(before, line) {
			files = append(files, strings.TrimPrefix(line[:strings.LastIndex(line, " ")], u.home()+"/"))
		}
	}
	return files
}

func TestAKilledChangeIsWholeOrAbsent(t *testing.T) {
	t.Parallel()
	publisher := newUser(t)
	repository := testenv.EmbeddedRegistry(t) + "/tools/"
	publisher.run("keygen", "--out", "key")
	public, bundle := filepath.Join(publisher.dir, "key.pub"), filepath.Join(publisher.dir, "bundle")
	publisher.run("trust", "add", public, "--for", repository+"*")
	for _, p := range [][2]string{{"a", "1.0.0"}, {"a", "2.0.0"}, {"b", "1.0.0"}} {
		publisher.run("push", publisher.tiny(p[0], p[1]), repository+p[0]+":"+p[1], "--key", "key.key")
		publisher.run("add", repository+p[0]+":"+p[1], "--yes")
	}
	publisher.run("bundle", "create", bundle, "--key", "key.key", "--no-images")

	for name, change := range map[string]struct {
		args  []string
		after string
	}{
		"add":    {[]string{"add", repository + "b:1.0.0"}, "a@1.0.0 b@1.0.0"},
		"update": {[]string{"update", "a", "--to", repository + "a:2.0.0", "--yes"}, "a@2.0.0"},
		"import": {[]string{"bundle", "import", bundle, "--yes"}, "a@2.0.0 b@1.0.0"},
	} {
		t.Run(name, func(t *testing.T) {
			u := newUser(t)
			u.run("trust", "add", public, "--for", "bundles")
			u.run("add", repository+"a:1.0.0")
			pristine := t.TempDir()
			testenv.Must(t, os.CopyFS(pristine, os.DirFS(u.home())))
			restore := func() {
				testenv.Must(t, os.RemoveAll(u.home()))
				testenv.Must(t, os.CopyFS(u.home(), os.DirFS(pristine)))
			}
			before := installed(u.home())
			u.run(change.args...)
			written := u.changedFiles(before, installed(u.home()))

			outcomes, halfWritten := map[string]int{}, false
			crash := func(point crashPoint) {
				restore()
				u.killAt(point, change.args...)
				left := u.changedFiles(before, installed(u.home()))
				halfWritten = halfWritten || slices.Contains(left, "halter.yaml") != slices.Contains(left, "halter.lock")
				got := u.versions()
				if outcomes[got]++; got != "a@1.0.0" && got != change.after {
					t.Fatalf("a kill at %v left %s", point, got)
				}
				if u.run(change.args...); u.versions() != change.after {
					t.Fatalf("after a kill at %v, repeating the command gave %s", point, u.versions())
				}
			}
			for _, file := range append(written, "halter.db-wal", journal) {
				crash(crashPoint{writing, file})
			}
			crash(crashPoint{removing, journal})
			// Config and lock are written in a random order, so both kills may have come before the first of the two.
			for tries := 0; !halfWritten; tries++ {
				if tries == 40 {
					t.Fatal("no kill fell between the writes of config and lock")
				}
				crash(crashPoint{writing, []string{"halter.yaml", "halter.lock"}[tries%2]})
			}
			if len(outcomes) != 2 {
				t.Errorf("every kill left %q, so all fell on one side of the commit", slices.Collect(maps.Keys(outcomes)))
			}
		})
	}
}

func TestEightAddsAtOnceAllLand(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	var adding sync.WaitGroup
	var want []string
	for i := range 8 {
		name := fmt.Sprint("p", i)
		want = append(want, name+"@1.0.0")
		cmd := u.command("add", u.tiny(name, "1.0.0"))
		adding.Go(func() {
			if out, err := cmd.CombinedOutput(); err != nil {
				t.Errorf("%v: %s", err, out)
			}
		})
	}
	adding.Wait()
	if got := u.versions(); got != strings.Join(want, " ") {
		t.Errorf("installed: %s", got)
	}
}
