package sdk

import (
	"cmp"

	"github.com/halter/halter/sdk/internal/host"
)

func answer(handle export) int32 {
	out, err := serve(handle, host.Input())
	if err != nil {
		host.Fail(cmp.Or(err.Error(), "the plugin failed"))
		return -1
	}
	host.Output(out)
	return 0
}

//go:wasmexport list_tools
func exportListTools() int32 { return answer(listTools) }

//go:wasmexport call_tool
func exportCallTool() int32 { return answer(callTool) }

//go:wasmexport list_prompts
func exportListPrompts() int32 { return answer(listPrompts) }

//go:wasmexport get_prompt
func exportGetPrompt() int32 { return answer(getPrompt) }

//go:wasmexport list_resources
func exportListResources() int32 { return answer(listResources) }

//go:wasmexport list_resource_templates
func exportListTemplates() int32 { return answer(listTemplates) }

//go:wasmexport read_resource
func exportReadResource() int32 { return answer(readResource) }

//go:wasmexport complete
func exportComplete() int32 { return answer(complete) }
