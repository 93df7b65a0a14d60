package policy

import (
	"encoding/json"

	"cel.dev/cel-go/cel"

	"github.com/halter/halter/internal/format/condition"
)

var compile = condition.Compiler(
	cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)), cel.Variable("roles", cel.ListType(cel.StringType)),
	cel.Variable("tool", cel.StringType), cel.Variable("tenant", cel.StringType), cel.Variable("user", cel.StringType),
	cel.Variable("annotations", cel.MapType(cel.StringType, cel.DynType)),
)

func variablesOf(call Call) (map[string]any, error) {
	data, err := call.Arguments()
	if err != nil {
		return nil, err
	}
	args, err := condition.Value(data)
	if err != nil {
		return nil, err
	}
	return map[string]any{
		"args": args, "annotations": withDefaults(call.Annotations),
		"tool": call.Tool, "tenant": call.Tenant, "user": call.User, "roles": call.Roles,
	}, nil
}

// withDefaults returns a tool's annotations. Each of MCP's hints that is absent, or is not true or false, gets its
// default, which assumes the worst. So a condition on a hint never fails, and works for every tool.
func withDefaults(annotations json.RawMessage) map[string]any {
	var all map[string]any
	if json.Unmarshal(annotations, &all) != nil || all == nil {
		all = map[string]any{}
	}
	for hint, fallback := range map[string]bool{"readOnlyHint": false, "destructiveHint": all["readOnlyHint"] != true, "idempotentHint": false, "openWorldHint": true} {
		if _, given := all[hint].(bool); !given {
			all[hint] = fallback
		}
	}
	return all
}
