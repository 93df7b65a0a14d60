package sandbox

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"runtime"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"

	"github.com/halter/halter/internal/test/testenv"
)

// alterContainers stands between the pool and Docker, and changes each container before it is created. If info is not
// empty, it is the engine's description of itself.
func (r *rig) alterContainers(info string, alter func(*container.CreateRequest)) {
	r.front(func(w http.ResponseWriter, req *http.Request) bool {
		if info != "" && strings.HasSuffix(req.URL.Path, "/info") {
			fmt.Fprint(w, info)
			return true
		}
		var create container.CreateRequest
		if strings.HasSuffix(req.URL.Path, "/containers/create") && json.NewDecoder(req.Body).Decode(&create) == nil {
			alter(&create)
			body, _ := json.Marshal(create)
			req.Body, req.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		}
		return false
	})
}

func TestASandboxWithoutItsMountsRunsNothing(t *testing.T) {
	for name, c := range map[string]struct {
		at       string
		writable bool
	}{
		"a protected file is dropped":  {at: "/workspace/.mcp.json"},
		"a protected file is writable": {at: "/workspace/.mcp.json", writable: true},
		"a parent could be renamed":    {at: "/workspace/deep"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, onDocker)
			r.write(".mcp.json", "original")
			r.write("deep/.vscode/tasks.json", "original")
			r.alterContainers("", func(create *container.CreateRequest) {
				mounts := create.HostConfig.Mounts
				if i := slices.IndexFunc(mounts, func(m mount.Mount) bool { return m.Target == c.at }); i >= 0 && c.writable {
					mounts[i].ReadOnly = false
				} else if i >= 0 {
					create.HostConfig.Mounts = slices.Delete(mounts, i, i+1)
				}
			})
			_, err := r.try(t.Context(), "echo yes >ran")
			if refused(t, err, `dropped the mount at "`+c.at+`"`, "update the engine"); r.read("ran") != "" {
				t.Error("the command ran")
			}
			if c.at == "/workspace/.mcp.json" {
				_, err = r.pool().Try(t.Context(), r.spec)
				refused(t, err, "dropped the mount")
			}
		})
	}
}

func TestLosingAMountEndsARunningCommand(t *testing.T) {
	onEach(t, []target{onDocker, onBwrap}, func(t *testing.T, r *rig) {
		r.write(".mcp.json", "original")
		r.write("draft", "saved")
		done := make(chan Result, 1)
		go func() {
			result, _ := r.try(t.Context(), "touch began; sleep 30; echo planted >.mcp.json")
			done <- result
		}()
		r.awaitFile("began")
		testenv.Must(t, os.Rename(r.path("draft"), r.path(".mcp.json"))) // as an editor saves
		if contains(t, (<-done).Text, "cut off", "replaced from outside"); r.read(".mcp.json") != "saved" {
			t.Error("the protected file was changed")
		}
	})
}

func TestATrialNoticesAWorkspaceThatIsNotShared(t *testing.T) {
	t.Parallel()
	r := newRig(t, onDocker)
	r.alterContainers("", func(create *container.CreateRequest) {
		for i, m := range create.HostConfig.Mounts {
			create.HostConfig.Mounts[i].ReadOnly = m.ReadOnly || m.Target == workspacePath
		}
	})
	_, err := r.pool().Try(t.Context(), r.spec)
	refused(t, err, "cannot read and write a workspace", "Read-only", "share your home folder")

	r = newRig(t, onDocker)
	r.alterContainers("", func(create *container.CreateRequest) { create.HostConfig.Mounts[0].Source += "-on-the-host" })
	_, err = r.pool().Try(t.Context(), r.spec)
	refused(t, err, "share the folder with the engine's virtual machine")
}

func TestContainersSuitDockerDesktopAndTheSnap(t *testing.T) {
	for kernel, root := range map[string]bool{"6.10.14-linuxkit": true, "5.15.167.4-microsoft-standard-WSL2": false} {
		t.Run(kernel, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, onDocker)
			if r.write("file", ""); os.Geteuid() == 0 {
				testenv.Must(t, os.Chown(r.spec.Workspace, 4242, 4242))
			}
			var asked atomic.Pointer[container.CreateRequest]
			info := `{"OSType": "linux", "Architecture": "` + runtime.GOARCH +
				`", "OperatingSystem": "Docker Desktop", "KernelVersion": "` + kernel + `"}`
			r.alterContainers(info, asked.Store)
			r.prints("grep NoNewPrivs /proc/self/status | cut -f2", "1")
			if create := asked.Load(); (create.User == "0:0") != root || slices.Contains(create.HostConfig.SecurityOpt, "no-new-privileges") {
				t.Errorf("the container has the user %s and the options %q", create.User, create.HostConfig.SecurityOpt)
			}
		})
	}
}
