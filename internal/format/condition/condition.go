// Package condition compiles and evaluates the CEL conditions of policy rules and triggers.
package condition

import (
	"context"
	"encoding/json"
	"fmt"
	"math/big"
	"sync"
	"time"

	"cel.dev/cel-go/cel"

	"github.com/halter/halter/internal/format/plainjson"
)

// A condition that costs or takes more than this fails.
const (
	maxCost = 100_000_000
	maxTime = time.Second
)

// A Condition is an expression that gives true or false.
type Condition struct{ program cel.Program }

// Compiler returns a function that compiles conditions on these variables. It sets CEL up at its first use.
func Compiler(variables ...cel.EnvOption) func(source string) (*Condition, error) {
	environment := sync.OnceValues(func() (*cel.Env, error) {
		return cel.NewEnv(append(variables, cel.CrossTypeNumericComparisons(true), cel.OptionalTypes())...)
	})
	return func(source string) (*Condition, error) {
		env, err := environment()
		if err != nil {
			return nil, err
		}
		return compile(env, source)
	}
}

func compile(env *cel.Env, source string) (*Condition, error) {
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
	return &Condition{program}, nil
}

// Holds evaluates the condition.
func (c *Condition) Holds(ctx context.Context, variables map[string]any) (bool, error) {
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

// Value turns JSON into the value of a variable.
func Value(data []byte) (value any, err error) {
	err = plainjson.Decode(data, &value)
	return withNumbers(value), err
}

// withNumbers keeps whole numbers exact, so that a condition on an id sees the id as it was written.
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
