package config

import (
	"testing"

	"github.com/halter/halter/plugins"
)

func TestAHomeCannotUndoWhatIsPinned(t *testing.T) {
	m := &Managed{
		inForce: true, Sandbox: ManagedSandbox{Image: "vetted", OtherImages: []string{"also"}, Runtime: "runsc"},
		Audit: ManagedAudit{Record: RecordArguments, Database: "/trail.db"}, ledger: Ledger{Images: map[string]string{"also": "sha256:2"}},
	}
	own := &State{&Config{Audit: Audit{Record: RecordCalls, Keep: 1}}, &plugins.Lock{Images: map[string]string{"vetted": "sha256:1"}}}
	got := m.Impose(own)
	if p := got.Config.Sandboxes[DefaultSandbox]; p.Image != "vetted" || p.Runtime != "runsc" || got.Config.Audit != (Audit{Record: RecordArguments}) {
		t.Errorf("got %+v", got.Config)
	}
	if got.Lock.Images["vetted"] != "" || got.Lock.Images["also"] != "sha256:2" || own.Lock.Images["vetted"] == "" || own.Config.Sandboxes != nil {
		t.Errorf("the images are %v, and the home's own are %v", got.Lock.Images, own.Lock.Images)
	}
	for _, c := range []struct {
		profile Sandbox
		allowed bool
	}{{Sandbox{}, true}, {Sandbox{Engine: "podman", Image: "also"}, true}, {Sandbox{Engine: "bwrap"}, false}, {Sandbox{Image: "mine"}, false}, {Sandbox{Runtime: "runc"}, false}} {
		if err := m.CheckProfile(c.profile); (err == nil) != c.allowed {
			t.Errorf("%+v: %v", c.profile, err)
		}
	}
}
