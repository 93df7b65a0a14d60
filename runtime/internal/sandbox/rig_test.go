package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"testing"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/testenv"
)

// A target is one of the engines that the suite runs on.
type target struct{ name, engine, runtime string }

var (
	onDocker  = target{"docker", "docker", ""}
	onPodman  = target{"podman", "podman", ""}
	onBwrap   = target{"bwrap", "bwrap", ""}
	onGvisor  = target{"gvisor", "docker", "runsc"}
	onKube    = target{"kube", "kube", ""}
	onTheHost = []target{onDocker, onPodman, onBwrap, onGvisor}
	targets   = append(onTheHost, onKube)
)

// shimVariable names the shim's program for a copy of this test that cannot build one.
const shimVariable = "HALTER_TEST_SHIM"

// A rig is a pool on one engine, with a spec for a workspace of its own.
type rig struct {
	testing.TB
	target
	env     map[string]string // names both sockets, so that no test tries the machine's own
	options Options
	spec    Spec
	shell   Shell
	cluster testenv.Cluster
	work    string // on Kubernetes, where this machine has the workspace

	thePool    *Pool
	theSandbox *Sandbox
}

func newRig(t testing.TB, on target) *rig {
	t.Helper()
	dir, err := filepath.EvalSymlinks(t.TempDir())
	testenv.Must(t, err)
	none := "unix://" + filepath.Join(dir, "none.sock")
	r := &rig{TB: t, target: on, env: map[string]string{"DOCKER_HOST": none, "CONTAINER_HOST": none, "HALTER_BWRAP": filepath.Join(dir, "none")}}
	r.options = Options{
		Dir: filepath.Join(dir, "data"), Cache: filepath.Join(dir, "cache"),
		getenv: func(name string) string { return r.env[name] }, Offline: func() bool { return true },
	}
	r.spec = Spec{Owner: Owner{Tenant: "Acme", User: "ada@example.com", Profile: "default"}, Engine: on.engine, Runtime: on.runtime, Workspace: filepath.Join(dir, "work")}
	testenv.Must(t, os.Mkdir(r.spec.Workspace, 0o755))
	switch on.engine {
	case "docker":
		r.env["DOCKER_HOST"], r.spec.Image = testenv.Docker(t), testenv.Image
	case "podman":
		r.env["CONTAINER_HOST"], r.spec.Image = testenv.Podman(t), testenv.Image
	case "bwrap":
		r.env["HALTER_BWRAP"] = testenv.Bwrap(t)
	case "kube":
		r.useKube(dir)
	}
	if path := os.Getenv(shimVariable); path != "" {
		r.options.Shim = func(string) ([]byte, error) { return os.ReadFile(path) }
	} else {
		r.options.Shim = testenv.Shim(t)
	}
	if on.runtime != "" {
		testenv.Program(t, on.runtime)
	}
	return r
}

// everywhere runs a test on each engine.
func everywhere(t *testing.T, test func(t *testing.T, r *rig)) { onEach(t, targets, test) }

func onEach(t *testing.T, some []target, test func(t *testing.T, r *rig)) {
	t.Parallel()
	for _, on := range some {
		t.Run(on.name, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, on))
		})
	}
}

// sharing runs cases on each engine, in turn on one sandbox, since starting it is most of their time.
func sharing(t *testing.T, cases map[string]func(*rig)) {
	everywhere(t, func(t *testing.T, r *rig) { r.each(t, cases) })
}

func (r *rig) each(t *testing.T, cases map[string]func(*rig)) {
	for _, name := range slices.Sorted(maps.Keys(cases)) {
		s := r.sandbox()
		t.Run(name, func(t *testing.T) {
			cases[name](&rig{TB: t, target: r.target, env: r.env, options: r.options, spec: r.spec, cluster: r.cluster, work: r.work, thePool: r.thePool, theSandbox: s})
		})
	}
}

func (r *rig) pool() *Pool {
	if r.thePool == nil {
		r.thePool = NewPool(r.options)
		r.Cleanup(r.thePool.Close)
	}
	return r.thePool
}

func (r *rig) sandbox() *Sandbox {
	if r.theSandbox == nil {
		r.theSandbox = r.pool().Sandbox(r.spec)
	}
	return r.theSandbox
}

func arguments(command string, more ...any) json.RawMessage {
	fields := map[string]any{"command": command}
	for i := 0; i < len(more); i += 2 {
		fields[more[i].(string)] = more[i+1]
	}
	data, _ := json.Marshal(fields)
	return data
}

func (r *rig) try(ctx context.Context, command string, more ...any) (Result, error) {
	return r.shell.Bash(ctx, r.sandbox(), arguments(command, more...), nil)
}

func (r *rig) bash(command string, more ...any) Result {
	r.Helper()
	result, err := r.try(r.Context(), command, more...)
	if err != nil {
		r.Fatalf("%s: %s", command, hint.Text(err))
	}
	return result
}

// ok returns the text of a command that must succeed.
func (r *rig) ok(command string, more ...any) string {
	r.Helper()
	result := r.bash(command, more...)
	if result.Failed {
		r.Fatalf("%s failed:\n%s", command, result.Text)
	}
	return result.Text
}

func (r *rig) prints(command, want string) {
	r.Helper()
	if got := r.ok(command); got != want {
		r.Errorf("%s printed %q, want %q", command, got, want)
	}
}

// fails checks that a command fails, and says each of the words.
func (r *rig) fails(command string, words ...string) {
	r.Helper()
	result := r.bash(command)
	if !result.Failed {
		r.Errorf("%s succeeded:\n%s", command, result.Text)
	}
	contains(r, result.Text, words...)
}

func (r *rig) path(name string) string { return filepath.Join(cmp.Or(r.work, r.spec.Workspace), name) }

func (r *rig) write(name, text string) {
	r.Helper()
	testenv.Must(r, os.MkdirAll(filepath.Dir(r.path(name)), 0o755))
	testenv.Must(r, os.WriteFile(r.path(name), []byte(text), 0o644))
	r.handOver()
}

// read returns "" for a file that does not exist.
func (r *rig) read(name string) string {
	data, _ := os.ReadFile(r.path(name))
	return string(data)
}

func (r *rig) awaitFile(name string) {
	r.Helper()
	eventually(r, name+" exists", func() bool {
		_, err := os.Stat(r.path(name))
		return err == nil
	})
}

func (r *rig) list() []Info {
	r.Helper()
	all, err := r.pool().List(r.Context())
	testenv.Must(r, err)
	// Tests share the namespace.
	return slices.DeleteFunc(all, func(info Info) bool { return r.target == onKube && info.WorkspaceID != r.spec.Volume.Name })
}

var (
	contains   = testenv.Contains
	eventually = testenv.Eventually
)

func refused(t testing.TB, err error, words ...string) {
	t.Helper()
	if err == nil {
		t.Fatalf("no error, want one with %q", words)
	}
	contains(t, hint.Text(err), words...)
}

// shimFile puts the shim in a folder, for another process to use.
func (r *rig) shimFile(dir string) string {
	r.Helper()
	program, err := r.options.Shim(runtime.GOARCH)
	testenv.Must(r, err)
	path := filepath.Join(dir, "shim")
	testenv.Must(r, os.WriteFile(path, program, 0o755))
	return path
}
