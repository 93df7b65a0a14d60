package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

// serverFlags say how to build an MCP server from npm, PyPI or a folder.
type serverFlags struct {
	runIn, bin string
	args       []string
	only, refs []string
	headers    []string
}

// registerServer adds the flags, and lets the command take the server's arguments after --. Call it last, since it
// wraps the command's Args and RunE. The command itself takes up to own arguments, which may follow a -- too.
func (f *serverFlags) registerServer(cmd *cobra.Command, own int) {
	cmd.Flags().StringVar(&f.runIn, "run-in", "", "run an npm server in this `PLACE`: wasm or sandbox (default: wasm, if the server starts there)")
	cmd.Flags().StringVar(&f.bin, "bin", "", "run the command of this `NAME`, if a server's package has several")
	cmd.Flags().StringArrayVar(&f.headers, "header", nil, "send a remote server this header, as `'NAME: VALUE'`; {SECRET} in the value stands for a secret")
	cmd.Flags().StringArrayVar(&f.only, "only", nil, "take only the operations of an OpenAPI document whose tag, name, method or path matches this `PATTERN`")
	cmd.Flags().StringArrayVar(&f.refs, "refs", nil, "let an OpenAPI document refer to the files below this `DIR|URL`")
	split := func(args []string) []string {
		if dash := cmd.ArgsLenAtDash(); dash >= own {
			f.args = append([]string{}, args[dash:]...)
			return args[:dash:dash]
		}
		return args
	}
	check, run := cmd.Args, cmd.RunE
	cmd.Args = func(cmd *cobra.Command, args []string) error { return check(cmd, split(args)) }
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := ofFlag("run-in", config.CheckRunIn(f.runIn)); err != nil {
			return err
		}
		return run(cmd, split(args))
	}
}

// registerListing adds the flags of a command that lists a server, but installs nothing.
func (f *installFlags) registerListing(cmd *cobra.Command, own int) {
	cmd.Flags().StringArrayVar(&f.settings, "set", nil, "list a server with this variable, as `KEY=VALUE`; the package keeps only its name")
	cmd.Flags().StringArrayVar(&f.secrets, "secret", nil, "list a server with a placeholder in the variable of this `NAME`")
	cmd.Flags().StringArrayVar(&f.hosts, "host", nil, "list a remote server at this `HOST`, which is not a public address")
	f.registerServer(cmd, own)
}

// askForVariable asks at the terminal for a variable that a server needs.
func askForVariable(ctx context.Context, v install.Variable) (answer install.Answer, err error) {
	if !v.Secret {
		tell("The server needs the variable %s. It can read the value, which is kept in halter.yaml.", v.Name)
		answer.Value, err = askLine(ctx, v.Name)
		return answer, err
	}
	if answer.Hosts = v.Hosts; len(v.Hosts) > 0 {
		tell("The server needs the secret %s. halter stores it, and sends it only to %s.", v.Name, strings.Join(v.Hosts, ", "))
		value, err := askHidden(ctx, "Value of "+v.Name)
		answer.Value = strings.TrimSpace(string(value))
		return answer, err
	}
	tell("The server needs the secret %s. It gets a placeholder, and halter sends the value only to the hosts that you name.", v.Name)
	if len(v.Stored) > 0 {
		answer.Hosts = v.Stored
		return answer, consent(ctx, false, "using your stored "+v.Name, fmt.Sprintf("let it use your stored %s, and reach %s", v.Name, strings.Join(v.Stored, ", ")))
	}
	if len(v.Mentions) > 0 {
		tell("Its code mentions: %s", printable.Line(strings.Join(v.Mentions, ", ")))
	}
	for len(answer.Hosts) == 0 {
		line, err := askLine(ctx, "Hosts for "+v.Name)
		if err != nil {
			return answer, err
		}
		answer.Hosts = strings.Fields(strings.ReplaceAll(line, ",", " "))
		if err := (plugins.Capabilities{Hosts: answer.Hosts}).Check(); err != nil {
			complain(err)
			answer.Hosts = nil
		}
	}
	if v.Stored != nil {
		return answer, nil
	}
	value, err := askHidden(ctx, "Value of "+v.Name+" (or Enter to set it later)")
	answer.Value = strings.TrimSpace(string(value))
	return answer, err
}

// askLine reads one line from the terminal.
func askLine(ctx context.Context, prompt string) (string, error) {
	fmt.Fprint(os.Stderr, prompt+": ")
	line, err := readLine(ctx)
	if err != nil { // Ctrl-C and Ctrl-D leave the cursor on the question's line
		fmt.Fprintln(os.Stderr)
		return "", errors.New("nothing was changed")
	}
	return strings.TrimSpace(line), nil
}

// server shows what a package that was built from a server runs.
func (s sheet) server(server *plugins.Server) {
	if server == nil {
		return
	}
	if remote := server.Remote; remote != nil {
		s.field("runs", "elsewhere, over "+map[plugins.Transport]string{plugins.StreamableHTTP: "streamable HTTP", plugins.SSE: "SSE"}[remote.Transport]+"; only its listing is pinned")
		for _, name := range slices.Sorted(maps.Keys(remote.Headers)) {
			s.field("header", name+": "+remote.Headers[name])
		}
		return
	}
	where := "in Wasm, from " + count(len(server.Tree), "npm package")
	if server.Process != nil {
		where = "in a sandbox"
		if server.Process.Platform != "" {
			where += ", with " + server.Process.Platform + " and " + count(len(server.Tree), install.PackageNoun(server))
		}
	}
	s.field("runs", install.CommandLine(server)+" ("+where+")")
	s.field("variables", strings.Join(server.Variables(), ", "))
	s.field("mentions", strings.Join(server.Mentions, ", "))
}
