//go:build !wasip1

package sdk

import "github.com/halter/halter/sdk/internal/host"

func init() {
	host.Exports = map[string]func(string) ([]byte, error){}
	for name, handle := range map[string]export{
		"list_tools": listTools, "call_tool": callTool,
		"list_prompts": listPrompts, "get_prompt": getPrompt,
		"list_resources": listResources, "list_resource_templates": listTemplates, "read_resource": readResource,
		"complete": complete,
	} {
		host.Exports[name] = func(input string) ([]byte, error) { return serve(handle, input) }
	}
}
