package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/hashicorp/yamux"
	"golang.org/x/sys/unix"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// run runs one command to its end. An error means that it did not start.
func (s *shim) run(stream *yamux.Stream, frames *protocol.Reader, payload []byte) (exit protocol.Exit, err error) {
	var req protocol.Run
	if err := json.Unmarshal(payload, &req); err != nil {
		return exit, err
	}
	var input []byte
	if req.Stdin {
		if _, input, err = frames.Next(); err != nil {
			return exit, err
		}
	}
	if err := unix.Access(req.Dir+"/.", unix.X_OK); err != nil {
		if req.Fallback == "" {
			return exit, fmt.Errorf("enter %s: %w", req.Dir, err)
		}
		req.Dir, exit.DirGone = req.Fallback, true
	}
	if req.Script != "" {
		script := s.newScript(req.Script)
		req.Argv = script.argv
		defer func() { exit.Dir = cmp.Or(script.lastDir(), req.Dir) }()
	}
	program, err := s.lookPath(req.Argv[0], req.Dir)
	if err != nil {
		return exit, err
	}
	pipes, err := openPipes(input, req.Streaming, req.Script != "")
	if err != nil {
		return exit, err
	}
	attr := &syscall.ProcAttr{
		Dir: req.Dir, Env: append([]string{"PWD=" + req.Dir}, s.env...), Files: pipes.child,
		Sys: &syscall.SysProcAttr{Setsid: true},
	}
	outOfMemory, outOfProcesses := s.limits.memory.since(), s.limits.processes.since()
	pid, ended, err := s.children.start(program, req.Argv, attr)
	// At the limit on processes, not even `kill` can start. So retry for a while, and then kill everything.
	for try := 0; errors.Is(err, syscall.EAGAIN) && try < 40; try++ {
		if try == 20 {
			killAll()
			exit.Cleared = true
		}
		time.Sleep(50 * time.Millisecond)
		pid, ended, err = s.children.start(program, req.Argv, attr)
	}
	if err == nil {
		if s.limits.preferForOOM(pid); req.Announce {
			_ = protocol.Send(stream, protocol.KindStarted, protocol.Started{PID: pid})
		}
	}
	pipes.relay(stream)
	if err != nil {
		pipes.finish()
		return exit, fmt.Errorf("start %s: %w", req.Argv[0], err)
	}

	cancelled := make(chan struct{})
	if req.Streaming {
		go pipes.stream(stream)
	} else {
		go func() {
			_, _ = stream.Read(make([]byte, 1))
			close(cancelled)
		}()
	}
	status := s.await(pid, ended, cancelled)
	exit.Lingering = pipes.finish()
	if exit.Code = status.ExitStatus(); status.Signaled() {
		exit.Code = 128 + int(status.Signal())
	}
	exit.OutOfMemory, exit.OutOfProcesses = outOfMemory(), outOfProcesses()
	return exit, nil
}

// await waits for a command, and ends it if it is cancelled first.
func (s *shim) await(pid int, ended <-chan syscall.WaitStatus, cancelled <-chan struct{}) syscall.WaitStatus {
	// preferForOOM misses a command that is in the middle of an exec or a fork, so it is repeated at growing intervals.
	for pause := 10 * time.Millisecond; ; pause *= 4 {
		select {
		case status := <-ended:
			return status
		case <-cancelled:
			killCommand(pid)
			return <-ended
		case <-time.After(pause):
			s.limits.preferForOOM(pid)
		}
	}
}

// lookPath searches the commands' PATH, which is not the shim's own.
func (s *shim) lookPath(name, dir string) (string, error) {
	if strings.Contains(name, "/") {
		return name, nil
	}
	for folder := range strings.SplitSeq(s.getenv("PATH"), ":") {
		if !filepath.IsAbs(folder) {
			folder = filepath.Join(dir, folder)
		}
		program := filepath.Join(folder, name)
		if info, err := os.Stat(program); err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0 {
			return program, nil
		}
	}
	return "", fmt.Errorf("the sandbox has no program %q", name)
}

var scripts atomic.Int64

// A script is a shell command line that also records the directory in which it ends. The record is a file, because the
// script may use any file descriptor itself.
type script struct {
	argv   []string
	record string
}

func (s *shim) newScript(text string) script {
	record := fmt.Sprintf("%s/dir.%d", protocol.Scratch, scripts.Add(1))

	// Linux takes at most 128 KiB in one argument.
	const most = 100 << 10
	var parts []string
	var joined strings.Builder
	for ; text != ""; text = text[min(most, len(text)):] {
		parts = append(parts, text[:min(most, len(text))])
		fmt.Fprintf(&joined, "${%d}", len(parts))
	}
	// The trap saves the directory on `exit`. The second save is for a script that replaces the trap with its own.
	save := `case ${PWD-} in "${halter_dir-}") ;; *) command pwd >|` + record + ` || :; esac`
	line := `trap '{ ` + save + `; } 2>/dev/null' EXIT; halter_dir=$PWD halter_script="` + joined.String() + `"; set --; ` +
		`eval "$halter_script"; { set -- $?; set +x; ` + save + `; } 2>/dev/null; exit $1`
	return script{append([]string{s.shell, "-c", line, path.Base(s.shell)}, parts...), record}
}

// lastDir returns "" if the script left no record, because it did not change directory, was killed, or called exec.
func (s script) lastDir() string {
	f, err := os.OpenFile(s.record, os.O_RDONLY|syscall.O_NONBLOCK|syscall.O_NOFOLLOW, 0)
	if err != nil {
		return ""
	}
	defer f.Close()
	_ = os.Remove(s.record)
	dir, _ := io.ReadAll(io.LimitReader(f, syscall.PathMax))
	return strings.TrimSuffix(string(dir), "\n")
}
