package workspace

import (
	"path/filepath"
	"testing"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/runtime/internal/identity"
)

func TestAProjectsProfileAppliesOnlyInsideIt(t *testing.T) {
	top := t.TempDir()
	in := func(path string) string { return filepath.Join(top, path) }
	c := &config.Config{Sandboxes: map[string]config.Sandbox{"outer": {Projects: []string{in("shop")}}, "inner": {Projects: []string{in("shop/web")}}}}
	local := identity.User{Tenant: "default", Name: "local"}
	for _, test := range []struct {
		workspace Workspace
		user      identity.User
		want      string
	}{
		{Workspace{RealPath: in("shop")}, local, "outer"},
		{Workspace{RealPath: in("shop/web/src")}, local, "inner"},
		{Workspace{RealPath: in("fix"), inMainWorktree: in("shop")}, local, "outer"},
		{Workspace{RealPath: in("shop"), Profile: "named"}, local, "named"},
		{Workspace{RealPath: in("shopping")}, local, "default"},
		{Workspace{RealPath: top}, local, "default"},
		{Workspace{Private: true}, local, "default"},
		{Workspace{RealPath: in("shop")}, identity.User{Tenant: "default", Name: "ada"}, "default"},
	} {
		if got := test.workspace.ProfileFor(config.Home{}, c, test.user); got != test.want {
			t.Errorf("%+v for %s has the profile %s, want %s", test.workspace, test.user.Name, got, test.want)
		}
	}
	c.Sandboxes["twin"] = c.Sandboxes["outer"]
	if c.Check() == nil {
		t.Error("two profiles may have the same project")
	}
}
