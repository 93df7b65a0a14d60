package config

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
)

func TestAManagedKeyWithNoEntriesAllowsNothing(t *testing.T) {
	if os.Getuid() != 0 {
		testenv.Missing(t, "root, to own managed.yaml")
	}
	for text, want := range map[string]struct{ vets, caps bool }{
		"":                             {},
		"offline: true":                {},
		"digests: []":                  {vets: true},
		"digests:\n  # - sha256:old\n": {vets: true},
		"trust:\n":                     {vets: true},
		"grants:\n":                    {caps: true},
		"grants: {hosts: [other.org]}": {caps: true},
		"grants: {hosts: ['*.org']}":   {},
	} {
		home := Home{Managed: filepath.Join(t.TempDir(), "managed.yaml")}
		testenv.Must(t, os.WriteFile(home.Managed, []byte(text), 0o644))
		managed, err := home.LoadManaged()
		testenv.Must(t, err)
		capped := managed.CheckGrants(plugins.Capabilities{Hosts: []string{"example.org"}}) != nil
		if managed.Vets() != want.vets || capped != want.caps {
			t.Errorf("%q: vets %v and caps %v, want %+v", text, managed.Vets(), capped, want)
		}
	}
}

func TestAManagedFileCapsGit(t *testing.T) {
	if os.Getuid() != 0 {
		testenv.Missing(t, "root, to own managed.yaml")
	}
	for text, want := range map[string]string{"": "read commit write", "git:": "read", "git: commit": "read commit"} {
		home := Home{Managed: filepath.Join(t.TempDir(), "managed.yaml")}
		testenv.Must(t, os.WriteFile(home.Managed, []byte(text), 0o644))
		managed, err := home.LoadManaged()
		testenv.Must(t, err)
		allowed := slices.DeleteFunc(slices.Clone(gitLevels), func(level string) bool { return managed.CheckGit(level) != nil })
		if got := strings.Join(allowed, " "); got != want || managed.CheckGit("") != nil {
			t.Errorf("%q allows %q, want %q and the default", text, got, want)
		}
	}
}

func TestAManagedFileThatOthersCanChangeIsRefused(t *testing.T) {
	home := Home{Managed: filepath.Join(t.TempDir(), "managed.yaml")}
	testenv.Must(t, os.WriteFile(home.Managed, nil, 0o644))
	testenv.Must(t, os.Chmod(home.Managed, 0o666))
	if _, err := home.LoadManaged(); err == nil || !strings.Contains(err.Error(), "others than root") {
		t.Fatalf("got %v", err)
	}
}

func TestTrustPatterns(t *testing.T) {
	for _, c := range []struct {
		pattern, repository string
		want                bool
	}{
		{"r.example/tools/*", "r.example/tools/a", true},
		{"r.example/tools/*", "r.example/tools/team/a", true},
		{"r.example/tools/*", "r.example/tools-evil/a", false},
		{"r.example/tools/a", "r.example/tools/ab", false},
		{"r.example/*", "r.example.evil/a", false},
		{"*", "r.example/a", true},
		{"*", ForBundles, false},
		{ForBundles, "r.example/a", false},
		{ForBundles, ForBundles, true},
	} {
		if got := (Trust{For: c.pattern}).Covers(c.repository); got != c.want {
			t.Errorf("%s covers %s: %v", c.pattern, c.repository, got)
		}
	}
}
