// Package gitssh runs git's commands on an SSH server for a sandbox, with a key that the sandbox never sees.
//
// It runs only the three programs that serve a repository. It opens no shell, and forwards no port and no agent.
package gitssh

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"time"

	"golang.org/x/crypto/ssh"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/message/hint"
)

// signInTimeout leaves time to touch a hardware key, or to confirm its use.
const signInTimeout = time.Minute

var (
	// The server's shell reads the command, so the path has only characters that mean nothing to any shell within quotes.
	gitCommand  = lazyregexp.New(`^git-(upload-pack|receive-pack|upload-archive) '[\pL\pN_./~][\pL\pN\pM_./~@+=:,% -]*'$`)
	userName    = lazyregexp.New(`^[\pL\pN_][\pL\pN_.@+-]*$`)
	gitProtocol = lazyregexp.New(`^version=[0-9]$`)
)

// A Request is one of git's commands for a server.
type Request struct {
	// Address is the server's canonical host and its port.
	Address       string
	User, Command string
	// Protocol is the value of GIT_PROTOCOL.
	Protocol string
}

func (r Request) check() error {
	switch {
	case strings.HasPrefix(r.Command, "git-lfs-"):
		return hint.With(errors.New("halter does not sign Git LFS in over SSH"), "give it a secret for HTTPS")
	case len(r.Command) > 4096 || !gitCommand.MatchString(r.Command):
		return hint.With(fmt.Errorf("the SSH key is only for fetching from and pushing to a repository, and not for %.100q", r.Command),
			"check that the remote's path has no unusual punctuation")
	case len(r.User) > 256 || !userName.MatchString(r.User):
		return hint.With(fmt.Errorf("%.100q cannot be the user of an SSH server", r.User), "name the user in the remote's address, as in git@HOST:PATH")
	}
	return nil
}

// A Client signs in to servers.
type Client struct {
	// KnownHosts names the files of the servers' keys. Those that do not exist are skipped.
	KnownHosts []string
	// Agent is the socket of an ssh-agent, or "".
	Agent string
	// KeyFile, if set, is the only key that is offered. Otherwise the agent's keys are, and then those of UsualKeys that exist.
	KeyFile   string
	UsualKeys []string
	// Dial connects to the request's server.
	Dial func(context.Context) (net.Conn, error)
}

// Run runs a request, and returns its exit status. It calls started before it uses the streams. A read of stdin may
// still be waiting when it returns.
func (c Client) Run(ctx context.Context, r Request, stdin io.Reader, stdout, stderr io.Writer, started func()) (int, error) {
	if err := r.check(); err != nil {
		return 0, err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel() // This closes the connections to the server and to the agent.
	client, err := c.signIn(ctx, r)
	if err != nil {
		return 0, err
	}
	session, err := client.NewSession()
	if err != nil {
		return 0, err
	}
	if gitProtocol.MatchString(r.Protocol) {
		_ = session.Setenv("GIT_PROTOCOL", r.Protocol) // If the server refuses, git speaks its first protocol.
	}
	session.Stdout, session.Stderr = stdout, stderr
	input, err := session.StdinPipe()
	if err != nil {
		return 0, err
	}
	started()
	if err := session.Start(r.Command); err != nil {
		return 0, err
	}
	go func() {
		_, _ = io.Copy(input, stdin)
		_ = input.Close()
	}()
	err = session.Wait()
	if exit, ok := errors.AsType[*ssh.ExitError](err); ok {
		return exit.ExitStatus(), nil
	}
	return 0, err
}

// signIn returns a client that is closed when ctx ends.
func (c Client) signIn(ctx context.Context, r Request) (*ssh.Client, error) {
	config := &ssh.ClientConfig{User: r.User}
	if err := c.trustKnownHosts(config, r.Address); err != nil {
		return nil, err
	}
	keys, err := c.keys(ctx)
	if err != nil {
		return nil, err
	}
	config.Auth = []ssh.AuthMethod{ssh.PublicKeys(keys...)}
	conn, err := c.Dial(ctx)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { _ = conn.Close() })
	defer time.AfterFunc(signInTimeout, func() { _ = conn.Close() }).Stop()
	secure, channels, requests, err := ssh.NewClientConn(conn, r.Address, config)
	if err != nil {
		return nil, hint.Default(fmt.Errorf("sign in to %s as %s: %w", r.Address, r.User, err),
			"check that your own git can reach the remote; then add its key to your ssh-agent, or grant the key's file with --ssh-key")
	}
	return ssh.NewClient(secure, channels, requests), nil
}
