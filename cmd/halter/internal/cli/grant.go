package cli

import (
	"context"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

func (a *app) grant() *cobra.Command {
	return a.regrant(&cobra.Command{
		Use:   "grant NAME|--sandbox PROFILE GRANT...",
		Short: "Let a plugin or a sandbox reach more",
		Example: `  halter grant fetch --host example.org
  halter grant jq --files /workspace:read --files ~/data=/data:read
  halter grant search --secret-in API_KEY:header:X-Api-Key --secret-in API_KEY:body:api_key
  halter grant storage --reveal SIGNING_KEY
  halter grant --sandbox default --host github.com --secret GITHUB_TOKEN
  halter grant --sandbox default --git commit --files ~/.nvm:read
  halter grant --sandbox default --host localhost:5432 --port 3000 --ssh github.com`,
	}, func(ctx context.Context, installer *install.Installer, to install.Grantee, more plugins.Capabilities) (plugins.Capabilities, error) {
		for _, files := range more.Files {
			if info, err := os.Stat(files.From); files.From != "" && (err != nil || !info.IsDir()) {
				tell("note: %s is not a folder yet, and calls fail until it is", files.From)
			}
		}
		all, notes, err := installer.Grant(ctx, to, more)
		for _, secret := range more.Secrets {
			if secret.Reveal && err == nil {
				tell("note: %s can now read %s, and can pass it on to any host, file or result that it has", to.Plugin, secret.Name)
			}
		}
		tellNotes(notes)
		return all, err
	})
}

// regrant adds the flags and the action that the commands grant and revoke share.
func (a *app) regrant(cmd *cobra.Command, change func(context.Context, *install.Installer, install.Grantee, plugins.Capabilities) (plugins.Capabilities, error)) *cobra.Command {
	var flags grantFlags
	var grantee install.Grantee
	flags.register(cmd)
	cmd.Flags().StringVar(&grantee.Sandbox, "sandbox", "", "the sandbox `PROFILE` to change, in place of a plugin")
	var git string
	cmd.Flags().StringVar(&git, "git", "", "a sandbox's `ACCESS` to the workspace's repository: read, commit or write")
	var networkFlags networkFlags
	networkFlags.register(cmd)
	cmd.Args = cobra.ArbitraryArgs
	cmd.RunE = a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
		if len(args) > 1 {
			return hint.With(misuse("%s needs a flag before it: --host, --files, --secret or --allow", printable.Word(args[1])), "for example: %s", example(cmd))
		}
		if (len(args) == 1 && args[0] != "") == (grantee.Sandbox != "") {
			return misuse("name either a plugin or --sandbox PROFILE")
		} else if grantee.Sandbox == "" {
			grantee.Plugin = args[0]
		}
		if cmd.Name() == "revoke" {
			flags.dropDetails()
		}
		a.warnOfProjectProfile(grantee.Sandbox)
		flags.forSandbox = grantee.Sandbox != ""
		named, err := flags.capabilities()
		if err != nil {
			return err
		}
		network, err := networkFlags.parse(grantee, cmd.Name() == "revoke")
		if err != nil {
			return err
		}
		level, err := gitLevel(git, grantee)
		if err != nil {
			return err
		} else if named.IsZero() && network.IsZero() && level == "" {
			return misuse("say what, with --host, --files, --secret or --allow")
		}
		if !named.IsZero() {
			all, err := change(ctx, installer, grantee, named)
			if err != nil || grantee.Plugin != "" {
				return saying(err, "%s now has: %s", grantee.Plugin, strings.Join(capabilityLines(all), "; "))
			}
		}
		if !network.IsZero() {
			if err := changeNetwork(ctx, installer, grantee.Sandbox, network, cmd.Name() == "revoke"); err != nil {
				return err
			}
		}
		who := "the sandbox " + grantee.Sandbox
		if !named.IsZero() || !network.IsZero() {
			say("%s now has: %s", who, strings.Join(orNothing(installer.ProfileGrants(grantee.Sandbox)), "; "))
		}
		if level == "" {
			return nil
		} else if cmd.Name() == "revoke" {
			return saying(installer.RevokeGit(ctx, grantee.Sandbox, level), "%s may now only read the workspace's repository, unless the workspace is private", who)
		}
		return saying(installer.SetGit(ctx, grantee.Sandbox, level), "%s may now %s", who, gitLevels[level])
	})
	return cmd
}

var gitLevels = map[string]string{
	config.GitRead:   "only read the workspace's repository",
	config.GitCommit: "commit to the workspace's repository, but not change its hooks or config",
	config.GitWrite:  "change all of .git, including the hooks and config that your own git runs",
}

// gitLevel returns the level that --git names, or "" without the flag.
func gitLevel(flag string, of install.Grantee) (string, error) {
	switch {
	case flag == "":
		return "", nil
	case of.Sandbox == "":
		return "", misuse("--git is for a sandbox, so it needs --sandbox PROFILE")
	case gitLevels[flag] == "":
		return "", misuse("--git %.60q is not read, commit or write", flag)
	}
	return flag, nil
}

func (a *app) revoke() *cobra.Command {
	return a.regrant(&cobra.Command{
		Use:   "revoke NAME|--sandbox PROFILE GRANT...",
		Short: "Take grants away, also from running servers",
		Example: `  halter revoke fetch --host '*'
  halter revoke --sandbox default --secret GITHUB_TOKEN`,
	}, func(ctx context.Context, installer *install.Installer, from install.Grantee, less plugins.Capabilities) (plugins.Capabilities, error) {
		return installer.Revoke(ctx, from, less)
	})
}
