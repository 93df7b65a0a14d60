// Package hints_test follows each hint that names a halter command, as the person who reads it would.
//
// A case is a script in testdata. It provokes an error, follows the printed hint through a real shell, says exactly what
// that changed, and tries again:
//
//	! halter call probe-get at=$A
//	follow outbound.Explain
//	changes '+config plugins.probe.grants.hosts: '$A
//	again
//	! halter call probe-get at=$B
//
// The commands are described in commands_test.go, and the variables in [setUp]. A script runs with a config that
// --config names, so that a hint which leaves that flag out changes the wrong file. If its first line begins with
// "# twice", it also runs with the home's own config.
package hints_test

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/halter/halter/internal/test/npmregistry"
	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// odd is a file's name that a careless hint would turn into a flag, several words, a variable or a wildcard.
const odd = `-it's "a", $HOME; *`

// scripts returns the text of each case, by its file.
func scripts(t *testing.T) map[string]string {
	t.Helper()
	files, err := filepath.Glob("testdata/*.txtar")
	testenv.Must(t, err)
	all := map[string]string{}
	for _, file := range files {
		text, err := os.ReadFile(file)
		testenv.Must(t, err)
		all[file] = string(text)
	}
	return all
}

func TestFollowingAHintCuresTheErrorAndGrantsNoMore(t *testing.T) {
	shared := sharedVariables(t)
	for file, script := range scripts(t) {
		header, _, _ := strings.Cut(script, "\n")
		for _, config := range []string{"own", "other"} {
			if config == "own" && !strings.HasPrefix(header, "# twice") {
				continue
			}
			t.Run(strings.TrimSuffix(filepath.Base(file), ".txtar")+","+config, func(t *testing.T) {
				t.Parallel()
				vars := slices.Concat(shared, services(t, header, script))
				testscript.Run(t, testscript.Params{Files: []string{file}, Cmds: commands, Setup: func(env *testscript.Env) error {
					if strings.Contains(script, "\npublish ") {
						npmregistry.WithTinyMCP(t).SetUp(env)
					}
					err := setUp(t, env, config == "other")
					env.Vars = append(env.Vars, vars...) // A service may replace a default.
					return err
				}})
			})
		}
	}
}

// sharedVariables returns the variables that are the same in every case. $PROBE is the folder of the plugin in
// testdata/probe, $HELLO is a module with the export run_test, $ODD is [odd], and $SIGSTORE_ROOT is a trusted root.
func sharedVariables(t *testing.T) []string {
	probe := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(probe, "probe.wasm"), testenv.GoPlugin(t, "testdata/probe"), 0o644))
	testenv.Must(t, os.WriteFile(filepath.Join(probe, "plugin.yaml"), []byte("name: probe\nwasm: probe.wasm\n"), 0o644))

	// The probe is compiled once here, since otherwise every case would compile it at the same time.
	first := exec.Command(testenv.Halter(t), "inspect", probe)
	first.Env = newEnvironment(t, t.TempDir())
	testenv.Output(t, first)

	ask := func(args ...string) string {
		cmd := exec.Command("go", args...)
		cmd.Dir = testenv.Root()
		return testenv.Output(t, cmd)
	}
	caches := strings.Split(ask("env", "GOCACHE", "GOMODCACHE"), "\n")
	return []string{
		"PROBE=" + probe, "HELLO=" + testenv.ExtismModule(t, "hello.wasm"), "ODD=" + odd,
		"SIGSTORE_ROOT=" + filepath.Join(ask("list", "-m", "-f", "{{.Dir}}", "github.com/sigstore/sigstore-go"), "pkg/testing/data/trusted-roots/scaffolding.json"),
		"GOCACHE=" + caches[0], "GOMODCACHE=" + caches[1], "GOPROXY=off", "GOTOOLCHAIN=local",
	}
}

// newEnvironment returns the variables of a user with an empty home in dir, who shares only compiled code with other tests.
func newEnvironment(t *testing.T, dir string) []string {
	t.Helper()
	home, nowhere := filepath.Join(dir, "home"), "unix://"+filepath.Join(dir, "none.sock")
	testenv.Must(t, os.MkdirAll(filepath.Join(home, "cache"), 0o700))
	testenv.Must(t, os.Symlink(testenv.CompileCache(t), filepath.Join(home, "cache", "compiled")))
	path := []string{filepath.Dir(testenv.Halter(t)), filepath.Join(testenv.Root(), "e2e/hints/testdata/bin"), os.Getenv("PATH")}
	return []string{
		"PATH=" + strings.Join(path, string(filepath.ListSeparator)), "HOME=" + dir, "HALTER_HOME=" + home,
		"HALTER_BWRAP=" + os.Getenv("HALTER_BWRAP"), "DOCKER_HOST=" + nowhere, "CONTAINER_HOST=" + nowhere,
	}
}

// setUp gives a case an empty home. $CONFIG and $LOCK are the files in use.
func setUp(t *testing.T, env *testscript.Env, otherConfig bool) error {
	config := filepath.Join(env.WorkDir, "home", "halter.yaml")
	if otherConfig {
		config = filepath.Join(env.WorkDir, "team"+odd, "halter.yaml")
		env.Setenv("TEAM_CONFIG", config)
	}
	env.Vars = append(env.Vars, newEnvironment(t, env.WorkDir)...)
	env.Vars = append(env.Vars, "CONFIG="+config, "LOCK="+filepath.Join(filepath.Dir(config), "halter.lock"))

	r := &reader{source: product(t), binary: testenv.Halter(t), emptyConfig: filepath.Join(t.TempDir(), "halter.yaml")}
	env.Values[readerKey{}] = r
	env.Defer(func() {
		if r.unchecked && !t.Failed() {
			t.Error("the script ends without saying what its last hint changes")
		}
	})
	testenv.Must(t, os.MkdirAll(filepath.Dir(config), 0o700))
	testenv.Must(t, os.WriteFile(r.emptyConfig, nil, 0o600))
	return os.WriteFile(config, nil, 0o600)
}

// services starts the servers whose variables a script uses. $A and $B are two ports of one host, and $PORT is that of
// $A. The script's first line may list programs, as in "# needs: bwrap curl".
func services(t *testing.T, header, script string) (vars []string) {
	if _, list, ok := strings.Cut(header, "needs:"); ok {
		for program := range strings.FieldsSeq(list) {
			switch program {
			case "bwrap":
				testenv.Bwrap(t)
			case "docker":
				vars = append(vars, "DOCKER_HOST="+testenv.Docker(t))
			default:
				testenv.Program(t, program)
			}
		}
	}
	a := serveSite(t)
	vars = append(vars, "A="+a, "B="+serveSite(t), "PORT="+a[strings.LastIndex(a, ":")+1:])
	if strings.Contains(script, "$REGISTRY") {
		vars = append(vars, "REGISTRY="+testenv.EmbeddedRegistry(t))
	}
	if strings.Contains(script, "$REMOTE") {
		vars = append(vars, "REMOTE="+serveRemote(t))
	}
	if strings.Contains(script, "$OAUTH") {
		vars = append(vars, "OAUTH="+serveOAuth(t), "ROOT="+testenv.Root())
	}
	if strings.Contains(script, "$MODEL") {
		stalls := filepath.Join(t.TempDir(), "stalls")
		vars = append(vars, "MODEL="+serveModel(t, stalls), "STALLS="+stalls)
	}
	return vars
}

// serveSite starts a site that says how long the Authorization header was, since halter would remove the value itself.
// Under /echo it repeats the request in upper case, which halter does not recognise.
func serveSite(t *testing.T) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.Path, "/echo") {
			body, _ := io.ReadAll(r.Body)
			fmt.Fprint(w, strings.ToUpper(fmt.Sprintf("%s %s %d %s", r.RequestURI, r.Header.Get("Authorization"), r.ContentLength, body)))
			return
		}
		fmt.Fprintf(w, "reached with a key of %d bytes", len(r.Header.Get("Authorization")))
	}))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

// serveModel starts a model that does what the user's last message says, and otherwise repeats that message. It
// rejects the key "wrong". When it stalls, it writes the message to the file stalls.
func serveModel(t *testing.T, stalls string) string {
	var stalled atomic.Bool
	model := scripted.NewModel(func(c scripted.Conversation) scripted.Answer {
		last := c.Messages[len(c.Messages)-1]
		switch {
		case c.Key == "wrong":
			return scripted.Answer{Status: http.StatusUnauthorized}
		case strings.HasSuffix(last.Text, "refuse"):
			return scripted.Answer{Text: "No.", Stop: "refusal"}
		case strings.HasSuffix(last.Text, "call p"):
			return scripted.Answer{Calls: []scripted.Call{{Name: "p-hi", Arguments: "{}"}}}
		case strings.HasSuffix(last.Text, "stall"), strings.HasSuffix(last.Text, "stall once") && !stalled.Swap(true):
			_ = os.WriteFile(stalls, []byte(last.Text), 0o600) // the script fails if it waits in vain
			<-c.Context.Done()
		case len(last.Results) > 0:
			return scripted.Answer{Text: "the tool said " + last.Results[0].Text}
		}
		return scripted.Answer{Text: "heard " + last.Text}
	})
	t.Cleanup(model.Close)
	return model.URL("anthropic")
}
