package remoteservers_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"os"
	"os/exec"

	"github.com/mark3labs/mcp-go/client"
	"github.com/mark3labs/mcp-go/client/transport"
	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"
)

// The suite starts the client with these variables, and with the server's URL as its last argument.
const (
	scenarioVariable = "MCP_CONFORMANCE_SCENARIO"
	contextVariable  = "MCP_CONFORMANCE_CONTEXT"
)

// actAsClient does what a person would: it adds the server, and uses all of it through `halter serve`. So only
// halter ever speaks to the server. It returns the exit code.
func actAsClient(address string) int {
	home, err := os.MkdirTemp("", "home")
	if err == nil {
		defer os.RemoveAll(home)
		u := user{home}
		if err = u.add(address); err == nil {
			err = u.useEverything(context.Background())
		}
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		return 1
	}
	return 0
}

// A user has a home, with the scenario's server as the plugin "server".
type user struct{ home string }

func (u user) halter(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Getenv("HALTER_TEST_BINARY"), args...)
	cmd.Env, cmd.Stderr = append(os.Environ(), "HALTER_HOME="+u.home), os.Stderr
	return cmd
}

func (u user) add(address string) error {
	parsed, err := url.Parse(address)
	if err != nil {
		return err
	}
	return u.halter("add", "remote:"+address, "--as", "server", "--host", parsed.Host, "--yes").Run()
}

func (u user) useEverything(ctx context.Context) error {
	serve := transport.NewStdioWithOptions("halter", nil, nil, transport.WithCommandFunc(func(context.Context, string, []string, []string) (*exec.Cmd, error) {
		return u.halter("serve", "--workspace", os.TempDir()), nil
	}))
	c := client.NewClient(serve, client.WithElicitationHandler(acceptForm{}), client.WithProtocolVersion(os.Getenv("MCP_CONFORMANCE_PROTOCOL_VERSION")))
	if err := c.Start(ctx); err != nil {
		return err
	}
	defer c.Close()
	if _, err := c.Initialize(ctx, mcp.InitializeRequest{Params: mcp.InitializeParams{ClientInfo: mcp.Implementation{Name: "person", Version: "1"}}}); err != nil {
		return err
	}
	calls, err := u.calls()
	if err != nil {
		return err
	}
	for _, call := range calls {
		result, err := c.CallTool(ctx, mcp.CallToolRequest{Params: call})
		if err != nil {
			return err
		} else if result.IsError { // The suite judges by what its server was sent.
			fmt.Fprintf(os.Stderr, "%s failed: %v\n", call.Name, result.Content)
		}
	}
	prompts, errPrompts := c.ListPrompts(ctx, mcp.ListPromptsRequest{})
	resources, errResources := c.ListResources(ctx, mcp.ListResourcesRequest{})
	if err := errors.Join(errPrompts, errResources); err != nil {
		return err
	}
	for _, prompt := range prompts.Prompts {
		_, failed := c.GetPrompt(ctx, mcp.GetPromptRequest{Params: mcp.GetPromptParams{Name: prompt.Name}})
		err = errors.Join(err, failed)
	}
	for _, resource := range resources.Resources {
		_, failed := c.ReadResource(ctx, mcp.ReadResourceRequest{Params: mcp.ReadResourceParams{URI: resource.URI}})
		err = errors.Join(err, failed)
	}
	return err
}

// calls returns the calls that the scenario asks for, or else one call of each of the server's tools.
func (u user) calls() (calls []mcp.CallToolParams, err error) {
	if asked := gjson.Get(os.Getenv(contextVariable), "toolCalls"); asked.Exists() {
		for _, call := range asked.Array() {
			arguments, _ := call.Get("arguments").Value().(map[string]any)
			// One call has null for a boolean, which the gate refuses since the schema does. The scenario takes it left out too.
			maps.DeleteFunc(arguments, func(_ string, value any) bool { return value == nil })
			calls = append(calls, mcp.CallToolParams{Name: "server-" + call.Get("name").Str, Arguments: arguments})
		}
		return calls, nil
	}
	listing, err := u.halter("tools", "--json").Output()
	for _, tool := range gjson.GetBytes(listing, `#(runs_in=="remote")#`).Array() {
		arguments := map[string]any{}
		for _, name := range tool.Get("inputSchema.required").Array() {
			arguments[name.Str] = samples[tool.Get("inputSchema.properties."+name.Str+".type").Str]
		}
		calls = append(calls, mcp.CallToolParams{Name: tool.Get("name").Str, Arguments: arguments})
	}
	return calls, err
}

// samples holds a value of each of JSON Schema's types.
var samples = map[string]any{"string": "a", "number": 2, "integer": 2, "boolean": true, "object": map[string]any{}, "array": []any{}}

// acceptForm is a person who accepts each form as it was filled in for them.
type acceptForm struct{}

func (acceptForm) Elicit(_ context.Context, request mcp.ElicitationRequest) (*mcp.ElicitationResult, error) {
	schema, err := json.Marshal(request.Params.RequestedSchema)
	content := map[string]any{}
	for name, field := range gjson.GetBytes(schema, "properties").Map() {
		if content[name] = field.Get("default").Value(); content[name] == nil {
			content[name] = samples[field.Get("type").Str]
		}
	}
	return &mcp.ElicitationResult{ElicitationResponse: mcp.ElicitationResponse{Action: mcp.ElicitationResponseActionAccept, Content: content}}, err
}
