package sandbox

import (
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/moby/moby/client"

	"github.com/halter/halter/internal/test/testenv"
)

// Set before any test runs, so that every process which the harness starts could inherit it.
var _ = os.Setenv("HALTER_TEST_MARKER", "of-the-harness")

// someone is a user that the machine need not know.
const someone = 4242

func TestHardening(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		if r.target == onKube {
			checkHardening(t, r, podUser.UID)
		} else {
			checkHardening(t, r, os.Geteuid())
		}
	})
}

// Bubblewrap gives the shim the right to listen on ports 53 and 80 in another way for each kind of user.
func TestNamesWorkAndCommandsGetNoPrivilegeFromIt(t *testing.T) {
	t.Parallel()
	owners := map[string]int{"bwrap": os.Geteuid()}
	if os.Geteuid() == 0 {
		owners["bwrap for another user"] = someone
	}
	for name, owner := range owners {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := newRig(t, onBwrap)
			testenv.Must(t, os.Chown(r.spec.Workspace, owner, -1))
			r.spec.Proxy, r.spec.Network = func(context.Context, net.Conn) {}, namingNetwork{}
			r.prints("cat </dev/tcp/first.example.com/80; echo; cat </dev/tcp/192.0.2.7/81", "first.example.com:80\n192.0.2.7:81")
			r.prints(`grep -E '^Cap' /proc/self/status | cut -f2 | sort -u`, "0000000000000000")
			r.prints("ls /proc/self/fd </dev/null", "0\n1\n2\n3")
			r.ok("exec 5<>/dev/ptmx")
		})
	}
}

// A namingNetwork allows every connection, and answers it with the host and the port that were meant.
type namingNetwork struct{ Network }

func (namingNetwork) ServeTCP(_ context.Context, host string, port int, conn net.Conn, accept func()) {
	accept()
	fmt.Fprintf(conn, "%s:%d", host, port)
}

func TestRootRunsCommandsAsTheWorkspacesOwner(t *testing.T) {
	if os.Geteuid() != 0 {
		testenv.Missing(t, "root, to act for another user")
	}
	onEach(t, onTheHost, func(t *testing.T, r *rig) {
		testenv.Must(t, os.Chown(r.spec.Workspace, someone, someone))
		checkHardening(t, r, someone)
	})
}

func checkHardening(t *testing.T, r *rig, owner int) {
	r.spec.Env = map[string]string{"GRANTED": "by-the-profile"}
	r.each(t, map[string]func(*rig){
		"files belong to the user": func(r *rig) {
			r.ok("mkdir made && touch made/file ~/file")
			for _, name := range []string{"made", "made/file"} {
				info, err := os.Stat(r.path(name))
				testenv.Must(r, err)
				if uid := info.Sys().(*syscall.Stat_t).Uid; int(uid) != owner {
					r.Errorf("%s belongs to %d, want %d", name, uid, owner)
				}
			}
			if r.prints("whoami", "user"); owner != 0 {
				r.prints("id -u", fmt.Sprint(owner))
			}
		},
		"no capabilities, and no way to gain any": func(r *rig) {
			r.prints(`grep -E '^Cap(Inh|Prm|Eff|Bnd)' /proc/self/status | cut -f2 | sort -u`, "0000000000000000")
			if r.target != onGvisor {
				r.prints(`grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status | cut -f2`, "1\n2")
			}
			r.fails("unshare --user true", "Operation not permitted")
			r.fails("mkdir -p /tmp/m && mount -t tmpfs none /tmp/m")
		},
		"only its own folders can be written": func(r *rig) {
			r.prints(`for path in / /usr /usr/bin /etc /etc/passwd /etc/hosts /outputs /.halter /.halter/shim /tmp /workspace ~; do
				if [ -w $path ]; then echo $path; fi; done`, "/tmp\n/workspace\n/home/user")
		},
		"the kernel's settings cannot be written": func(r *rig) {
			if r.target != onGvisor { // its kernel is its own
				r.prints(`for path in /proc/sys/kernel/{core_pattern,modprobe,panic} /proc/sys/vm/drop_caches /proc/sysrq-trigger; do
					if [ -w $path ]; then echo $path; fi; done`, "(no output)")
			}
		},
		"no variable or file of the harness": func(r *rig) {
			text := r.ok("env; cat /proc/[0-9]*/environ 2>/dev/null | tr '\\0' '\\n'")
			if contains(r, text, "GRANTED=by-the-profile"); strings.Contains(text, "of-the-harness") {
				r.Errorf("a variable of the harness is in:\n%s", text)
			}
			beside := r.path("../beside")
			testenv.Must(r, os.WriteFile(beside, nil, 0o644))
			testenv.Must(r, os.Symlink(beside, r.path("link")))
			r.prints(fmt.Sprintf(`for path in link ../beside '%s' '%s' '%s' /etc/shadow /var/run/docker.sock; do
				if [ -e "$path" ]; then echo "$path"; fi; done`, beside, r.options.Dir, strings.TrimPrefix(r.address(), "unix://")), "(no output)")
		},
		"no network": func(r *rig) {
			server, err := net.Listen("tcp4", "127.0.0.1:0")
			testenv.Must(r, err)
			defer server.Close()
			r.fails(fmt.Sprintf(": </dev/tcp/127.0.0.1/%d", server.Addr().(*net.TCPAddr).Port), "refused")
			if r.target == onKube { // a pod has routes, and a policy that closes them
				return
			}
			r.prints("tail -n +2 /proc/net/route | grep -v ^lo; env | grep -i _proxy=; true", "(no output)")
		},
		"the shim is out of reach": func(r *rig) {
			r.ok(`grep -qa /.halter/shim /proc/1/cmdline && touch /tmp/same &&
				for signal in TERM INT HUP QUIT ABRT SEGV BUS PIPE USR1 TSTP; do kill -$signal 1; done`)
			r.prints("find /tmp/same", "/tmp/same")
			if r.target != onGvisor { // it does not shield PID 1 from these
				r.fails(": >/proc/1/fd/1")
				r.prints("grep -qa /.halter/shim /proc/1/cmdline && kill -STOP 1 && kill -KILL 1; find /tmp/same", "/tmp/same")
			}
		},
		"the engine has limits, and records no data": func(r *rig) {
			if r.ok("true"); r.target == onBwrap {
				return
			} else if r.target == onKube {
				r.checkPods()
				return
			}
			found, err := r.api().ContainerInspect(r.Context(), "halter-"+r.list()[0].ID, client.ContainerInspectOptions{})
			testenv.Must(r, err)
			host := found.Container.HostConfig
			if host.LogConfig.Type != "none" || host.Privileged || host.Memory < 2<<30 || host.CPUQuota != 2*host.CPUPeriod || host.CPUQuota == 0 ||
				*host.PidsLimit < 1024 || r.runtime != "" && host.Runtime != r.runtime {
				text, _ := json.Marshal(host)
				r.Errorf("the container has %s", text)
			}
			if strings.Contains(string(found.Raw), "by-the-profile") {
				r.Error("the engine knows the profile's variables")
			}
		},
	})
}

// Root runs the tests of bubblewrap again as a user without privileges.
func TestUnprivilegedHarness(t *testing.T) {
	if os.Geteuid() != 0 {
		t.Skip("the whole suite is running without privileges")
	}
	t.Parallel()
	r := newRig(t, onBwrap)
	dir, err := os.MkdirTemp("", "halter-user") //nolint:usetesting // The parent of t.TempDir is closed to others.
	testenv.Must(t, err)
	defer os.RemoveAll(dir)
	testenv.Must(t, os.Chown(dir, someone, someone))
	program, err := os.ReadFile("/proc/self/exe")
	testenv.Must(t, err)
	self := writeProgram(t, filepath.Join(dir, "test"), program)

	tests := []string{"TestFirstCommand", "TestHardening", "TestProtectedPaths", "TestNothingOutlivesAKilledHarness", "TestIdleSandboxIsSuspendedAndResumed",
		"TestNamesWorkAndCommandsGetNoPrivilegeFromIt"}
	again := exec.CommandContext(t.Context(), self, "-test.v", "-test.run", "^("+strings.Join(tests, "|")+")$/^bwrap$")
	again.Dir, again.SysProcAttr = dir, &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: someone, Gid: someone}}
	again.Env = []string{"PATH=/usr/bin:/bin", "TMPDIR=" + dir, "HALTER_BWRAP=" + r.env["HALTER_BWRAP"], shimVariable + "=" + r.shimFile(dir)}
	out := testenv.Output(t, again)
	for _, name := range tests {
		contains(t, out, "--- PASS: "+name+"/bwrap")
	}
}

func TestShimRefusesToRunOutsideASandbox(t *testing.T) {
	t.Parallel()
	program, err := testenv.Shim(t)(runtime.GOARCH)
	testenv.Must(t, err)
	shim := writeProgram(t, filepath.Join(t.TempDir(), "shim"), program)
	out, err := exec.Command(shim, "serve").CombinedOutput()
	if contains(t, string(out), "only as PID 1"); err == nil {
		t.Error("it ran")
	}
}

// writeProgram holds forks off, since a child that inherits the open file keeps it from being run.
func writeProgram(t *testing.T, path string, program []byte) string {
	t.Helper()
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	testenv.Must(t, os.WriteFile(path, program, 0o755))
	return path
}
