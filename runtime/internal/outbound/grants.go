package outbound

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/egress"
)

// Grants are the hosts and secrets that a plugin or a sandbox profile was granted.
type Grants struct {
	Secrets []plugins.Secret
	// Strict becomes [egress.Grant.Strict].
	Strict  bool
	hosts   []hosts.Pattern
	who     string
	grantee string
}

// NewGrants returns the network's part of some capabilities. A denial calls their holder who, and its
// hint puts grantee after "halter grant".
func NewGrants(who, grantee string, granted plugins.Capabilities) *Grants {
	return &Grants{Secrets: granted.Secrets, hosts: patterns(granted.Hosts), who: who, grantee: grantee}
}

// patterns parses hosts that were checked when they were stored. A bad one matches nothing.
func patterns(names []string) []hosts.Pattern {
	all := make([]hosts.Pattern, len(names))
	for i, name := range names {
		all[i], _ = hosts.Parse(name)
	}
	return all
}

// LocalPorts returns the granted ports of the machine's own loopback.
func (g *Grants) LocalPorts() []int { return egress.GrantedPorts(g.hosts, "localhost") }

// Covers reports whether g has every host and secret of other.
func (g *Grants) Covers(other *Grants) bool {
	return subset(other.hosts, g.hosts) && subset(other.Secrets, g.Secrets)
}

func subset[T any](some, all []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool {
		return !slices.ContainsFunc(all, func(other T) bool { return reflect.DeepEqual(item, other) })
	})
}

// Explain words a denial of the gateway, with the command that would lift it.
func (g *Grants) Explain(d *egress.Denial) error {
	err := fmt.Errorf("%s %w", g.who, d)
	if d.Pattern != "" {
		err = hint.With(err, "halter grant %s --host %s", g.grantee, printable.Word(d.Pattern))
	} else if len(d.Misplaced) > 0 {
		err = g.suggestPlaces(err, d.Misplaced)
	}
	return callerr.Denied(err)
}

func (g *Grants) suggestPlaces(err error, misplaced []egress.Misplaced) error {
	var values []string
	for _, m := range misplaced {
		for _, place := range m.Places {
			values = append(values, printable.Word(m.Secret+":"+place))
		}
	}
	return hint.With(err, "if the API takes its key there: halter grant %s --secret-in %s", g.grantee, strings.Join(values, " --secret-in "))
}
