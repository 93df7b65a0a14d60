// Package engine starts the shim as PID 1 of a sandbox, and returns its standard input and output.
// Everything else that a sandbox does travels on that connection.
package engine

import (
	"context"
	"io"
	"strings"
	"sync"
	"time"

	"github.com/halter/halter/internal/message/printable"
)

// The engines' names in a profile.
const (
	Auto   = "auto"
	Docker = "docker"
	Podman = "podman"
	Bwrap  = "bwrap"
	Kube   = "kube"
)

// ShimPath is where a Plan mounts the shim.
const ShimPath = "/.halter/shim"

// StandIn is the user and group id that commands see when the engine disguises root, or when the host has no such ids.
const StandIn = 1000

// lowPorts is the setting of a network namespace that lets the shim listen on any port without a capability.
const lowPorts = "net.ipv4.ip_unprivileged_port_start"

// goarchOf translates what `uname -m` says, for the machines that there is a shim for.
var goarchOf = map[string]string{"x86_64": "amd64", "aarch64": "arm64"}

// An Engine starts sandboxes.
type Engine interface {
	Facts() Facts
	// Start returns a sandbox with no network, no capabilities for its commands and a read-only root.
	// The context bounds only the start.
	Start(context.Context, Plan) (Conn, error)
}

// A SelfTester is an engine that may be installed and still be unable to start a sandbox.
type SelfTester interface{ SelfTest(context.Context) error }

// Facts say what an engine is and what it can do.
type Facts struct {
	Name, Version string
	Address       string // the socket, or bubblewrap's program
	Arch          string // as in GOARCH
	// Memory, CPUs and Processes are set for the limits that the engine enforces.
	Memory, CPUs, Processes bool

	ShowsHostUsr  bool   // Sandboxes see the host's /usr instead of an image.
	DisguisesRoot bool   // Commands that run as root see themselves as [StandIn].
	Desktop       bool   // The engine is Docker Desktop, which shares folders with a virtual machine.
	ChildProcess  bool   // A sandbox is a child process of its harness, so only that harness can end it.
	StartHint     string // What to try when a start fails, if the engine has advice of its own.
}

// A Plan is one sandbox.
type Plan struct {
	ID             string
	Pool           string // the same for all sandboxes whose records lie in one folder
	Owner          Owner
	Label          string // the owner as text, for people
	Image, Runtime string
	User           User
	Mounts         []Mount // parents before their children
	Temporary      []Temporary
	Memory         int64
	CPUs           float64
	Processes      int
}

// An Owner says whose a sandbox is and what it is for.
type Owner struct {
	Tenant  string `json:"tenant"`
	User    string `json:"user"`
	Profile string `json:"profile"`
	// Plugin and Repository are set if the sandbox runs a plugin's commands. With the repository in
	// the owner, another package that is installed under the same name gets another home folder.
	Plugin     string `json:"plugin,omitempty"`
	Repository string `json:"repository,omitempty"`
}

// A User is who commands run as, seen from the host.
type User struct{ UID, GID int }

// A Mount shows a host's file or folder in a sandbox.
type Mount struct {
	Host, Path string
	Writable   bool
}

// A Temporary is a writable folder in memory.
type Temporary struct {
	Path string
	Size int64
}

// A Conn is the shim's standard input and output. Close hangs up. It must not wait for the engine, because yamux's
// readers spin until it returns.
type Conn interface {
	io.ReadWriteCloser
	// Remove hangs up and waits until the sandbox is gone.
	Remove() error
	// Stderr returns the start of what the engine or the shim wrote to standard error.
	Stderr() string
}

// Poll calls done until it returns true or an error. The pause between calls grows from first to a second.
func Poll(ctx context.Context, first time.Duration, done func() (bool, error)) error {
	for began := time.Now(); ; {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return context.Cause(ctx)
		case <-time.After(min(first+time.Since(began)/20, time.Second)):
		}
	}
}

// stderrStart keeps the start of a standard error.
type stderrStart struct {
	mu   sync.Mutex
	text []byte
}

func (c *stderrStart) Write(p []byte) (int, error) {
	const most = 1000
	c.mu.Lock()
	defer c.mu.Unlock()
	c.text = append(c.text, p[:min(len(p), most-len(c.text))]...)
	return len(p), nil
}

func (c *stderrStart) Stderr() string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return printable.Text(strings.TrimSpace(string(c.text)))
}
