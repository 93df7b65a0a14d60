package cli

import (
	"context"
	"os"

	"github.com/spf13/cobra"

	"github.com/halter/halter/mcp"
	"github.com/halter/halter/runtime"
)

func (a *app) serve() *cobra.Command {
	var options runtime.SessionOptions
	cmd := &cobra.Command{
		Use:     "serve",
		Short:   "Serve the tools over MCP",
		Example: `  halter serve --workspace ~/src/project`,
		Args:    arguments(0, 0),
		RunE: a.withSession(&options, func(ctx context.Context, session *runtime.Session, _ []string) error {
			return mcp.ServeStdio(ctx, session, os.Stdin, os.Stdout)
		}),
	}
	sessionFlags(cmd, &options)
	return cmd
}
