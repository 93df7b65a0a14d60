package toolschema

import (
	"fmt"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/santhosh-tekuri/jsonschema/v6/kind"

	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/message/shorten"
	"github.com/halter/halter/internal/message/suggest"
)

const (
	maxProblems     = 8
	maxProblemBytes = 400
)

// An explainer rewrites the validator's errors, whose own texts quote whole values.
type explainer struct {
	arguments any
	declared  declarations
	budget    int // how many more errors are worth wording
}

func explain(failure *jsonschema.ValidationError, arguments any, declared declarations) string {
	e := explainer{arguments, declared, 200}
	problems := e.problems(failure)
	if len(problems) > maxProblems {
		problems = append(problems[:maxProblems], "and more")
	}
	for i, problem := range problems {
		problems[i] = shorten.End(problem, maxProblemBytes)
	}
	return strings.Join(problems, "; ")
}

func (e *explainer) problems(failure *jsonschema.ValidationError) (problems []string) {
	switch k := failure.ErrorKind.(type) {
	case *kind.Schema, *kind.Group, *kind.Reference, *kind.AllOf:
		// The validator visits keys in random order. Showing only a few errors for each key leaves room for the others.
		causes := slices.Clone(failure.Causes)
		slices.SortStableFunc(causes, func(a, b *jsonschema.ValidationError) int {
			return slices.CompareFunc(a.InstanceLocation, b.InstanceLocation, func(a, b string) int {
				if a != "" && b != "" && isDigit(rune(a[0])) && isDigit(rune(b[0])) && len(a) != len(b) {
					return len(a) - len(b)
				}
				return strings.Compare(a, b)
			})
		})
		most := maxProblems + 1
		if len(failure.InstanceLocation) > 0 {
			most = 3
		}
		for _, cause := range causes[:min(len(causes), most)] {
			problems = append(problems, e.problems(cause)...)
		}
		return distinct(problems, strings.Clone)
	case *kind.AnyOf:
		return e.alternatives(failure)
	case *kind.OneOf:
		if k.Subschemas == nil {
			return e.alternatives(failure)
		}
	}
	if e.budget--; e.budget < 0 {
		return nil
	}
	at := failure.InstanceLocation
	value, declared := e.find(at)
	given, _ := value.(map[string]any)
	child := func(name string) string { return path(append(slices.Clip(at), name)) }
	switch k := failure.ErrorKind.(type) {
	case *kind.Required:
		for _, name := range k.Missing[:min(len(k.Missing), maxProblems+1)] {
			problems = append(problems, child(name)+" is required"+misspelt(name, given, declared))
		}
	case *kind.AdditionalProperties:
		names := declared.names()
		for _, key := range slices.Sorted(slices.Values(k.Properties))[:min(len(k.Properties), maxProblems+1)] {
			advice := ""
			if name := suggest.Closest(key, names); name != "" && name != key {
				advice = fmt.Sprintf(" (did you mean %s?)", brief(name))
			} else if len(names) > 0 && len(problems) == 0 && name == "" {
				advice = " (expected " + list(names, func(name string) string { return printable.Line(clip(name)) }) + ")"
			}
			problems = append(problems, child(key)+" is unknown"+advice)
		}
	default:
		problems = []string{within(at, expectation(k, value))}
	}
	return problems
}

func within(at []string, problem string) string {
	if len(at) == 0 {
		return problem
	}
	return path(at) + ": " + problem
}

// alternatives explains a value that fits no branch. Branches that want another type are the least helpful.
func (e *explainer) alternatives(failure *jsonschema.ValidationError) []string {
	var types, options []string
	var only []string
	for _, cause := range failure.Causes {
		for _, ok := cause.ErrorKind.(*kind.Reference); ok && len(cause.Causes) == 1; _, ok = cause.ErrorKind.(*kind.Reference) {
			cause = cause.Causes[0]
		}
		if k, ok := cause.ErrorKind.(*kind.Type); ok && len(cause.InstanceLocation) == len(failure.InstanceLocation) {
			types = append(types, k.Want...)
		} else if problems := e.problems(cause); len(problems) > 0 {
			only = problems
			options = append(options, strings.Join(problems, " and "))
		}
	}
	switch options = distinct(options, strings.Clone); {
	case len(options) == 1:
		return only
	case len(options) > 1:
		return []string{"either " + strings.Join(options, ", or ")}
	case len(types) == 0:
		return nil
	}
	value, _ := e.find(failure.InstanceLocation)
	return []string{within(failure.InstanceLocation, expectation(&kind.Type{Want: distinct(types, strings.Clone)}, value))}
}

func (e *explainer) find(at []string) (any, declarations) {
	value, declared := e.arguments, e.declared
	for _, step := range at {
		switch parent := value.(type) {
		case map[string]any:
			value, declared = parent[step], declared.property(step)
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(parent) {
				value, declared = parent[i], declared.item()
			}
		}
	}
	return value, declared
}

// misspelt points out the undeclared key that was probably meant to be name.
func misspelt(name string, given map[string]any, declared declarations) string {
	const most = 100
	if len(given) > most {
		return ""
	}
	for _, key := range slices.Sorted(maps.Keys(given)) {
		if !declared.declares(key) && suggest.Closest(key, []string{name}) != "" {
			return fmt.Sprintf(" (did you mean it by %s?)", brief(key))
		}
	}
	return ""
}

func describe(v any) string {
	switch t := jsonType(v); t {
	case "string", "number":
		return "the " + t + " " + brief(v)
	}
	return brief(v)
}

func expectation(k jsonschema.ErrorKind, value any) string {
	expected := func(format string, args ...any) string {
		return fmt.Sprintf("expected "+format, args...) + ", got " + describe(value)
	}
	count := func(bound string, want int, unit string, got int) string {
		return fmt.Sprintf("expected at %s %d %s, got %d", bound, want, unit, got)
	}
	quoted := func(name string) string { return brief(name) }
	switch k := k.(type) {
	case *kind.Type:
		return expected("%s", strings.Join(k.Want, " or "))
	case *kind.Enum:
		return expected("one of %s", list(k.Want, brief))
	case *kind.Const:
		return expected("%s", brief(k.Want))
	case *kind.Pattern:
		return expected("a match of %s", printable.Line(fmt.Sprintf("%.120s", k.Want)))
	case *kind.Minimum:
		return expected("at least %s", decimal(k.Want))
	case *kind.Maximum:
		return expected("at most %s", decimal(k.Want))
	case *kind.ExclusiveMinimum:
		return expected("more than %s", decimal(k.Want))
	case *kind.ExclusiveMaximum:
		return expected("less than %s", decimal(k.Want))
	case *kind.MultipleOf:
		return expected("a multiple of %s", decimal(k.Want))
	case *kind.MinLength:
		return count("least", k.Want, "characters", k.Got)
	case *kind.MaxLength:
		return count("most", k.Want, "characters", k.Got)
	case *kind.MinItems:
		return count("least", k.Want, "items", k.Got)
	case *kind.MaxItems:
		return count("most", k.Want, "items", k.Got)
	case *kind.MinProperties:
		return count("least", k.Want, "keys", k.Got)
	case *kind.MaxProperties:
		return count("most", k.Want, "keys", k.Got)
	case *kind.UniqueItems:
		return fmt.Sprintf("expected distinct items, but %d and %d are equal", k.Duplicates[0], k.Duplicates[1])
	case *kind.DependentRequired:
		return fmt.Sprintf("%s also needs %s", brief(k.Prop), list(k.Missing, quoted))
	case *kind.PropertyNames:
		return fmt.Sprintf("the key %s is not allowed", brief(k.Property))
	case *kind.OneOf:
		return "more than one of the schema's alternatives fits, and only one may"
	case *kind.FalseSchema, *kind.Not:
		return "this value is not allowed"
	case *kind.RefCycle:
		return "the tool's schema refers to itself without end"
	}
	return "this does not fit the schema's " + strings.Join(k.KeywordPath(), " ")
}

func decimal(r *big.Rat) string {
	digits, _ := r.FloatPrec()
	return clip(r.FloatString(digits))
}
