package config

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/suggest"
)

// Member is the role of a caller who has no other role.
const Member = "member"

// shared are the folders that only some roles may write.
var shared = []string{memoryfile.Team, memoryfile.Skills}

// A Role says what its holders may do. An absent list allows nothing.
type Role struct {
	// Tools are patterns for PLUGIN/TOOL or a built-in's name.
	Tools []string `json:"tools,omitempty"`
	// Listing is [AllTools] or [SearchTools], and replaces [Config.Tools] for the role.
	Listing string `json:"listing,omitempty"`
	// Sandbox is the profile that Bash uses.
	Sandbox string `json:"sandbox,omitempty"`
	// Write lists the shared folders that the role may write: [memoryfile.Team] and [memoryfile.Skills].
	Write []string `json:"write,omitempty"`
	// Approve lets the role approve or deny the tenant's calls. Audit lets it read the tenant's audit trail.
	Approve bool `json:"approve,omitempty"`
	Audit   bool `json:"audit,omitempty"`
	// SeeRuns lets the role read the runs that the tenant's other users have on a server.
	SeeRuns bool `json:"see_runs,omitempty"`
	// Calls and Sandboxes limit how many calls and sandboxes one user has at once.
	Calls     int `json:"calls,omitempty"`
	Sandboxes int `json:"sandboxes,omitempty"`
	// Runs is how many unfinished runs one user may have.
	Runs int `json:"runs,omitempty"`
	// Daily is what one user's runs may use in a day.
	Daily Daily `json:"daily,omitzero"`
	// Delegate lets the role start runs for the tenant's other users, with the roles in this list.
	Delegate []string `json:"delegate,omitempty"`
}

var stockRoles = map[string]Role{
	Member:     {Tools: []string{"*"}, Write: shared, Runs: 16},
	"approver": {Tools: []string{"*"}, Write: shared, Runs: 16, Approve: true},
	"admin":    {Tools: []string{"*"}, Write: shared, Runs: 16, Approve: true, Audit: true, SeeRuns: true},
	"service":  {Delegate: []string{Member}},
}

// Role returns the role of that name. A role in halter.yaml replaces the stock role of the same name.
func (c *Config) Role(name string) (Role, error) {
	if role, ok := c.Roles[name]; ok {
		return role, nil
	} else if role, ok := stockRoles[name]; ok {
		return role, nil
	}
	names := c.RoleNames()
	next := suggest.Or(name, names, "use one of "+strings.Join(names, ", ")+", or add it under roles in halter.yaml")
	return Role{}, hint.With(fmt.Errorf("there is no role %.60q", name), "%s", next)
}

// RoleNames returns the stock roles and those of halter.yaml, sorted.
func (c *Config) RoleNames() []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.AppendSeq(slices.Collect(maps.Keys(c.Roles)), maps.Keys(stockRoles)))))
}

// Rights returns everything that the named roles allow together. The first role that names a sandbox or a listing
// decides that. A role that does not exist allows nothing.
func (c *Config) Rights(names []string) (all Role) {
	for _, name := range names {
		role, _ := c.Role(name)
		all = Role{
			Tools: slices.Concat(all.Tools, role.Tools), Sandbox: cmp.Or(all.Sandbox, role.Sandbox), Write: slices.Concat(all.Write, role.Write),
			Approve: all.Approve || role.Approve, Audit: all.Audit || role.Audit, SeeRuns: all.SeeRuns || role.SeeRuns,
			Calls: max(all.Calls, role.Calls), Sandboxes: max(all.Sandboxes, role.Sandboxes),
			Runs: max(all.Runs, role.Runs), Delegate: slices.Concat(all.Delegate, role.Delegate), Listing: cmp.Or(all.Listing, role.Listing),
			Daily: Daily{max(all.Daily.Tokens, role.Daily.Tokens), max(all.Daily.Cost, role.Daily.Cost)},
		}
	}
	return all
}

// Has reports whether the role may call the tool of that name.
func (r Role) Has(tool string) bool {
	return slices.ContainsFunc(r.Tools, func(pattern string) bool { return pattern == "*" || Matches(pattern, tool) })
}

var identityName = lazyregexp.New(`^[A-Za-z0-9][A-Za-z0-9._@+-]{0,127}$`)

// CheckIdentity refuses a text that cannot be the name of a user, a tenant or a role.
func CheckIdentity(name string) error {
	if !identityName.MatchString(name) {
		return hint.With(fmt.Errorf("%.60q cannot name a user, a tenant or a role", name), "use up to 128 letters, digits and . _ @ + -")
	}
	return nil
}

func (c *Config) checkRole(r Role, name string) error {
	if r.Calls < 0 || r.Sandboxes < 0 || r.Runs < 0 {
		return fmt.Errorf("a limit of the role %s is negative", name)
	}
	_, profile := c.Profile(cmp.Or(r.Sandbox, DefaultSandbox))
	return cmp.Or(
		CheckIdentity(name), yamlfile.At(profile, "sandbox"), yamlfile.At(CheckToolMode(r.Listing), "listing"),
		yamlfile.CheckList("tools", r.Tools, func(pattern string) error { return checkPattern(pattern, "github/*") }),
		yamlfile.CheckList("delegate", r.Delegate, c.checkRoleExists), yamlfile.At(c.checkDaily(r), "daily"),
		yamlfile.CheckList("write", r.Write, func(folder string) error {
			if !slices.Contains(shared, folder) {
				return fmt.Errorf("%q is neither %s nor %s", folder, memoryfile.Team, memoryfile.Skills)
			}
			return nil
		}),
	)
}

// checkRule checks a rule, and refuses a misspelt role, since the rule would then never match.
func (c *Config) checkRule(r Rule) error {
	return cmp.Or(r.check(), yamlfile.At(c.checkRoleExists(cmp.Or(r.Role, Member)), "role"))
}

func (c *Config) checkRoleExists(name string) error {
	_, err := c.Role(name)
	return err
}
