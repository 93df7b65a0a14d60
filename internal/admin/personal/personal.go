// Package personal lets the users of a server keep their own secrets and logins, within what the operator has granted.
// Only a person may reach it: a tool that could set a secret could send its user's data to an account of its choice.
package personal

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

// A Keeper holds the secrets and logins of one home's users.
type Keeper struct {
	Home    config.Home
	DB      *store.DB
	Vault   *secrets.Vault
	Harness *runtime.Harness
	// Sandbox is the server's sandbox profile.
	Sandbox string
}

// A User is one person, with what the config grants to their tools at one moment. The errors of its methods may be a [Refusal].
type User struct {
	*Keeper
	owner      secrets.Owner
	credential string
	state      *config.State
	logins     *logins.Store
	// plugins are those of which the user may call a tool. profile is empty unless they may call Bash.
	plugins []runtime.Plugin
	profile string
}

// A Refusal is an error that the user can mend, and may read.
type Refusal struct{ error }

func (r Refusal) Unwrap() error { return r.error }

func refuse(next, format string, args ...any) error {
	return Refusal{hint.With(fmt.Errorf(format, args...), "%s", next)}
}

// For returns the user of a session.
func (k *Keeper) For(session *runtime.Session, owner secrets.Owner, roles []string, credential string) (*User, error) {
	if owner.Tenant == "" || owner.User == "" { // Such an owner would stand for a whole tenant.
		return nil, errors.New("the caller has no name")
	}
	state, err := k.Home.Load()
	if err != nil {
		return nil, err
	}
	u := &User{Keeper: k, owner: owner, credential: credential, state: state, logins: logins.Open(k.DB, k.Vault), plugins: session.Plugins()}
	if len(roles) == 0 {
		roles = []string{config.Member}
	}
	if slices.ContainsFunc(session.Tools(), func(t runtime.Tool) bool { return t.ID == "Bash" }) {
		u.profile = cmp.Or(state.Config.Rights(roles).Sandbox, k.Sandbox, config.DefaultSandbox)
	}
	return u, nil
}
