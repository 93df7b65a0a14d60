package cli

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/connect"
	"github.com/halter/halter/internal/message/printable"
)

func (a *app) connect() *cobra.Command {
	var options connect.Options
	var disableShell bool
	cmd := &cobra.Command{
		Use:   "connect [CLIENT]",
		Short: "Add halter to an IDE's or MCP client's config",
		Long:  "Add halter to a client's config, and keep all else in the file. Without a name, list the clients on this machine.\nThe clients are" + clientNames(),
		Example: `  halter connect
  halter connect vscode
  halter connect claude-code --project --disable-shell
  halter connect zed --print`,
		Args: arguments(0, 1), ValidArgs: connect.Clients(),
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) == 0 {
				if options != (connect.Options{}) || disableShell {
					return misuse("these flags need the name of a client")
				}
				return listClients()
			}
			options.Client, options.Config = args[0], a.config
			result, err := connect.Run(options)
			if err != nil {
				return err
			}
			if options.Print {
				fmt.Print(result.Text)
				tell("%s", result.Summary)
			} else {
				say("%s", result.Summary)
			}
			tellNotes(result.Notes)
			if result.CanDisableShell && !options.Print && !cmd.Flags().Changed("disable-shell") {
				disableShell = offerToDisableShell(cmd.Context(), options, result)
			}
			if !disableShell {
				return nil
			}
			result, err = connect.DisableShell(options)
			return saying(err, "%s", result.Summary)
		},
	}
	cmd.Flags().BoolVar(&options.Project, "project", false, "write this repository's own file, not the user's")
	cmd.Flags().StringVar(&options.Workspace, "workspace", "", "always serve `DIR` (default: the client's open project)")
	cmd.Flags().StringVar(&options.File, "file", "", "change this `FILE` instead of the client's usual one")
	cmd.Flags().BoolVar(&options.Print, "print", false, "print the entry, and change nothing")
	cmd.Flags().BoolVar(&options.Remove, "remove", false, "take halter's entry out")
	cmd.Flags().BoolVar(&disableShell, "disable-shell", false, "also turn the client's own, unsandboxed shell off")
	exclusive(cmd, "print", "remove")
	exclusive(cmd, "print", "disable-shell")
	exclusive(cmd, "remove", "disable-shell")
	return cmd
}

// clientNames lists the clients for the help, a few to a line.
func clientNames() (text string) {
	for names := range slices.Chunk(connect.Clients(), 9) {
		text += "\n  " + strings.Join(names, " ")
	}
	return text
}

// offerToDisableShell asks a person who has just connected a client. Otherwise it names the command.
func offerToDisableShell(ctx context.Context, options connect.Options, result connect.Result) bool {
	if result.Changed && canPrompt() && consent(ctx, false, "turning the shell off", "turn "+result.Title+"'s own shell off, so that its commands run in halter's sandbox") == nil {
		return true
	}
	scope := strings.ToLower(options.Client)
	if options.Project {
		scope += " --project"
	}
	if options.Project && options.Workspace != "" {
		scope += " --workspace " + printable.Path(options.Workspace)
	}
	if options.File != "" {
		scope += " --file " + printable.Path(options.File)
	}
	tell("note: To turn its own shell off, run: halter connect %s --disable-shell", scope)
	return false
}

func listClients() error {
	found, err := connect.Find(".")
	if err != nil {
		return err
	}
	err = listing[connect.Installed]{
		heading: "CLIENT\tNAME\tCONNECTED\tFILE", empty: "No client was found on this machine.",
		row: func(c connect.Installed) []string {
			state := "no"
			if c.Problem != nil {
				state = "broken"
			} else if c.Connected {
				state = "yes"
			}
			return []string{c.Client, c.Title, state, c.File}
		},
	}.print(found, false)
	for _, c := range found {
		if c.Problem != nil {
			complain(c.Problem)
		}
	}
	tell("note: The help lists all the clients that halter knows. To connect one, run: halter connect CLIENT")
	return err
}
