package config

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/yamlfile"
)

// A Policy is a list of rules. The first that matches a call decides, and no match allows.
type Policy []Rule

// A Rule decides about the calls of some tools.
type Rule struct {
	// Tool is a pattern for PLUGIN/TOOL or a built-in's name.
	Tool   string `json:"tool"`
	Action string `json:"action"`
}

// Matches reports whether the rule is about the tool of that name. A * matches slashes too.
func (r Rule) Matches(tool string) bool { return matches(r.Tool, tool) }

// Denies returns the rule that denies calls of a tool, or nil.
func (p Policy) Denies(tool string) *Rule {
	for i, rule := range p {
		if rule.Matches(tool) {
			if rule.Action == "allow" {
				return nil
			}
			return &p[i]
		}
	}
	return nil
}

func (r Rule) check() error {
	if r.Tool == "" || r.Action == "" {
		return hint.With(errors.New("a rule needs a tool and an action"), `write it as {tool: "github/delete_*", action: deny}`)
	}
	return cmp.Or(yamlfile.At(checkPattern(r.Tool, "github/delete_*"), "tool"), oneOf("action", r.Action, "allow", "deny"))
}

// matches is path.Match with no special place for the slash, so that no name slips past a * by holding one.
func matches(pattern, name string) bool {
	matched, _ := path.Match(strings.ReplaceAll(pattern, "/", "\x00"), strings.ReplaceAll(name, "/", "\x00"))
	return matched
}

func checkPattern(pattern, example string) error {
	if _, err := path.Match(pattern, ""); err != nil {
		return fmt.Errorf("%q is not a pattern such as %s", pattern, example)
	}
	return nil
}
