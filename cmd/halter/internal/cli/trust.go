package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
)

func (a *app) trust() *cobra.Command {
	cmd := &cobra.Command{
		Use: "trust", Short: "Choose whose signatures count",
		Example: `  halter trust add acme.pub --for 'registry.example.com/tools/*'`,
	}
	cmd.AddCommand(a.trustAdd(), a.trustList(), a.trustRemove(), a.trustRevoke())
	return cmd
}

func (a *app) trustAdd() *cobra.Command {
	var entry config.Trust
	cmd := &cobra.Command{
		Use:   "add KEY.pub|--identity I --issuer U --for PATTERN|bundles",
		Short: "Trust a key or a keyless identity for some repositories, or a key for bundles",
		Example: `  halter trust add acme.pub --for 'registry.example.com/tools/*'
  halter trust add vetter.pub --for bundles
  halter trust add --identity dev@example.com --issuer https://accounts.google.com \
    --trusted-root trusted_root.json --for 'registry.example.com/acme/*'`,
		Args: arguments(0, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			if len(args) == 1 {
				entry.Key = args[0]
			} else if entry.Identity != "" && entry.Root == "" {
				return hint.With(misuse("an identity is verified offline, against --trusted-root FILE"), "`cosign trusted-root create --with-default-services` prints Sigstore's own")
			}
			if err := entry.Check(); err != nil {
				return usageError{err}
			}
			signer, err := installer.Trust(ctx, entry)
			return saying(err, "trusting %s for %s", signer, entry.For)
		}),
	}
	cmd.Flags().StringVar(&entry.For, "for", "", "a `PATTERN` for REGISTRY/PATH, or the word bundles")
	cmd.Flags().StringVar(&entry.Identity, "identity", "", "a keyless signer's `IDENTITY`: an email address or a workflow's URL, which may have a * after its @")
	cmd.Flags().StringVar(&entry.Issuer, "issuer", "", "the `URL` of that identity's OpenID provider")
	cmd.Flags().StringVar(&entry.Root, "trusted-root", "", "Sigstore's trusted root, as a `FILE`")
	_ = cmd.MarkFlagRequired("for")
	return cmd
}

func (a *app) trustList() *cobra.Command {
	cmd := &cobra.Command{Use: "list", Short: "List who is trusted, and what is revoked", Example: `  halter trust list`, Args: arguments(0, 0)}
	asJSON := jsonFlag(cmd)
	cmd.RunE = a.withInstaller(func(_ context.Context, installer *install.Installer, _ []string) error {
		signers, revoked := installer.Trusted()
		if *asJSON {
			return printJSON(map[string]any{"trust": append([]install.Trusted{}, signers...), "revoked": append([]string{}, revoked...)})
		}
		err := listing[install.Trusted]{
			heading: "FOR\tSIGNER\tFILE\t", empty: "Nobody is trusted. Try: halter trust add KEY.pub --for PATTERN",
			row: func(t install.Trusted) []string {
				note := t.Problem
				if t.Revoked {
					note = "revoked"
				} else if t.Managed {
					note = cmp.Or(note, "set by the administrator")
				}
				return []string{t.For, t.Signer, cmp.Or(t.Key, t.Root), note}
			},
		}.print(signers, false)
		for _, digest := range revoked {
			say("revoked: %s", digest)
		}
		return err
	})
	return cmd
}

func (a *app) trustRemove() *cobra.Command {
	var pattern string
	cmd := &cobra.Command{
		Use:     "remove [KEY.pub|FINGERPRINT|IDENTITY]",
		Short:   "Stop trusting a signer for new installs; what is installed stays",
		Example: `  halter trust remove old.pub --for 'registry.example.com/tools/*'`,
		Args:    arguments(0, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			signer := strings.Join(args, "")
			if signer == "" && pattern == "" {
				return misuse("name a signer, a pattern with --for, or both")
			}
			removed, err := installer.Distrust(ctx, signer, pattern)
			return saying(err, "removed %s", count(removed, "trusted signer"))
		}),
	}
	cmd.Flags().StringVar(&pattern, "for", "", "remove only the entries for this `PATTERN`")
	return cmd
}

func (a *app) trustRevoke() *cobra.Command {
	return &cobra.Command{
		Use:     "revoke DIGEST|KEY.pub",
		Short:   "Refuse a package or a key, also for what is installed",
		Example: `  halter trust revoke leaked.pub`,
		Args:    arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			digest, stopped, err := installer.RevokeDigest(ctx, args[0])
			if err != nil {
				return err
			}
			if say("revoked %s", digest); len(stopped) > 0 {
				say("no longer served: %s", strings.Join(stopped, ", "))
			}
			return nil
		}),
	}
}
