// Client is the MCP client of `make demo`. It starts the server that its arguments name, counts a
// file with the plugin wc, runs a command in the sandbox, and meets a denial.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"strings"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/mcp"
)

func main() {
	log.SetFlags(0)
	noShell := flag.Bool("no-shell", false, "leave out the command, which needs a sandbox engine")
	if flag.Parse(); flag.NArg() == 0 {
		log.Fatal("usage: client [-no-shell] halter serve --workspace DIR")
	}
	if err := run(context.Background(), flag.Args(), *noShell); err != nil {
		log.Fatal(err)
	}
}

func run(ctx context.Context, command []string, noShell bool) error {
	server, err := client.NewStdioMCPClient(command[0], nil, command[1:]...)
	if err != nil {
		return err
	}
	defer server.Close()
	hello := mcp.InitializeParams{ProtocolVersion: mcp.LATEST_PROTOCOL_VERSION, ClientInfo: mcp.Implementation{Name: "demo", Version: "1"}}
	if _, err := server.Initialize(ctx, mcp.InitializeRequest{Params: hello}); err != nil {
		return err
	}
	listed, err := server.ListTools(ctx, mcp.ListToolsRequest{})
	if err != nil {
		return err
	}
	var names []string
	for _, tool := range listed.Tools {
		names = append(names, tool.Name)
	}
	fmt.Printf("> tools/list\n%s\n", strings.Join(names, ", "))

	for _, call := range []struct {
		tool, key, value string
		denied           bool
	}{
		{"wc-count", "path", "README.md", false},
		{"Bash", "command", "wc README.md && id", false},
		{"wc-count", "path", "/etc/passwd", true},
	} {
		if noShell && call.tool == "Bash" {
			continue
		}
		fmt.Printf("\n> %s %s=%q\n", call.tool, call.key, call.value)
		result, err := server.CallTool(ctx, mcp.CallToolRequest{Params: mcp.CallToolParams{Name: call.tool, Arguments: map[string]string{call.key: call.value}}})
		if err != nil {
			return err
		}
		for _, part := range result.Content {
			fmt.Println(strings.TrimSpace(mcp.GetTextFromContent(part)))
		}
		if result.IsError != call.denied {
			return fmt.Errorf("%s did not do what it should", call.tool)
		}
	}
	return nil
}
