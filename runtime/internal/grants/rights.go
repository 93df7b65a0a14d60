package grants

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/policy"
)

// What a user with a credential may have at once, unless a role says otherwise.
const (
	userCalls     = 16
	userSandboxes = 4
)

// Rights are what one caller may do under one [Set].
type Rights struct {
	*Set
	Caller identity.Caller
	// Role is all of the caller's roles together.
	Role config.Role
}

// RightsOf returns the rights of a caller.
func (s *Set) RightsOf(caller identity.Caller) *Rights {
	role := s.Config.Rights(caller.Roles)
	if caller.Credential != "" {
		role.Calls = cmp.Or(role.Calls, userCalls)
		// Each run that has a command running may need a sandbox of its own.
		role.Sandboxes = cmp.Or(role.Sandboxes, max(userSandboxes, min(role.Runs, role.Calls)))
	}
	return &Rights{s, caller, role}
}

// Sees reports whether any call of a tool, prompt or resource could be allowed. What the caller does
// not see is left out of listings.
func (r *Rights) Sees(id string) bool {
	return r.Role.Has(id) && !r.Rules.AlwaysDeny(id, r.Caller.Roles)
}

// Decide applies the policy to a call. It calls arguments only if a rule has a condition.
func (r *Rights) Decide(ctx context.Context, tool string, arguments func() ([]byte, error)) policy.Decision {
	return r.DecideAnnotated(ctx, tool, nil, arguments)
}

// DecideAnnotated is [Rights.Decide] for a tool whose listing has annotations.
func (r *Rights) DecideAnnotated(ctx context.Context, tool string, annotations []byte, arguments func() ([]byte, error)) policy.Decision {
	return r.Rules.Decide(ctx, policy.Call{Tool: tool, Tenant: r.Caller.Tenant, User: r.Caller.Name, Roles: r.Caller.Roles, Arguments: arguments, Annotations: annotations})
}

// RoleDenial is the denial of something that the caller's roles do not allow.
func (r *Rights) RoleDenial(doing string) error {
	return callerr.Deny("an operator can give a token another role, or change roles in halter.yaml", "the role %s may not %s", strings.Join(r.Caller.Roles, ", "), doing)
}

// RuleDenial is the denial of something that a rule of the policy denies.
func (r *Rights) RuleDenial(d policy.Decision, what string) error {
	err := hint.With(fmt.Errorf("the rule %s denies %s", d.Rule, what), "only a person can change the policy in halter.yaml")
	if d.Managed {
		err = r.Managed.Refuse("%s", what)
	}
	if d.Meant != "" {
		err = fmt.Errorf("%w; %s is misspelt, and should say %s", err, d.Rule, d.Meant)
	}
	if d.Failure != nil {
		err = hint.With(fmt.Errorf("%w, since its condition could not be evaluated: %w", err, d.Failure), "check the arguments; a rule tests for an optional one with has(args.NAME)")
	}
	return callerr.Denied(err)
}
