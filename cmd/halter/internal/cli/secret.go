package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

func (a *app) secret() *cobra.Command {
	cmd := &cobra.Command{
		Use: "secret", Short: "Keep the credentials that tools use and never see",
		Example: `  gh auth token | halter secret set GITHUB_TOKEN --host api.github.com`,
	}
	cmd.AddCommand(a.secretSet(), a.secretBind(), a.secretList(), a.secretRemove())
	return cmd
}

func (a *app) secretSet() *cobra.Command {
	var source config.Secret
	var owner ownerFlags
	var fromCommand, keyLost bool
	var lifetime string
	cmd := &cobra.Command{
		Use:   "set NAME [--from-command -- COMMAND...]",
		Short: "Set a secret, and bind it to the hosts that it may be sent to",
		Long: `Set a secret, and bind it to the hosts that it may be sent to. The value is read from stdin and
stored encrypted, unless a --from flag says where to read it at each use.
Without --host, a secret keeps the hosts that it has. A call gets its user's own secret of a name,
else its tenant's, else the one that is set for everyone.`,
		Example: `  halter secret set GITHUB_TOKEN --host api.github.com --host github.com < token.txt
  halter secret set REGISTRY_TOKEN --host registry.example.com --from-env REGISTRY_TOKEN
  halter secret set GCP --host '*.googleapis.com' --lifetime 30m --from-command -- gcloud auth print-access-token`,
		Args: arguments(1, -1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			name, err := owner.key(args[0])
			if err != nil {
				return err
			}
			if source.Command = args[1:]; fromCommand && len(args) == 1 {
				return misuse("--from-command needs a command, after --")
			} else if !fromCommand && len(args) > 1 {
				return hint.With(misuse("a value on the command line would stay in the shell's history"), "give it on stdin")
			}
			if err := source.Lifetime.UnmarshalText([]byte(lifetime)); lifetime != "" && err != nil {
				return misuse("--lifetime: %w", err)
			} else if err := ofFlag("host", plugins.Capabilities{Hosts: source.Hosts}.Check()); err != nil {
				return err
			}
			known, err := installer.SecretHosts(ctx, name)
			if err != nil {
				return err
			} else if len(source.Hosts) == 0 {
				source.Hosts = known
			}
			if keyLost {
				installer.AcceptLostKey()
			}
			if err := setSecret(ctx, installer, name, source); err != nil {
				return err
			} else if len(source.Hosts) == 0 {
				say("set %s", name)
				tell("note: it is bound to no host, so no tool can send it; if it is meant for a tool, run: %s", owner.SetCommand(args[0], "HOST"))
			} else {
				say("set %s, for %s", name, strings.Join(source.Hosts, ", "))
			}
			owners, err := installer.OwnersOf(ctx, name)
			if len(owners) > 0 {
				tell("note: this value is for everyone but %s, whose own values stay", strings.Join(owners, ", "))
			}
			return err
		}),
	}
	cmd.Flags().StringSliceVar(&source.Hosts, "host", nil, "a `HOST` that it may be sent to")
	cmd.Flags().StringVar(&source.Env, "from-env", "", "read it from this `VARIABLE` of the serving process")
	cmd.Flags().StringVar(&source.File, "from-file", "", "read it from this `FILE`")
	cmd.Flags().BoolVar(&fromCommand, "from-command", false, "read it from what the command after -- prints")
	cmd.Flags().StringVar(&lifetime, "lifetime", "", "use the command's output for this `DURATION`")
	cmd.Flags().BoolVar(&keyLost, "key-lost", false, "start over with this master key, or a new one, although it opens none of the stored secrets")
	owner.register(cmd)
	for _, flag := range []string{"tenant", "user"} {
		exclusive(cmd, "from-env", "from-file", "from-command", flag)
	}
	return cmd
}

func (a *app) secretBind() *cobra.Command {
	var hosts []string
	var owner ownerFlags
	cmd := &cobra.Command{
		Use: "bind NAME --host HOST", Short: "Replace the hosts that a secret may be sent to, and keep its value",
		Example: `  halter secret bind NOTES_TOKEN --host api.notes.example.com`,
		Args:    arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			name, err := owner.key(args[0])
			if err != nil {
				return err
			} else if len(hosts) == 0 {
				return misuse("say where it may be sent, with --host")
			} else if err := ofFlag("host", plugins.Capabilities{Hosts: hosts}.Check()); err != nil {
				return err
			}
			return saying(installer.BindSecret(ctx, name, hosts), "bound %s to %s", name, strings.Join(hosts, ", "))
		}),
	}
	cmd.Flags().StringSliceVar(&hosts, "host", nil, "a `HOST` that it may be sent to")
	owner.register(cmd)
	return cmd
}

// ownerFlags name the owner of a stored secret.
type ownerFlags struct{ secrets.Owner }

func (f *ownerFlags) register(cmd *cobra.Command) {
	cmd.Flags().StringVar(&f.Tenant, "tenant", "", "the secret is this `TENANT`'s (default: everyone's)")
	cmd.Flags().StringVar(&f.User, "user", "", "the secret is this `USER`'s, in the tenant \"default\" unless --tenant names another")
}

func (f *ownerFlags) key(name string) (string, error) {
	if f.User != "" {
		f.Tenant = cmp.Or(f.Tenant, "default")
	}
	if err := cmp.Or(plugins.CheckSecretName(name), config.CheckIdentity(cmp.Or(f.Tenant, "all")), config.CheckIdentity(cmp.Or(f.User, "all"))); err != nil {
		return "", usageError{err}
	}
	return f.Key(name), nil
}

func setSecret(ctx context.Context, installer *install.Installer, name string, source config.Secret) (err error) {
	if source.File != "" {
		if source.File, err = config.Absolute(source.File, ""); err != nil {
			return err
		} else if _, err := os.Stat(source.File); err != nil {
			tell("note: there is no file %s yet, and calls that need the secret fail until there is", source.File)
		}
	}
	if source.Env != "" || source.File != "" || len(source.Command) > 0 {
		return installer.DeclareSecret(ctx, name, source)
	} else if source.Lifetime != 0 {
		return misuse("--lifetime goes with --from-command")
	}
	var value []byte
	if canPrompt() {
		value, err = askHidden(ctx, "Value of "+name)
	} else {
		value, err = interruptible(ctx, func() ([]byte, error) { return io.ReadAll(io.LimitReader(os.Stdin, secrets.MaxSize+1)) })
	}
	if err != nil {
		return err
	}
	unreadable, err := installer.UnreadableSecrets(ctx)
	if err != nil {
		return err
	} else if err := installer.SetSecret(ctx, name, value, source.Hosts); err != nil {
		return err
	}
	if strings.Contains(strings.TrimSpace(string(value)), "\n") {
		tell("note: the value has several lines, so no request can carry it; only a plugin that is granted it with --reveal can use it")
	}
	for _, s := range unreadable {
		if s.Key(s.Name) == name {
			tell("note: the old value was sealed with another master key; every replica needs the key that this command used")
		} else {
			tell("note: this master key does not open the secret %s; set it again: %s", s.Title(), s.SetCommand(s.Name))
		}
	}
	return nil
}

func (a *app) secretList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List the secrets, without their values", Example: `  halter secret list`, Args: arguments(0, 0)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withInstaller(func(ctx context.Context, installer *install.Installer, _ []string) error {
		all, err := installer.Secrets(ctx)
		if err != nil {
			return err
		}
		return listing[*secrets.Secret]{
			heading: "SECRET\tHOSTS\tFROM\tFOR", empty: "There are no secrets.",
			row: func(s *secrets.Secret) []string {
				return []string{s.Name, strings.Join(s.Hosts, ", "), s.From, s.Who()}
			},
		}.print(all, *asJSON)
	})
	return cmd
}

func (a *app) secretRemove() *cobra.Command {
	var owner ownerFlags
	cmd := &cobra.Command{
		Use: "remove NAME", Short: "Forget a secret", Example: `  halter secret remove GITHUB_TOKEN`, Args: arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			name, err := owner.key(args[0])
			if err != nil {
				return err
			}
			return saying(installer.RemoveSecret(ctx, name), "removed %s", name)
		}),
	}
	owner.register(cmd)
	return cmd
}
