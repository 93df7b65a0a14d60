// Package cli_test uses the real binary as its users do.
package cli_test

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/halter/halter/internal/test/npmregistry"
	"github.com/halter/halter/internal/test/testenv"
)

// environment is that of a user with an empty home in dir, who shares only caches with this process.
func environment(t testing.TB, dir string) []string {
	t.Helper()
	env := []string{
		"PATH=" + filepath.Dir(testenv.Halter(t)) + string(filepath.ListSeparator) + os.Getenv("PATH"),
		"HOME=" + dir, "HALTER_HOME=" + newHome(t, filepath.Join(dir, "home")), "CHECKOUT=" + testenv.Root(),
		"HALTER_BWRAP=" + os.Getenv("HALTER_BWRAP"), "GOPROXY=off", "GOTOOLCHAIN=local",
		// No engine answers unless a test names one.
		"DOCKER_HOST=unix://" + dir + "/none.sock", "CONTAINER_HOST=unix://" + dir + "/none.sock",
	}
	caches := strings.Split(testenv.Output(t, exec.Command("go", "env", "GOCACHE", "GOMODCACHE", "GOROOT")), "\n")
	env[0] += string(filepath.ListSeparator) + filepath.Join(caches[2], "bin")
	return append(env, "GOCACHE="+caches[0], "GOMODCACHE="+caches[1])
}

func newHome(t testing.TB, home string) string {
	t.Helper()
	testenv.Must(t, os.MkdirAll(filepath.Join(home, "cache"), 0o700))
	testenv.Must(t, os.Symlink(testenv.CompileCache(t), filepath.Join(home, "cache", "compiled")))
	return home
}

// installed describes all that an install may change in a home.
func installed(home string) string {
	sums := map[string][sha256.Size]byte{}
	for _, part := range []string{"halter.yaml", "halter.lock", "store/blobs", "signatures"} {
		_ = filepath.WalkDir(filepath.Join(home, part), func(name string, _ fs.DirEntry, _ error) error {
			if data, err := os.ReadFile(name); err == nil {
				sums[name] = sha256.Sum256(data)
			}
			return nil
		})
	}
	var all strings.Builder
	for _, name := range slices.Sorted(maps.Keys(sums)) {
		fmt.Fprintf(&all, "%s %.6x\n", name, sums[name])
	}
	return all.String()
}

// TestScripts runs the transcripts in testdata. Each is a subtest of its own, so that what it starts
// ends with it, and what it lacks skips only it.
func TestScripts(t *testing.T) {
	files, err := filepath.Glob("testdata/*.txtar")
	testenv.Must(t, err)
	for _, file := range files {
		t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar"), func(t *testing.T) {
			t.Parallel()
			text, err := os.ReadFile(file)
			testenv.Must(t, err)
			vars := needs(t, string(text))
			testscript.Run(t, testscript.Params{
				Files: []string{file}, Cmds: commands,
				Setup: func(env *testscript.Env) error {
					env.Vars = slices.Concat(env.Vars, environment(t, env.WorkDir), vars)
					env.Values["home"] = func(dir string) string { return newHome(t, dir) }
					if strings.Contains(string(text), "npm-registry") {
						npmregistry.WithTinyMCP(t).SetUp(env)
					}
					return nil
				},
			})
		})
	}
}

// needs provides what a script's first line lists, as in "# needs: registry docker".
func needs(t *testing.T, script string) []string {
	vars := []string{"MODULES=" + filepath.Dir(testenv.ExtismModule(t, "x")), "IMAGE=" + testenv.Image}
	line, _, _ := strings.Cut(script, "\n")
	list, ok := strings.CutPrefix(line, "# needs:")
	for need := range strings.FieldsSeq(list) {
		switch {
		case !ok, need == "npm-registry": // TestScripts starts that one.
		case need == "registry":
			vars = append(vars, "REGISTRY="+testenv.EmbeddedRegistry(t))
		case need == "docker-registry":
			vars = append(vars, "DISTRIBUTION="+testenv.DockerRegistry(t))
		case need == "docker":
			vars = append(vars, "DOCKER="+testenv.Docker(t))
		case need == "bwrap":
			testenv.Bwrap(t)
		case need == "root":
			needRoot(t)
		default:
			testenv.Program(t, need)
		}
	}
	return vars
}

func needRoot(t *testing.T) {
	t.Helper()
	if exec.Command("unshare", "--mount", "--net", "true").Run() != nil {
		testenv.Missing(t, "root, for namespaces of its own")
	}
}

var commands = map[string]func(*testscript.TestScript, bool, []string){
	// halter ARG... must succeed. After !, it must exit with 1 and leave config, lock and store alone.
	"halter": func(ts *testscript.TestScript, fail bool, args []string) {
		if !fail {
			ts.Check(ts.Exec("halter", args...))
			return
		}
		before := installed(ts.Getenv("HALTER_HOME"))
		exits(ts, 1, args)
		if after := installed(ts.Getenv("HALTER_HOME")); after != before {
			ts.Fatalf("the command failed, and changed the home from\n%sto\n%s", before, after)
		}
	},
	"publish": npmregistry.Publish,
	// exits STATUS ARG... runs halter.
	"exits": func(ts *testscript.TestScript, _ bool, args []string) {
		status, err := strconv.Atoi(args[0])
		ts.Check(err)
		exits(ts, status, args[1:])
	},
	// home NAME moves to another home, which is empty at first.
	"home": func(ts *testscript.TestScript, _ bool, args []string) {
		dir := filepath.Join(ts.Getenv("WORK"), args[0])
		if _, err := os.Stat(dir); err != nil {
			ts.Value("home").(func(string) string)(dir)
		}
		ts.Setenv("HALTER_HOME", dir)
	},
	// keep NAME puts what the last command printed in a variable.
	"keep": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
	},
	// replace FILE OLD NEW edits a file.
	"replace": func(ts *testscript.TestScript, _ bool, args []string) {
		text := ts.ReadFile(args[0])
		if !strings.Contains(text, args[1]) {
			ts.Fatalf("%s does not have %q", args[0], args[1])
		}
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(strings.ReplaceAll(text, args[1], args[2])), 0o644))
	},
	// flip FILE changes one byte in the middle of a file.
	"flip": func(ts *testscript.TestScript, _ bool, args []string) {
		data := []byte(ts.ReadFile(args[0]))
		data[len(data)/2] ^= 1
		ts.Check(os.Remove(ts.MkAbs(args[0])))
		ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o644))
	},
	// stored NAME FILE puts the path of the store's copy of a file in a variable.
	"stored": func(ts *testscript.TestScript, _ bool, args []string) {
		ts.Setenv(args[0], filepath.Join(ts.Getenv("HALTER_HOME"), "store/blobs/sha256", fmt.Sprintf("%x", sha256.Sum256([]byte(ts.ReadFile(args[1]))))))
	},
}

func exits(ts *testscript.TestScript, status int, args []string) {
	err := ts.Exec("halter", args...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || exit.ExitCode() != status {
		ts.Fatalf("want exit status %d, got %v", status, err)
	}
}

// A user runs halter in a folder and a home of their own.
type user struct {
	t   *testing.T
	dir string
	env []string
}

func newUser(t *testing.T) *user {
	dir := t.TempDir()
	return &user{t, dir, environment(t, dir)}
}

func (u *user) home() string { return filepath.Join(u.dir, "home") }

func (u *user) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Halter(u.t), args...)
	cmd.Dir, cmd.Env = u.dir, u.env
	return cmd
}

func (u *user) run(args ...string) string {
	u.t.Helper()
	return testenv.Output(u.t, u.command(args...))
}

func (u *user) write(name string, content []byte) string {
	u.t.Helper()
	name = filepath.Join(u.dir, name)
	testenv.Must(u.t, os.MkdirAll(filepath.Dir(name), 0o755))
	testenv.Must(u.t, os.WriteFile(name, content, 0o644))
	return name
}

// tiny writes a plugin whose tool hi says "Hello, world!", and returns its folder.
func (u *user) tiny(name, version string) string {
	manifest := fmt.Appendf(nil, "name: %s\nversion: %s\nwasm: %q\ntools: [{name: hi, description: Version %[2]s., export: run_test}]\n", name, version, testenv.ExtismModule(u.t, "hello.wasm"))
	return filepath.Dir(u.write(name+"-"+version+"/plugin.yaml", manifest))
}

var contains = testenv.Contains
