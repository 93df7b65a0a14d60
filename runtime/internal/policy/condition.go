package policy

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"sync"
	"time"

	"cel.dev/cel-go/cel"
)

// A condition that costs or takes more than this fails, and so denies.
const (
	maxCost = 100_000_000
	maxTime = time.Second
)

var environment = sync.OnceValues(func() (*cel.Env, error) {
	return cel.NewEnv(
		cel.Variable("args", cel.MapType(cel.StringType, cel.DynType)), cel.Variable("roles", cel.ListType(cel.StringType)),
		cel.Variable("tool", cel.StringType), cel.Variable("tenant", cel.StringType), cel.Variable("user", cel.StringType),
		cel.Variable("annotations", cel.MapType(cel.StringType, cel.DynType)),
		cel.CrossTypeNumericComparisons(true), cel.OptionalTypes(),
	)
})

type condition struct{ program cel.Program }

func compile(source string) (*condition, error) {
	env, err := environment()
	if err != nil {
		return nil, err
	}
	tree, issues := env.Compile(source)
	if issues.Err() != nil {
		first := issues.Errors()[0]
		return nil, fmt.Errorf("it does not compile: column %d: %s", first.Location.Column()+1, first.Message)
	} else if kind := tree.OutputType(); kind != cel.BoolType && kind != cel.DynType {
		return nil, fmt.Errorf("it gives a %s, not true or false", kind)
	}
	program, err := env.Program(tree, cel.EvalOptions(cel.OptOptimize), cel.CostLimit(maxCost), cel.InterruptCheckFrequency(100))
	if err != nil {
		return nil, fmt.Errorf("it does not compile: %w", err)
	}
	return &condition{program}, nil
}

func (c *condition) holds(ctx context.Context, variables map[string]any) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, maxTime)
	defer cancel()
	value, _, err := c.program.ContextEval(ctx, variables)
	if err != nil {
		return false, fmt.Errorf("it failed: %.200s", err.Error())
	}
	holds, ok := value.Value().(bool)
	if !ok {
		return false, fmt.Errorf("it gave a %s, not true or false", value.Type().TypeName())
	}
	return holds, nil
}

func variablesOf(call Call) (map[string]any, error) {
	data, err := call.Arguments()
	if err != nil {
		return nil, err
	}
	var args any
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if err := decoder.Decode(&args); err != nil {
		return nil, err
	}
	return map[string]any{
		"args": withNumbers(args), "annotations": withDefaults(call.Annotations),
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

// withNumbers keeps whole numbers exact, so that a condition on an id sees the id that the tool will.
func withNumbers(value any) any {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			value[key] = withNumbers(field)
		}
	case []any:
		for i, item := range value {
			value[i] = withNumbers(item)
		}
	case json.Number:
		if exact, _, err := big.ParseFloat(string(value), 10, 128, big.ToNearestEven); err == nil {
			if whole, accuracy := exact.Int64(); accuracy == big.Exact {
				return whole
			}
		}
		approximate, _ := value.Float64() // infinite if it is too large
		return approximate
	}
	return value
}
