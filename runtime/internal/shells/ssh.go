package shells

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/exposure"
	"github.com/halter/halter/runtime/internal/gitssh"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/sandbox"
)

// sshFailed is the status with which ssh reports a failure of its own.
const sshFailed = 255

// sshKeyName stands for the key in the audit trail's list of secrets.
const sshKeyName = "SSH key"

// ServeGit runs git's command on an SSH server that the profile lists under ssh.
func (n network) ServeGit(ctx context.Context, command sandbox.GitCommand, stdin io.Reader, stdout, stderr io.Writer, accept func()) sandbox.GitExit {
	exit := sandbox.GitExit{Code: sshFailed}
	host, err := hosts.Canonical(command.Host)
	if err != nil || command.Port < 1 || command.Port > 65535 {
		exit.Error = fmt.Sprintf("%.300q and %d are not a host and a port", command.Host, command.Port)
		return exit
	}
	address := net.JoinHostPort(host, strconv.Itoa(command.Port))
	r := &connection{overSSH: true}
	n.serve(ctx, r, func(ctx context.Context, grant *egress.Grant) {
		key := n.shell.key
		profile := r.set.Config.Sandboxes[key.Workspace.Profile]
		if !slices.Contains(config.SSHAddresses(profile.SSH), address) {
			entry, _ := config.SSHHost(address)
			denial := callerr.Deny(fmt.Sprintf("halter grant --sandbox %s --ssh %s", key.Workspace.Profile, printable.Word(entry)),
				"the sandbox's git may not use an SSH key at %s", address)
			if exit.OwnSSH = slices.Contains(egress.GrantedPorts(grant.Hosts, host), command.Port); exit.OwnSSH {
				exit.Error = hint.Text(denial)
			} else {
				r.AddDenial(denial)
			}
			return
		}
		client, err := n.shells.sshClient(key, profile)
		if err != nil {
			r.AddDenial(err)
			return
		}
		client.Dial = func(ctx context.Context) (net.Conn, error) {
			// The other hosts stay, because a grant of a private address lets a name resolve to it.
			withServer := *grant
			withServer.Hosts = append(slices.Clone(grant.Hosts), hosts.For(host, command.Port))
			conn, err := r.set.Network.Dial(ctx, &withServer, host, command.Port)
			if err == nil {
				r.AddUse(egress.Use{Host: host, Port: command.Port, Method: "SSH", Path: command.Command, Secrets: []string{sshKeyName}})
				n.shells.options.Issuer.Exposure.Expose(ctx, r.set.Config.Exposure, exposure.Key(key.User, key.Workspace.Name))
			}
			return conn, err
		}
		request := gitssh.Request{Address: address, User: command.User, Command: command.Command, Protocol: command.Protocol}
		if request.User == "" && key.User.IsLocal() {
			if me, err := user.Current(); err == nil {
				request.User = me.Username
			}
		}
		if exit.Code, err = client.Run(ctx, request, stdin, stdout, stderr, accept); err != nil {
			exit.Code, exit.Error = sshFailed, fmt.Sprintf("%.2000s", hint.Text(err))
		}
	})
	return exit
}

// sshClient returns a client with the keys that a user may sign in with. The keys of the account that halter runs as are
// not for the users of a server.
func (s *Shells) sshClient(key Key, profile config.Sandbox) (client gitssh.Client, err error) {
	home, _ := os.UserHomeDir()
	inHome := func(name string) string { return filepath.Join(cmp.Or(home, os.DevNull), ".ssh", name) }
	client.KnownHosts, client.Agent = []string{inHome("known_hosts"), "/etc/ssh/ssh_known_hosts"}, os.Getenv("SSH_AUTH_SOCK")
	switch {
	case profile.SSHKey != "":
		client.KeyFile, err = s.options.Home.Resolve(profile.SSHKey)
	case key.User.IsLocal():
		client.UsualKeys = []string{inHome("id_ed25519"), inHome("id_ecdsa"), inHome("id_rsa")}
	default:
		err = callerr.Deny("an administrator can set ssh_key in the sandbox profile", "the users of a server may not use the SSH keys of its own account")
	}
	return client, err
}

// sshStillGranted reports whether a new set leaves a sandbox every SSH host that it had, with the same key.
func sshStillGranted(old, now *grants.Set, key Key) bool {
	had, has := old.Config.Sandboxes[key.Workspace.Profile], now.Config.Sandboxes[key.Workspace.Profile]
	return had.SSHKey == has.SSHKey && !slices.ContainsFunc(had.SSH, func(entry string) bool { return !slices.Contains(has.SSH, entry) })
}
