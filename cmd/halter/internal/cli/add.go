package cli

import (
	"cmp"
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/message/printable"
)

func (a *app) add() *cobra.Command {
	var flags installFlags
	var login loginFlags
	cmd := &cobra.Command{
		Use:   "add SOURCE [-- ARG...]",
		Short: "Install a plugin",
		Long: `Install a plugin from an OCI reference, a plugin's folder, a .wasm file or URL, or std/NAME.
An MCP server runs unchanged: name npm:PACKAGE[@VERSION], pypi:PACKAGE[@VERSION], or a folder with a
package.json.
Its settings and secrets become its environment variables, and what follows -- its arguments.
A server that comes as a container image runs in a sandbox: name image:REF.
For a hosted MCP server, name remote:URL. Its key goes in --secret, or as {SECRET} in a --header.
For a web API, name its OpenAPI document as openapi:FILE or openapi:URL. Each operation becomes a tool.

add shows the signer, the tools and the capabilities that the package asks for, and grants those
with your consent. A grant flag replaces the request of its kind. A reference or a URL needs a trusted
signature, or --unsigned.`,
		Example: `  halter add std/fetch --host '*.wikipedia.org'
  halter add registry.example.com/tools/github:1.2 --set org=acme --yes
  halter add npm:@modelcontextprotocol/server-filesystem --files /workspace:read -- /workspace
  halter add pypi:mcp-server-fetch --host example.com
  halter add remote:https://mcp.example.com/mcp --header 'X-API-Key: {EXAMPLE_KEY}'
  halter add ./my-plugin --as mine`,
		Args: arguments(1, 1),
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, args []string) error {
			choices, err := flags.choices()
			if err := cmp.Or(err, login.check()); err != nil {
				return err
			}
			installer.LogIn = login.logIn
			plan, err := installer.PlanAdd(ctx, args[0], choices)
			if err != nil {
				return explainBundle(err, args[0])
			} else if login.given() && !login.used {
				tell("note: no login was needed, so the flags for one were not used")
			}
			return installAll(ctx, installer, flags.yes, plan)
		}),
	}
	flags.registerName(cmd)
	flags.registerUnsigned(cmd)
	flags.register(cmd)
	login.register(cmd)
	flags.registerServer(cmd, 1)
	return cmd
}

func (a *app) remove() *cobra.Command {
	return &cobra.Command{
		Use: "remove NAME...", Short: "Uninstall plugins, with their grants and settings", Example: `  halter remove github`,
		Args: arguments(1, -1), PreRun: a.spendReserve,
		RunE: a.withInstaller(func(ctx context.Context, installer *install.Installer, names []string) error {
			if err := saying(installer.Remove(ctx, names...), "removed %s", strings.Join(names, ", ")); err != nil {
				return err
			}
			for _, name := range names {
				if folder := installer.KeptFiles(name); folder != "" {
					tell("The files that %s saved are kept in %s. It finds them again if you add it back. To erase them, delete that folder.", name, printable.Path(folder))
				}
			}
			return nil
		}),
	}
}
