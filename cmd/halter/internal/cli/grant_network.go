package cli

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/message/hint"
)

// networkFlags are the flags of grant and revoke for a sandbox's ports and its use of SSH.
type networkFlags struct {
	ports, ssh []string
	key        string
}

func (f *networkFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringSliceVar(&f.ports, "port", nil, "a `PORT` of the sandbox to show on this machine's loopback")
	cmd.Flags().StringSliceVar(&f.ssh, "ssh", nil, "a `HOST[:PORT]` that a sandbox's git may reach with your SSH key")
	cmd.Flags().StringVar(&f.key, "ssh-key", "", "the key `FILE` for --ssh, in place of your ssh-agent and usual keys")
}

func (f *networkFlags) parse(of install.Grantee, revoking bool) (n install.SandboxNetwork, err error) {
	n.SSH, n.SSHKey = f.ssh, f.key
	for _, text := range f.ports {
		port, err := strconv.ParseUint(strings.TrimSpace(text), 10, 16)
		if err != nil || port == 0 {
			return n, hint.With(misuse("--port %.20q is not a number from 1 to 65535", text), "name the port that the server has in the sandbox; it has the same on this machine")
		}
		n.Ports = append(n.Ports, int(port))
	}
	if !n.IsZero() && of.Sandbox == "" {
		return n, misuse("--port, --ssh and --ssh-key are for a sandbox, so they need --sandbox PROFILE")
	}
	if n.SSHKey == "" || strings.HasPrefix(n.SSHKey, "~/") {
		return n, nil
	}
	if info, err := os.Stat(n.SSHKey); !revoking && (err != nil || info.IsDir()) {
		return n, misuse("--ssh-key %.200q is not a file", n.SSHKey)
	}
	n.SSHKey, err = filepath.Abs(n.SSHKey)
	return n, err
}

func changeNetwork(ctx context.Context, installer *install.Installer, name string, n install.SandboxNetwork, revoking bool) error {
	change := installer.GrantNetwork
	if revoking {
		change = installer.RevokeNetwork
	}
	err := change(ctx, name, n)
	if err == nil && !revoking && len(n.SSH) > 0 {
		tell("note: commands can now fetch from and push to every repository that your key opens on %s", strings.Join(n.SSH, ", "))
	}
	return err
}
