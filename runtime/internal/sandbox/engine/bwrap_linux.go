package engine

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"

	"github.com/halter/halter/internal/message/hint"
)

// These are the host's files that a sandbox sees besides /usr. The rest of /etc is left out, since it may be private.
var (
	besideUsr = []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"}
	ofEtc     = []string{
		"alternatives", "ld.so.cache", "localtime", "os-release", "protocols", "services", "mime.types", "fonts", "terminfo",
		"ssl/certs", "ssl/cert.pem", "ssl/ca-bundle.pem", "ca-certificates/extracted", "pki/ca-trust/extracted",
		"pki/tls/certs/ca-bundle.crt", "crypto-policies", "java-*-openjdk/security/java.security", "java-*-openjdk/security/policy",
		"maven/m2.conf", "maven/logging",
	}
)

type bwrap struct {
	facts Facts
	sizes bool // This version can limit the size of a tmpfs.
	// A setuid bubblewrap gives no capabilities to a user other than root.
	setuid bool
}

// FindBwrap returns bubblewrap: the named program, or else the one on the PATH.
func FindBwrap(ctx context.Context, program string) (Engine, error) {
	path, err := exec.LookPath(cmp.Or(program, "bwrap"))
	if errors.Is(err, exec.ErrNotFound) {
		return nil, errors.New("it is not installed")
	} else if err != nil {
		return nil, err
	}
	if path, err = filepath.Abs(path); err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	out, err := exec.CommandContext(ctx, path, "--version").Output()
	if err != nil {
		return nil, fmt.Errorf("%s --version: %w", path, err)
	}
	var major, minor int
	if _, err := fmt.Sscanf(string(out), "bubblewrap %d.%d", &major, &minor); err != nil || major == 0 && minor < 5 {
		return nil, fmt.Errorf("%s is not bubblewrap 0.5 or later", path)
	}
	facts := Facts{Name: Bwrap, Version: strings.Fields(string(out))[1], Address: path, Arch: runtime.GOARCH}
	facts.ShowsHostUsr, facts.DisguisesRoot, facts.ChildProcess = true, true, true
	facts.StartHint = "bubblewrap needs user namespaces, which a container or AppArmor may forbid: allow them, or start Docker or Podman"
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	return &bwrap{facts, major > 0 || minor >= 7, info.Mode()&os.ModeSetuid != 0 && os.Geteuid() != 0}, nil
}

func (b *bwrap) Facts() Facts { return b.facts }

// SelfTest fails if the kernel or a surrounding container forbids bubblewrap to make namespaces. The
// program that it runs in them is bubblewrap itself, which is sure to exist.
func (b *bwrap) SelfTest(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	program := b.facts.Address
	out, err := exec.CommandContext(ctx, program, "--unshare-net", "--unshare-pid", "--ro-bind", "/", "/", "--proc", "/proc", "--", program, "--version").CombinedOutput()
	if err == nil {
		return nil
	}
	return hint.With(fmt.Errorf("bubblewrap cannot make a sandbox here: %.300s", cmp.Or(strings.TrimSpace(string(out)), err.Error())),
		"allow it unprivileged user namespaces (on Ubuntu, with an AppArmor profile), or start Docker or Podman")
}

func (b *bwrap) arguments(plan Plan) []string {
	args := []string{
		"--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try", "--hostname", "sandbox",
		"--as-pid-1", "--new-session", "--die-with-parent", "--cap-drop", "ALL",
	}
	add := func(more ...string) { args = append(args, more...) }
	shim := []string{"--", ShimPath, "serve"}
	if !b.setuid {
		add("--cap-add", "CAP_NET_BIND_SERVICE", "--cap-add", "CAP_SETPCAP")
	}
	switch {
	case plan.User.UID != os.Geteuid():
		// The harness is root and the commands' user is not. Bubblewrap cannot map that user, so the shim switches to it.
		add("--cap-add", "CAP_SETUID", "--cap-add", "CAP_SETGID")
		shim = append(shim, fmt.Sprintf("%d:%d", plan.User.UID, plan.User.GID))
	case b.mapsUser(plan):
		add(userMapArguments...)
	}
	add("--ro-bind", "/usr", "/usr")
	if info, err := os.Lstat("/usr/local/etc"); err == nil && info.IsDir() {
		add("--tmpfs", "/usr/local/etc", "--remount-ro", "/usr/local/etc")
	}
	for _, path := range besideUsr {
		if target, err := os.Readlink(path); err == nil {
			add("--symlink", target, path)
		} else {
			add("--ro-bind-try", path, path)
		}
	}
	// Parent folders are made explicitly, because those that bubblewrap makes by itself are closed to other users.
	made := map[string]bool{"/": true}
	var parents func(path string)
	parents = func(path string) {
		if dir := filepath.Dir(path); !made[dir] {
			parents(dir)
			made[dir] = true
			add("--dir", dir)
		}
	}
	for _, pattern := range ofEtc {
		paths, _ := filepath.Glob("/etc/" + pattern)
		for _, path := range paths {
			parents(path)
			add("--ro-bind-try", path, path)
		}
	}
	add("--proc", "/proc", "--dev", "/dev")
	if plan.User.UID == 0 {
		// Root needs no capability to write the kernel's settings, and bubblewrap leaves them open.
		add("--remount-ro", "/proc")
	}
	for _, t := range append([]Temporary{{"/dev/shm", 64 << 20}}, plan.Temporary...) {
		parents(t.Path)
		if b.sizes {
			add("--size", strconv.FormatInt(t.Size, 10))
		}
		add("--perms", "1777", "--tmpfs", t.Path)
	}
	for _, m := range plan.Mounts {
		parents(m.Path)
		made[m.Path] = true
		add(map[bool]string{true: "--bind", false: "--ro-bind"}[m.Writable], m.Host, m.Path)
	}
	add("--remount-ro", "/dev", "--remount-ro", "/", "--chdir", "/")
	return append(args, shim...)
}

// mapsUser reports whether the sandbox gets a user namespace whose map halter writes.
func (b *bwrap) mapsUser(plan Plan) bool { return plan.User.UID == os.Geteuid() && !b.setuid }

func (b *bwrap) Start(ctx context.Context, plan Plan) (Conn, error) {
	users, err := newUserMap()
	defer users.close()
	if err != nil {
		return nil, err
	}
	stdin, toShim, err := os.Pipe()
	if err != nil {
		return nil, err
	}
	defer stdin.Close()
	fromShim, stdout, err := os.Pipe()
	if err != nil {
		toShim.Close()
		return nil, err
	}
	defer stdout.Close()

	c := &child{in: toShim, out: fromShim, cmd: exec.Command(b.facts.Address, b.arguments(plan)...), ended: make(chan struct{})}
	c.cmd.Env = []string{"PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin:/usr/local/go/bin"}
	c.cmd.Dir, c.cmd.Stdin, c.cmd.Stdout, c.cmd.Stderr = "/", stdin, stdout, &c.stderrStart
	c.cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	c.cmd.WaitDelay = time.Second
	if b.mapsUser(plan) {
		c.cmd.ExtraFiles = users.files()
	}
	started := make(chan error)
	go func() {
		// With --die-with-parent, bubblewrap dies when this thread ends, so the thread must be kept.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(c.ended)
		err := c.cmd.Start()
		if started <- err; err == nil {
			_ = c.cmd.Wait()
		}
	}()
	if err := <-started; err != nil {
		_ = c.Close()
		return nil, err
	}
	if b.mapsUser(plan) {
		inside := User{UID: os.Geteuid(), GID: os.Getegid()}
		if inside.UID == 0 {
			inside = User{UID: StandIn, GID: StandIn}
		}
		if err := users.write(ctx, inside); err != nil {
			// Bubblewrap's child waits for its parent, and would outlive it if only the parent were killed.
			_ = syscall.Kill(-c.cmd.Process.Pid, syscall.SIGKILL)
			_ = c.Remove()
			return nil, fmt.Errorf("map the sandbox's user: %w", err)
		}
	}
	return c, nil
}

// child is a running bubblewrap.
type child struct {
	stderrStart
	in, out *os.File
	cmd     *exec.Cmd
	ended   chan struct{}
}

func (c *child) Read(p []byte) (int, error)  { return c.out.Read(p) }
func (c *child) Write(p []byte) (int, error) { return c.in.Write(p) }

// Stderr waits a moment for bubblewrap to end, because the shim's last words may still be in their pipe when the others close.
func (c *child) Stderr() string {
	select {
	case <-c.ended:
	case <-time.After(time.Second):
	}
	return c.stderrStart.Stderr()
}

func (c *child) Close() error { return errors.Join(c.in.Close(), c.out.Close()) }

// Remove lets the shim exit by itself if it can: bubblewrap then ends after the last process.
func (c *child) Remove() error {
	_ = c.Close()
	select {
	case <-c.ended:
	case <-time.After(2 * time.Second):
		_ = c.cmd.Process.Kill()
		<-c.ended
	}
	return nil
}
