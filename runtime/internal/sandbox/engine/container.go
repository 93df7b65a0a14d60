package engine

import (
	"bufio"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"net"
	"strings"
	"sync"
	"unicode/utf8"

	"github.com/moby/moby/api/pkg/stdcopy"
	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/mount"
	"github.com/moby/moby/client"

	"github.com/halter/halter/internal/message/hint"
)

// Start starts a container, which removes itself when the connection ends.
func (d *Daemon) Start(ctx context.Context, plan Plan) (_ Conn, err error) {
	options, err := d.container(plan)
	if err != nil {
		return nil, err
	}
	remove := func() error { return d.Remove(context.WithoutCancel(ctx), plan.ID) }
	defer func() {
		if err != nil {
			_ = remove()
		}
	}()
	created, err := d.api.ContainerCreate(ctx, options)
	if err != nil && strings.Contains(err.Error(), "bind source path does not exist") {
		return nil, hint.With(fmt.Errorf("create the container: %w", err),
			"the engine cannot see that folder: keep projects and halter's home in your home folder, or share the folder with the engine's virtual machine")
	} else if err != nil {
		return nil, fmt.Errorf("create the container: %w", err)
	}
	// ContainerAttach cannot turn detach keys off, and Podman would look for them in all input.
	conn, err := d.api.DialHijack(ctx, fmt.Sprintf("http://%s/v%s/containers/%s/attach?stream=1&stdin=1&stdout=1&stderr=1&detachKeys=",
		client.DummyHost, d.api.ClientVersion(), created.ID), "tcp", nil)
	if err != nil {
		return nil, fmt.Errorf("attach to the container: %w", err)
	}
	if _, err := d.api.ContainerStart(ctx, created.ID, client.ContainerStartOptions{}); err != nil {
		conn.Close()
		return nil, fmt.Errorf("start the container: %w", err)
	}
	return &attached{Conn: conn, frames: bufio.NewReader(conn), remove: sync.OnceValue(remove)}, nil
}

func (d *Daemon) container(plan Plan) (client.ContainerCreateOptions, error) {
	config := &container.Config{
		Image: plan.Image, Entrypoint: []string{ShimPath}, Cmd: []string{"serve"}, WorkingDir: "/",
		User: fmt.Sprintf("%d:%d", plan.User.UID, plan.User.GID), Hostname: "sandbox",
		AttachStdin: true, AttachStdout: true, AttachStderr: true, OpenStdin: true, StdinOnce: true,
		NetworkDisabled: true, // This halves the time that Docker takes to start the container.
		Healthcheck:     &container.HealthConfig{Test: []string{"NONE"}},
		Labels:          map[string]string{idLabel: plan.ID, poolLabel: plan.Pool},
	}
	host := &container.HostConfig{
		NetworkMode: "none", IpcMode: "private", ReadonlyRootfs: true, CapDrop: []string{"ALL"},
		Sysctls: map[string]string{lowPorts: "0"},
		// With SELinux's labels on, the workspace would have to be relabelled to be read.
		// The shim sets no-new-privileges itself, since Docker from a snap cannot start a container that has it.
		SecurityOpt: []string{"label=disable"},
		LogConfig:   container.LogConfig{Type: "none"}, // the stream carries users' data
		AutoRemove:  true, Init: new(false), Runtime: plan.Runtime, Tmpfs: map[string]string{},
	}
	// Files that commands create must belong to the user, however the engine maps users.
	switch {
	case d.rootless && d.facts.Name == Podman:
		host.UsernsMode = "keep-id"
	case d.rootless || d.userIsRoot:
		config.User = "0:0"
	case d.facts.Name == Docker:
		host.UsernsMode = "host"
	}
	if d.facts.Memory {
		host.Memory, host.MemorySwap = plan.Memory, plan.Memory
	}
	if d.facts.CPUs {
		const period, least = 100_000, 1000 // in microseconds
		host.CPUPeriod, host.CPUQuota = period, max(int64(plan.CPUs*period), least)
	}
	if d.facts.Processes {
		host.PidsLimit = new(int64(plan.Processes))
	}
	for _, t := range plan.Temporary {
		host.Tmpfs[t.Path] = fmt.Sprintf("rw,exec,nosuid,nodev,mode=1777,size=%d", t.Size)
	}
	for _, m := range plan.Mounts {
		if err := d.addMount(host, m); err != nil {
			return client.ContainerCreateOptions{}, err
		}
	}
	return client.ContainerCreateOptions{Name: containerName(plan.ID), Config: config, HostConfig: host}, nil
}

// addMount makes sure that the engine cannot read a mount's paths as options, since a command may have named a folder
// in them. A read-only mount is not recursive, because a file system mounted below it would stay writable.
func (d *Daemon) addMount(host *container.HostConfig, m Mount) error {
	// Podman joins a mount's fields with commas and parses the result as CSV with options. It splits a bind at colons.
	switch paths := m.Host + m.Path; {
	case !utf8.ValidString(paths):
		return hint.With(fmt.Errorf("%q cannot be mounted, as it is not UTF-8", m.Host), "rename it")
	case d.facts.Name != Podman || !strings.ContainsAny(paths, ",=\"\r\n"):
		host.Mounts = append(host.Mounts, mount.Mount{
			Type: mount.TypeBind, Source: m.Host, Target: m.Path, ReadOnly: !m.Writable,
			BindOptions: &mount.BindOptions{NonRecursive: !m.Writable},
		})
	case strings.Contains(paths, ":"):
		return hint.With(fmt.Errorf("%q cannot be mounted at %q, as Podman would misread the punctuation", m.Host, m.Path), "take the colon out of the name")
	default:
		host.Binds = append(host.Binds, m.Host+":"+m.Path+map[bool]string{true: ":rw,rbind", false: ":ro,bind"}[m.Writable])
	}
	return nil
}

// attached reads a container's standard output from the frames of the attach stream. Copying them
// through a pipe with stdcopy would add a goroutine's wake-up to every command.
type attached struct {
	stderrStart
	net.Conn
	frames *bufio.Reader
	left   int64 // of the current frame
	remove func() error
}

func (a *attached) Read(p []byte) (int, error) {
	for a.left == 0 {
		var header [8]byte
		if _, err := io.ReadFull(a.frames, header[:]); err != nil {
			return 0, err
		}
		size := int64(binary.BigEndian.Uint32(header[4:]))
		if stdcopy.StdType(header[0]) == stdcopy.Stdout {
			a.left = size
		} else if _, err := io.CopyN(&a.stderrStart, a.frames, size); err != nil {
			return 0, err
		}
	}
	n, err := a.frames.Read(p[:min(int64(len(p)), a.left)])
	a.left -= int64(n)
	return n, err
}

func (a *attached) Write(p []byte) (int, error) { return a.Conn.Write(p) }

func (a *attached) Remove() error {
	_ = a.Close()
	return a.remove()
}
