package shells_test

import (
	"fmt"
	"io"
	"testing"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime/internal/approval"
	"github.com/halter/halter/runtime/internal/audit"
	"github.com/halter/halter/runtime/internal/exposure"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/memories"
	"github.com/halter/halter/runtime/internal/outbound"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/shells"
	"github.com/halter/halter/runtime/internal/testhome"
	"github.com/halter/halter/runtime/internal/workspace"
)

const profile = "sandboxes:\n  default: {engine: bwrap%s}\nroles:\n  single: {tools: ['*'], sandboxes: 1}\n"

type rig struct {
	*shells.Shells
	t    *testing.T
	home *testhome.Home
}

func newRig(t *testing.T) *rig {
	t.Setenv("HALTER_BWRAP", testenv.Bwrap(t))
	h := testhome.New(t, "")
	issuer := &outbound.Issuer{Exposure: exposure.NewGuard(&approval.Service{DB: h.DB, Audit: h.Audit}, h.Log)}
	options := shells.Options{Home: h.Home, Shim: testenv.Shim(t), Log: h.Log, Issuer: issuer, Audit: h.Audit, Refresh: func() error { return nil }}
	options.Credentials = &audit.Credentials{Vault: issuer.Vault, Logins: logins.Open(h.DB, issuer.Vault)}
	r := &rig{shells.New(options, h.Grants(t, fmt.Sprintf(profile, ""), nil)), t, h}
	t.Cleanup(r.Close)
	return r
}

// run runs a command for a caller in a private workspace, and returns whether it succeeded.
func (r *rig) run(caller identity.Caller, name, command string) bool {
	r.t.Helper()
	rights := r.Newest().RightsOf(caller)
	library := memories.Library{Stored: r.home.DB.Memories(caller.Tenant, caller.Name), Rights: rights}
	call := &shells.Call{
		Key:    shells.KeyOf(caller, workspace.Private(r.home.Home, caller.User, name, config.DefaultSandbox), nil),
		Rights: rights, Used: &audit.Usage{}, Memories: library.View("Bash", &memories.Consent{}),
	}
	var exit sandbox.Exit
	_, err := r.Run(r.t.Context(), call, func(s *sandbox.Sandbox) (err error) {
		exit, err = s.Run(r.t.Context(), sandbox.Command{Argv: []string{"sh", "-c", command}, Stdout: io.Discard, Stderr: io.Discard})
		return err
	})
	testenv.Must(r.t, err)
	return exit.Code == 0
}

// A file in /tmp lasts exactly as long as its sandbox, so it tells sandboxes apart.
const mark, marked = "touch /tmp/mark", "test -e /tmp/mark"

func caller(tenant, name, role string) identity.Caller {
	return identity.Caller{User: identity.User{Tenant: tenant, Name: name}, Roles: []string{role}}
}

func TestASandboxBelongsToOneUserWorkspaceAndSetOfRoles(t *testing.T) {
	r, alice := newRig(t), caller("acme", "alice@example.com", "member")
	if !r.run(alice, "w", mark) || !r.run(alice, "w", marked) {
		t.Fatal("a user's second command did not get the same sandbox")
	}
	all, err := r.Pool.List(t.Context())
	if want := (sandbox.Owner{Tenant: "acme", User: "alice@example.com", Profile: "default"}); err != nil || len(all) != 1 || all[0].Owner != want {
		t.Errorf("listed %+v with the error %v", all, err)
	}
	for _, other := range []identity.Caller{caller("other", alice.Name, "member"), caller("acme", "bob", "member"), caller("acme", alice.Name, "admin")} {
		if r.run(other, "w", marked) {
			t.Errorf("%+v got another caller's sandbox", other)
		}
	}
	if r.run(alice, "other", marked) {
		t.Error("two workspaces share a sandbox")
	}
}

func TestOnlyAChangeOfItsSetupReplacesASandbox(t *testing.T) {
	r, alice := newRig(t), caller("acme", "alice", "member")
	r.run(alice, "w", mark)
	r.Update(r.home.Grants(t, fmt.Sprintf(profile, ", hosts: [example.com]"), r.Newest()))
	if !r.run(alice, "w", marked) {
		t.Error("granting a host replaced the sandbox")
	}
	r.Update(r.home.Grants(t, fmt.Sprintf(profile, ", workspace: read"), r.Newest()))
	if r.run(alice, "w", marked) || r.run(alice, "w", "touch /workspace/a") {
		t.Error("the sandbox outlived a change that made its workspace read-only")
	}
}

func TestAUserAtTheLimitLosesOnlyTheirOwnIdleSandbox(t *testing.T) {
	r, alice, bob := newRig(t), caller("acme", "alice", "single"), caller("acme", "bob", "single")
	r.run(bob, "w", mark)
	r.run(alice, "w", mark)
	r.run(alice, "other", "true")
	if r.run(alice, "w", marked) || !r.run(bob, "w", marked) {
		t.Error("the limit closed the wrong sandbox, or none")
	}
}
