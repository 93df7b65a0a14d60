// Package policy applies the rules of halter.yaml and managed.yaml to a call.
package policy

import (
	"context"
	"fmt"
	"slices"
	"sync"

	"github.com/halter/halter/internal/format/condition"
	"github.com/halter/halter/internal/home/config"
)

// A Call is what rules are about.
type Call struct {
	Tool, Tenant, User string
	Roles              []string
	// Arguments returns the JSON that conditions see. It is called only for a rule that has one.
	Arguments func() ([]byte, error)
	// Annotations are what the tool's listing says of it, as JSON. They may be nil.
	Annotations []byte
}

// A Decision is what becomes of a call.
type Decision struct {
	Action config.Action
	// Rule names the one that decided, or is empty if none matched.
	Rule string
	// Managed is set if it is the administrator's.
	Managed bool
	// Meant is how the rule should spell the tool, if the rule is misspelt.
	Meant string
	// Failure says why the rule could not be evaluated, which denies.
	Failure error
}

type rule struct {
	config.Rule
	name    string
	managed bool
	meant   []string // the patterns that a misspelt rule stands for
	// when is nil without a condition. It compiles at first use, so that start-up does not.
	when func() (*condition.Condition, error)
}

// Rules are the administrator's policy and a home's. Each decides on its own, and the stricter wins.
// The last two lists are copies of the first two in which misspelt restrictions are corrected. Correcting a rule in
// its own list could loosen the policy, as the rule would then decide in place of a stricter rule below it.
type Rules [4][]rule

// New returns the rules of managed.yaml and halter.yaml.
func New(managed, own config.Policy) *Rules {
	var all Rules
	for i, list := range []config.Policy{managed, own} {
		for n, r := range list {
			compiled := rule{Rule: r, managed: i == 0, name: fmt.Sprintf("policy[%d] (%s)", n, r.Tool)}
			if compiled.managed {
				compiled.name = "managed " + compiled.name
			}
			if r.When != "" {
				compiled.when = sync.OnceValues(func() (*condition.Condition, error) { return compile(r.When) })
			}
			all[i] = append(all[i], compiled)
		}
	}
	return &all
}

// Enforce makes each rule also apply to the patterns that meantBy returns for it. Call it before the rules are used.
func (all *Rules) Enforce(meantBy func(r config.Rule, managed bool) []string) {
	for i, list := range all[:2] {
		corrected := slices.Clone(list)
		for n, r := range list {
			if corrected[n].meant = meantBy(r.Rule, r.managed); corrected[n].meant != nil {
				all[2+i] = corrected
			}
		}
	}
}

func (r *rule) concerns(tool string, roles []string) bool {
	return (r.Role == "" || slices.Contains(roles, r.Role)) && (r.Matches(tool) || r.meantFor(tool) != "")
}

func (r *rule) meantFor(tool string) string {
	for _, pattern := range r.meant {
		if config.Matches(pattern, tool) {
			return pattern
		}
	}
	return ""
}

var severity = []config.Action{config.Allow, config.Ask, config.Review, config.Deny}

// Decide applies the rules to a call.
func (all *Rules) Decide(ctx context.Context, call Call) Decision {
	decision := Decision{Action: config.Allow}
	var variables map[string]any
	for _, list := range all {
		for _, r := range list {
			if !r.concerns(call.Tool, call.Roles) {
				continue
			}
			this := Decision{Action: r.Action, Rule: r.name, Managed: r.managed, Meant: r.meantFor(call.Tool)}
			if r.when != nil {
				holds, err := r.holds(ctx, call, &variables)
				if this.Failure = err; err != nil {
					this.Action = config.Deny
				} else if !holds {
					continue
				}
			}
			if decision.Rule == "" || slices.Index(severity, this.Action) > slices.Index(severity, decision.Action) {
				decision = this
			}
			break
		}
	}
	return decision
}

func (r *rule) holds(ctx context.Context, call Call, variables *map[string]any) (bool, error) {
	when, err := r.when()
	if err == nil && *variables == nil {
		*variables, err = variablesOf(call)
	}
	if err != nil {
		return false, err
	}
	return when.Holds(ctx, *variables)
}

// AlwaysDeny reports whether every call of a tool is denied, whatever its arguments.
func (all *Rules) AlwaysDeny(tool string, roles []string) bool {
	for _, list := range all {
		for _, r := range list {
			if !r.concerns(tool, roles) {
				continue
			}
			if r.Action != config.Deny {
				break
			} else if r.when == nil {
				return true
			}
		}
	}
	return false
}

// Check compiles every condition, and returns an error for each that cannot work.
func (all *Rules) Check() (errs []error) {
	for _, r := range slices.Concat(all[0], all[1]) {
		if r.when != nil {
			if _, err := r.when(); err != nil {
				errs = append(errs, fmt.Errorf("the condition of %s denies every call, since %w", r.name, err))
			}
		}
	}
	return errs
}
