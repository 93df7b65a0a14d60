package cli

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/halter/halter/runtime"
)

func (a *app) tools() *cobra.Command {
	var options runtime.SessionOptions
	cmd := &cobra.Command{
		Use:   "tools",
		Short: "List the tools that are served, and where each runs",
		Example: `  halter tools
  halter tools --json | jq '.[] | select(.name == "Bash").inputSchema'`,
		Args: arguments(0, 0),
	}
	asJSON := jsonFlag(cmd)
	sessionFlags(cmd, &options)
	cmd.RunE = a.withSession(&options, func(_ context.Context, session *runtime.Session, _ []string) error {
		return listing[runtime.Tool]{
			heading: "TOOL\tRUNS IN\tDESCRIPTION", empty: "The policy denies every tool.",
			row: func(t runtime.Tool) []string { return []string{t.Name, t.RunsIn, summary(t.Description)} },
		}.print(session.Tools(), *asJSON)
	})
	return cmd
}
