package cli

import (
	"context"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/connect"
	"github.com/halter/halter/internal/admin/importer"
	"github.com/halter/halter/internal/admin/install"
)

type importFlags struct {
	yes, unsigned, project, replace, undo, dry bool
	reveal                                     []string
}

func (a *app) importConfig() *cobra.Command {
	var flags importFlags
	cmd := &cobra.Command{
		Use:   "import CLIENT|FILE",
		Short: "Move a client's MCP servers, or another host's plugins, behind halter",
		Long: `Install the MCP servers that a client starts with npx, uvx, docker run or mcp-remote, or reaches at a URL.
Their keys become secrets. A FILE is a client's config, a server.json, a hyper-mcp config or an Extism manifest.

import shows its plan first, and names what it cannot carry over. What is installed already stays as it is, so
it is safe to import again. The client's own file changes only with --replace. The clients are` + clientNames(),
		Example: `  halter import cursor
  halter import claude-code --project --replace
  halter import cursor --undo
  halter import ~/.config/hyper-mcp/config.json --unsigned`,
		Args: arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			client := connect.Options{Project: flags.project, Config: a.config}
			theirs, err := readImport(args[0], &client, flags.undo)
			switch {
			case err != nil:
				return explainBundle(err, args[0])
			case flags.undo:
				return undoImport(client)
			case len(theirs.Servers) > 0:
				return importServers(ctx, installer, theirs, client, flags)
			case len(theirs.Plugins) > 0 && (flags.replace || len(flags.reveal) > 0):
				return misuse("--replace and --reveal are for a client's servers, and %s has none", args[0])
			}
			return importPlugins(ctx, installer, theirs, args[0], flags)
		}),
	}
	cmd.Flags().BoolVarP(&flags.yes, "yes", "y", false, "grant what the plan shows")
	cmd.Flags().BoolVar(&flags.dry, "dry-run", false, "show the plan, and change nothing")
	cmd.Flags().BoolVar(&flags.project, "project", false, "import the client's servers for this repository, not the user's")
	cmd.Flags().BoolVar(&flags.replace, "replace", false, "also take the moved servers out of the client's file, and connect halter")
	cmd.Flags().BoolVar(&flags.undo, "undo", false, "reverse what --replace did to the client's file")
	cmd.Flags().StringArrayVar(&flags.reveal, "reveal", nil, "give a server the true value of the secret `NAME`, in place of its placeholder")
	cmd.Flags().BoolVar(&flags.unsigned, "unsigned", false, "accept remote sources without a trusted signature")
	for _, other := range []string{"replace", "dry-run", "reveal"} {
		exclusive(cmd, "undo", other)
	}
	return cmd
}

// readImport reads a client's files or one file, and completes client with the client that they belong to, if any.
// A client's name wins over a file of that name, which a cloned repository could hold.
func readImport(name string, client *connect.Options, onlyLocate bool) (*importer.Config, error) {
	_, missing := os.Stat(name)
	if !slices.Contains(connect.Clients(), strings.ToLower(name)) && (missing == nil || strings.ContainsAny(name, `./\`)) {
		if client.Project {
			return nil, misuse("--project goes with the name of a client")
		}
		theirs, err := importer.Read(name)
		if err == nil && len(theirs.ServersPath) == 1 {
			client.Client, client.File = connect.ClientOf(theirs.File, theirs.ServersPath[0]), theirs.File
		}
		return theirs, err
	}
	all := &importer.Config{}
	if client.Client = name; onlyLocate {
		return all, nil
	}
	lists, err := connect.ServerLists(*client)
	for _, list := range lists {
		theirs, err := importer.ReadIn(list.File, importer.Scope{Path: list.Path, Project: list.Project, BareVariables: list.BareVariables})
		if err != nil {
			return nil, err
		}
		all.Servers, all.Notes = append(all.Servers, theirs.Servers...), append(all.Notes, theirs.Notes...)
	}
	return all, err
}

func importPlugins(ctx context.Context, installer *install.Installer, theirs *importer.Config, name string, flags importFlags) error {
	all, err := installer.PlanImport(ctx, theirs, flags.unsigned)
	if err != nil {
		return err
	}
	tellNotes(all.Notes)
	for _, failure := range all.Failures {
		complain(failure)
	}
	if len(all.Plans)+len(all.Failures)+len(all.Notes) == 0 {
		tell("%s has no plugins or servers", name)
	}
	if flags.dry {
		for _, plan := range all.Plans {
			showPlan(os.Stderr, plan)
		}
		return nil
	}
	err = carryOut(ctx, flags.yes, all.Plans, func() error { return installer.ApplyImport(ctx, all) })
	if err == nil && len(all.Failures) > 0 {
		return errReported
	}
	return err
}
