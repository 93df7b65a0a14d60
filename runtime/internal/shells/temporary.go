package shells

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"net"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/outbound"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/workspace"
)

// inTemporary lets use work in a new sandbox on the default profile's engine, and then removes the sandbox with its
// home folder. The sandbox sees no workspace. adjust completes its spec.
func (s *Shells) inTemporary(ctx context.Context, set *grants.Set, name, image string, adjust func(*sandbox.Spec), use func(*sandbox.Sandbox) error) (err error) {
	profile := set.Config.Sandboxes[config.DefaultSandbox]
	user := identity.User{Tenant: "halter", Name: "installer"}
	w := workspace.Private(s.options.Home, user, strings.ToLower(rand.Text()), config.DefaultSandbox)
	spec := sandbox.Spec{
		Owner: sandbox.Owner{Tenant: user.Tenant, User: user.Name, Profile: w.Profile, Plugin: name}, WorkspaceID: w.Folder,
		Engine: profile.Engine, Image: cmp.Or(image, profile.Image), Runtime: profile.Runtime,
		Memory: cmp.Or(int64(profile.Memory), serverMemory), CPUs: profile.CPUs, Processes: cmp.Or(profile.Processes, serverProcesses),
	}
	spec.ImageID = set.Lock.Images[cmp.Or(spec.Image, sandbox.DefaultImage)]
	if spec.Volume, err = VolumeOf(s.options.Home, set, w); err != nil {
		return err
	}
	adjust(&spec)
	if err := checkPins(set, spec); err != nil {
		return err
	}
	defer func() {
		ctx := context.WithoutCancel(ctx)
		if spec.Volume != nil {
			err = errors.Join(err, s.Pool.RemoveVolume(ctx, *spec.Volume))
		} else if left := s.Pool.Clear(ctx, w.Folder); left != nil {
			err = errors.Join(err, left)
		}
	}()
	return use(s.Pool.Sandbox(spec))
}

// An Install is a command that fills a package's folder. runtime.Install has the same fields and describes them.
type Install struct {
	Folder, Image string
	Argv          []string
	Env           map[string]string
	Hosts         []string
	Secrets       []IndexSecret
	Output        io.Writer
}

// An IndexSecret is a credential for a package index.
type IndexSecret = struct {
	Name, Value string
	Hosts       []string
}

// Install runs an install command, as runtime.Harness.RunInstall describes. The options may replace the machine's network.
func (s *Shells) Install(ctx context.Context, job Install, options egress.Options) error {
	set := s.Newest()
	var used audit.Usage
	grant, err := job.grant(&used)
	if err != nil {
		return err
	}
	// The person's own settings name the index, and a company's index is often on a private network.
	settings := *set.Config
	settings.PrivateNetworks = append([]string{"10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10", "fc00::/7"}, settings.PrivateNetworks...)
	network, err := outbound.NewNetwork(s.options.Home, &settings, options, nil)
	if err != nil {
		return err
	}
	defer network.Close()
	authorities, err := network.Certificates(s.options.Home)
	if err != nil {
		return err
	}
	return s.inTemporary(ctx, set, "install", job.Image, func(spec *sandbox.Spec) {
		spec.Package, spec.Installing, spec.Env, spec.CACert = job.Folder, true, job.Env, authorities
		spec.Proxy = func(ctx context.Context, conn net.Conn) { network.ServeProxy(ctx, grant, conn) }
	}, func(box *sandbox.Sandbox) error {
		exit, err := box.Run(ctx, sandbox.Command{Argv: job.Argv, Dir: plugins.FilesFolder, Stdout: job.Output, Stderr: job.Output})
		if err != nil {
			return err
		} else if exit.Code == 0 {
			return box.FetchPackage(ctx)
		}
		for _, denial := range used.Denials() {
			exit.Notes = append(exit.Notes, "The install "+denial.Error())
		}
		return fmt.Errorf("%w with exit code %d%s", ErrInstallFailed, exit.Code, strings.Join(append([]string{""}, exit.Notes...), "\n"))
	})
}

// ErrInstallFailed means that an install command ran, and ended with an exit code other than 0.
var ErrInstallFailed = errors.New("the install failed")

func (job Install) grant(used *audit.Usage) (_ *egress.Grant, err error) {
	g := &egress.Grant{Denied: func(d *egress.Denial) { used.AddDenial(d) }}
	if g.Hosts, err = parseHosts(job.Hosts); err != nil {
		return nil, err
	}
	for _, secret := range job.Secrets {
		swap := egress.Secret{
			Name: secret.Name, Placeholder: secrets.Placeholder(secret.Name), Places: plugins.Secret{}.Places(),
			Value: func(context.Context) (string, error) { return secret.Value, nil },
		}
		if swap.Hosts, err = parseHosts(secret.Hosts); err != nil {
			return nil, err
		}
		g.Secrets = append(g.Secrets, swap)
	}
	return g, nil
}

func parseHosts(names []string) (all []hosts.Pattern, err error) {
	all = make([]hosts.Pattern, len(names))
	for i, name := range names {
		if all[i], err = hosts.Parse(name); err != nil {
			return nil, hint.Default(fmt.Errorf("the package index: %w", err), "correct its address in the package manager's settings")
		}
	}
	return all, nil
}
