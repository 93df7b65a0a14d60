package e2e

import (
	"bytes"
	"crypto/rand"
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/halter/halter/internal/test/processserver"
	"github.com/halter/halter/internal/test/testenv"
)

// An imageHome is a home whose sandboxes run on one container engine.
type imageHome struct {
	mcpHome
	address string
}

func newImageHome(t *testing.T, engine, address string) imageHome {
	h := newMCPHome(t)
	h.env = []string{"DOCKER_HOST=" + address, "CONTAINER_HOST=" + address, "DOCKER_CONFIG=" + t.TempDir()}
	testenv.Must(t, os.WriteFile(filepath.Join(h.dir, "halter.yaml"), []byte("sandboxes: {default: {engine: "+engine+"}}\n"), 0o600))
	return imageHome{h, address}
}

func (h imageHome) docker(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Program(h.t, "docker"), append([]string{"--host", h.address}, args...)...)
	cmd.Env = []string{"HOME=" + h.dir}
	return cmd
}

// forget takes an image out of the engine when the test ends, and returns a function that does so at once.
func (h imageHome) forget(image v1.Image) func() {
	id, err := image.ConfigName()
	testenv.Must(h.t, err)
	remove := func() { _ = h.docker("rmi", "--force", id.String()).Run() } // The engine may not have it.
	h.t.Cleanup(remove)
	return remove
}

// says runs halter, and checks its exit code and that it prints each of the words.
func (h imageHome) says(code int, args []string, words ...string) {
	h.t.Helper()
	cmd := h.command(args...)
	cmd.Dir = h.dir
	out, _ := cmd.CombinedOutput()
	if cmd.ProcessState.ExitCode() != code {
		h.t.Fatalf("halter %q ended with %v:\n%s", args, cmd.ProcessState, out)
	}
	for _, word := range words {
		if !strings.Contains(string(out), word) {
			h.t.Errorf("halter %q did not say %q:\n%s", args, word, out)
		}
	}
}

// unrulyImage returns an image that no other test has.
func unrulyImage(t *testing.T, cmd ...string) v1.Image {
	return processserver.Image(t, processserver.Unruly(t), v1.Config{
		Entrypoint: []string{"./server"}, Cmd: cmd, WorkingDir: "/app", User: "root", Env: []string{"FROM_IMAGE=yes", "COLOR=grey", "UNIQUE=" + rand.Text()},
	})
}

func TestAServerFromAnImage(t *testing.T) {
	t.Parallel()
	h, words := newImageHome(t, "docker", testenv.Docker(t)), strings.Fields
	registry := testenv.DockerRegistry(t)
	ref := registry + "/mcp/everything-server:1.0"
	image := processserver.Image(t, processserver.Everything(t), v1.Config{Cmd: []string{"/app/server"}, Env: []string{"UNIQUE=" + rand.Text()}})
	pinned, forget := registry+"/mcp/everything-server@"+processserver.Push(t, ref, image), h.forget(image)

	h.says(0, words("add --yes image:"+ref), "everything 1.0", pinned, "from its registry", "/app/server", "in a sandbox", "echo")
	h.says(0, words("call everything-add a=2 b=3"), "5.0")
	h.says(0, words("list --json"), `"runs_in": "sandbox"`)
	var lock struct {
		Plugins map[string]struct{ Digest string }
	}
	testenv.Must(t, json.Unmarshal([]byte(h.read(h.dir, "halter.lock")), &lock))
	h.says(0, words("build image:"+ref), lock.Plugins["everything"].Digest)

	// The tag moves. The lock still gives the vetted image, even to a machine that has neither it nor the package.
	next := unrulyImage(t)
	h.forget(next)
	moved := processserver.Push(t, ref, next)
	forget()
	testenv.Must(t, os.RemoveAll(filepath.Join(h.dir, "store")))
	h.says(0, words("sync"))
	h.says(0, words("call everything-echo message=pinned"), "Echo: pinned")
	h.says(1, words("update everything"), moved, "tool hoard", "--yes")
	h.says(0, words("update everything --yes"))
	h.says(0, words("call everything-started"), "./server in /app")

	other := newImageHome(t, "docker", h.address)
	h.says(0, words("push image:"+ref+" "+registry+"/tools/vetted:1 -- --flag"))
	other.says(0, words("add --yes --unsigned --as vetted "+registry+"/tools/vetted:1"), moved)
	other.says(0, words("call vetted-started"), "./server --flag in /app")
}

func TestALocalImageCrossesTheAirGap(t *testing.T) {
	t.Parallel()
	h, words := newImageHome(t, "docker", testenv.Docker(t)), strings.Fields
	ref, image := testenv.DockerRegistry(t)+"/never-pushed:dev", unrulyImage(t, "--needs-key")
	h.forget(image)
	h.says(1, words("add --yes image:"+ref), "never-pushed")
	testenv.Output(t, h.docker("load", "--input", processserver.Archive(t, ref, image)))

	h.says(1, words("add --yes image:"+ref), "API_KEY is required", "--secret API_KEY")
	h.says(1, words("add --yes --bin other image:"+ref), "entrypoint")
	// An argument that looks like one of the engine's flags stays an argument.
	h.says(0, words("add --yes --as local --set COLOR=green image:"+ref+" -- --privileged -v /:/host"), "in no registry")
	h.says(0, words("call local-started"), "./server --privileged -v /:/host in /app")
	h.says(1, words("call local-read a=/host/etc/passwd"), "no such file")
	h.says(1, words("call local-write a=/app/new"), "read-only")
	h.says(0, words("call local-env a=COLOR"), "green")
	h.says(0, words("update local"), "up to date")

	h.says(0, words("keygen --out vetter"))
	h.edit("engine: docker", "engine: docker, image: '"+ref+"'") // Otherwise the bundle would need the stock image for Bash.
	h.edit("sandboxes:", "offline: true\nsandboxes:")
	h.says(0, words("bundle create all.bundle --key vetter.key --number 1"))
	beyond := newImageHome(t, "podman", testenv.Podman(t))
	beyond.forget(image)
	beyond.edit("sandboxes:", "offline: true\nsandboxes:")
	beyond.says(0, words("trust add --for bundles "+filepath.Join(h.dir, "vetter.pub")))
	beyond.says(0, words("bundle import --yes "+filepath.Join(h.dir, "all.bundle")))
	beyond.says(0, words("call local-env a=FROM_IMAGE"), "yes")

	beyond.edit("podman", "bwrap")
	beyond.says(1, words("call local-env"), "bubblewrap takes no image", "engine: docker or podman")
	beyond.says(1, words("add --yes image:"+ref), "bubblewrap takes no image", "engine: docker or podman")
	beyond.says(1, words("add --yes image:--privileged"), "is not a reference", "name an image as docker does")
}

// processesWith counts the processes of this machine that have a word among their arguments.
func processesWith(word string) int {
	names, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return len(slices.DeleteFunc(names, func(name string) bool {
		arguments, _ := os.ReadFile(name)
		return !bytes.Contains(arguments, []byte(word))
	}))
}

func TestNoServerOutlivesAKilledHalter(t *testing.T) {
	t.Parallel()
	for _, engine := range []string{"docker", "bwrap"} {
		t.Run(engine, func(t *testing.T) {
			t.Parallel()
			h, mark := newImageHome(t, engine, testenv.Docker(t)), rand.Text()
			if engine == "docker" {
				ref, image := testenv.DockerRegistry(t)+"/unruly:1", unrulyImage(t, mark)
				h.forget(image)
				processserver.Push(t, ref, image)
				h.run("add", "--yes", "image:"+ref)
			} else {
				testenv.Bwrap(t)
				h.run("add", "--yes", "--unsigned", processserver.Publish(t, mark))
			}
			serve := h.command("serve")
			input, err := serve.StdinPipe()
			testenv.Must(t, err)
			testenv.Must(t, serve.Start())
			defer serve.Process.Kill() //nolint:errcheck // It is dead unless the test has failed.
			_, err = input.Write([]byte(`{"jsonrpc":"2.0","id":0,"method":"initialize","params":{"protocolVersion":"2025-11-25","capabilities":{},"clientInfo":{"name":"t","version":"1"}}}
{"jsonrpc":"2.0","method":"notifications/initialized"}
{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"unruly-spawn","arguments":{"a":"` + mark + `"}}}
`))
			testenv.Must(t, err)
			await := func(n int) {
				t.Helper()
				for deadline := time.Now().Add(time.Minute); processesWith(mark) != n; time.Sleep(50 * time.Millisecond) {
					if time.Now().After(deadline) {
						t.Fatalf("the server has %d processes, not %d", processesWith(mark), n)
					}
				}
			}
			await(2)
			testenv.Must(t, serve.Process.Kill())
			_ = serve.Wait()
			await(0)
		})
	}
}
