package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// Git runs the shim's program in the place of ssh. That process passes git's request to PID 1 and so to the harness,
// which holds the key and makes the SSH connection.

// gitSocket is a socket in the sandbox's own network namespace.
var gitSocket = &net.UnixAddr{Net: "unix", Name: "@halter-git"}

// sshFailed is the status with which ssh reports a failure of its own.
const sshFailed = 255

func (s *shim) listenForGit() error {
	listener, err := net.ListenUnix("unix", gitSocket)
	if err != nil {
		return fmt.Errorf("listen for git: %w", err)
	}
	s.setenv("GIT_SSH_COMMAND", os.Args[0]+" ssh")
	go s.network.serveEach(listener, func(git net.Conn) {
		if stream, err := s.network.open(protocol.KindGit); err == nil {
			splice(git, git, stream, stream.Close)
		}
	})
	return nil
}

// actAsSSH does what git expects of ssh, and returns the exit status.
func actAsSSH(args []string) int {
	if slices.Contains(args, "-G") { // Git asks whether this program takes the options of OpenSSH.
		return 0
	}
	exit, err := askForGit(args)
	if err != nil {
		exit = protocol.GitExit{Code: sshFailed, Error: err.Error()}
	}
	if exit.OwnSSH {
		own := exec.Command("ssh", args...)
		own.Stdin, own.Stdout, own.Stderr = os.Stdin, os.Stdout, os.Stderr
		if _ = own.Run(); own.ProcessState != nil && own.ProcessState.ExitCode() != sshFailed {
			return own.ProcessState.ExitCode()
		}
	}
	if exit.Error != "" {
		fmt.Fprintln(os.Stderr, "halter:", exit.Error)
	}
	return exit.Code
}

// parseSSH reads the arguments that git gives ssh: options, [USER@]HOST and a command.
func parseSSH(args []string) (command protocol.GitCommand, err error) {
	command.Port = 22
	for ; len(args) > 1 && strings.HasPrefix(args[0], "-"); args = args[1:] {
		switch args[0] {
		case "-p":
			if command.Port, err = strconv.Atoi(args[1]); err != nil {
				return command, fmt.Errorf("the port %.20q is not a number", args[1])
			}
			args = args[1:]
		case "-o":
			args = args[1:]
		}
	}
	if len(args) < 2 {
		return command, errors.New("this program stands in for ssh only when git runs it")
	}
	at := strings.LastIndexByte(args[0], '@')
	command.User, command.Host, command.Command = args[0][:max(at, 0)], args[0][at+1:], strings.Join(args[1:], " ")
	return command, nil
}

func askForGit(args []string) (exit protocol.GitExit, err error) {
	command, err := parseSSH(args)
	if err != nil {
		return exit, err
	}
	command.Protocol = os.Getenv("GIT_PROTOCOL")
	conn, err := net.DialUnix("unix", nil, gitSocket)
	if err != nil {
		return exit, err
	}
	defer conn.Close()
	err = protocol.Send(conn, protocol.KindRun, command)
	for frames := (&protocol.Reader{From: conn, Limit: protocol.MaxReply}); err == nil; {
		kind, payload, lost := frames.Next()
		switch {
		case lost != nil:
			err = errors.New("the SSH connection was cut off")
		case kind == protocol.KindStarted:
			go func() {
				_, _ = io.Copy(conn, os.Stdin)
				_ = conn.CloseWrite()
			}()
		case kind == protocol.KindStdout:
			_, err = os.Stdout.Write(payload)
		case kind == protocol.KindStderr:
			_, err = os.Stderr.Write(payload)
		case kind == protocol.KindExit:
			err = json.Unmarshal(payload, &exit)
			return exit, err
		}
	}
	return exit, err
}
