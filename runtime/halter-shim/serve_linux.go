package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/hashicorp/yamux"

	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

type shim struct {
	session      *yamux.Session
	children     *children
	limits       limits
	network      *network // nil if the sandbox has none
	env          []string
	shell        string
	servesVolume atomic.Bool
}

// serve runs the shim. The first argument is "serve", which overrides the image's own command. An engine that can start
// the shim only as root adds UID:GID. In a pod the argument is "pod" for PID 1, and "relay" for the relay.
// Git runs it with "ssh".
func serve(args []string) error {
	if slices.Equal(args, []string{"relay"}) {
		return relay()
	} else if len(args) > 0 && args[0] == "ssh" {
		os.Exit(actAsSSH(args[1:]))
	}
	// The shim signals every process that it can see, which outside a sandbox would hit the user's own processes.
	if os.Getpid() != 1 {
		return errors.New("the shim runs only as PID 1 of a sandbox")
	}
	if err := harden(args); err != nil {
		return err
	}
	open := func() (stdio, error) { return openStdio(0, 1) }
	if slices.Equal(args, []string{"pod"}) {
		open = awaitRelay
	}
	conn, err := open()
	if err != nil {
		return err
	}
	s := &shim{children: newChildren()}
	if s.session, err = protocol.ShimSession(conn); err != nil {
		return err
	}
	for {
		stream, err := s.session.AcceptStream()
		if err != nil {
			return nil //nolint:nilerr // The end of the connection is the request to exit.
		}
		if s.servesVolume.Load() {
			go files.Serve(protocol.Volume, stream)
		} else {
			go s.answer(stream)
		}
	}
}

type stdio struct {
	io.ReadCloser
	io.Writer
}

// openStdio puts the connection on Go's poller, so that waiting for it takes no thread.
func openStdio(in, out int) (stdio, error) {
	err := errors.Join(syscall.SetNonblock(in, true), syscall.SetNonblock(out, true))
	return stdio{os.NewFile(uintptr(in), "stdin"), os.NewFile(uintptr(out), "stdout")}, err
}

// answer handles one request. It ignores write errors: they mean that the harness is gone, and serve then returns.
func (s *shim) answer(stream *yamux.Stream) {
	defer stream.Close()
	frames := &protocol.Reader{From: stream, Limit: protocol.MaxRequest}
	kind, payload, err := frames.Next()
	if err != nil {
		return
	}
	switch kind {
	case protocol.KindSetup:
		ready := protocol.Ready{Version: protocol.Version}
		if err := s.setUp(payload, &ready); err != nil {
			ready.Error = err.Error()
		}
		_ = protocol.Send(stream, protocol.KindReady, ready)
	case protocol.KindRun:
		exit, err := s.run(stream, frames, payload)
		if err != nil {
			exit.Error = fmt.Sprintf("%.1000s", err) // it may quote the request, and must fit a frame
		}
		s.network.announceServers()
		_ = protocol.Send(stream, protocol.KindExit, exit)
	case protocol.KindSuspend:
		s.children.suspend()
	default:
		s.network.answer(kind, payload, stream)
	}
}

func (s *shim) setUp(payload []byte, ready *protocol.Ready) error {
	var setup protocol.Setup
	if err := json.Unmarshal(payload, &setup); err != nil {
		return err
	}
	if setup.VolumeFiles != nil {
		s.servesVolume.Store(true)
		return prepareVolume(setup.VolumeFiles)
	}
	if err := guardMounts(setup.Mounts); err != nil {
		return err
	}
	// Podman hands its own proxy variables to containers, and they may hold a password. Kubernetes
	// names its API server to every pod, even without service links.
	s.env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return name == "PWD" || strings.HasSuffix(strings.ToLower(name), "_proxy") ||
			strings.HasPrefix(name, "KUBERNETES_SERVICE_") || strings.HasPrefix(name, "KUBERNETES_PORT")
	})
	s.setenv("PATH", strings.Join(slices.Concat(setup.PathFirst, []string{cmp.Or(s.getenv("PATH"), "/usr/local/bin:/usr/bin:/bin")}, setup.Path), ":"))
	ready.StartClosed = setup.Start != "" && syscall.Access(setup.Start+"/.", syscall.F_OK) != nil
	if setup.GitConfig != "" {
		const file = protocol.Scratch + "/gitconfig"
		if err := os.WriteFile(file, []byte("[include]\npath = /etc/gitconfig\n"+setup.GitConfig), 0o644); err != nil {
			return err
		}
		s.setenv("GIT_CONFIG_SYSTEM", file)
	}
	writeDotfiles(setup.Dotfiles)
	if os.Geteuid() == 0 {
		s.setenv("TAR_OPTIONS", "--no-same-owner") // As root, tar would try to chown files.
	}
	if setup.Proxy {
		if err := s.openNetwork(setup); err != nil {
			return err
		}
	}
	if len(setup.CACert) > 0 {
		if err := s.trust(setup.CACert); err != nil {
			return err
		}
	}
	for _, entry := range setup.Env {
		name, value, _ := strings.Cut(entry, "=")
		s.setenv(name, value)
	}
	if s.shell, _ = s.lookPath("bash", "/"); s.shell == "" {
		s.shell = "/bin/sh"
	}
	// Both variables make a shell start faster: it need not look up the user, and it loads only one part of a locale.
	if s.getenv("SHELL") == "" {
		s.setenv("SHELL", s.shell)
	}
	if s.getenv("LANG")+s.getenv("LC_CTYPE") == "" {
		s.setenv("LC_CTYPE", "C.UTF-8")
	}
	s.limits.enforce(setup, s.children)
	return nil
}

func (s *shim) getenv(name string) string {
	for _, entry := range s.env {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

func (s *shim) setenv(name, value string) {
	s.env = slices.DeleteFunc(s.env, func(entry string) bool { return strings.HasPrefix(entry, name+"=") })
	s.env = append(s.env, name+"="+value)
}
