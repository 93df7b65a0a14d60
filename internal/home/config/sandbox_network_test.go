package config

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

func TestAnSSHHostHasOneSpelling(t *testing.T) {
	for entry, want := range map[string]string{
		"Git.Example.com.:22": "git.example.com", "example.com:2222": "example.com:2222", "::1": "[::1]", "[::1]:122": "[::1]:122",
		"*.example.com": "", "git@example.com": "", "ssh://example.com": "", "example.com:0": "", "": "",
	} {
		if got, err := SSHHost(entry); got != want || (err != nil) != (want == "") {
			t.Errorf("%q gives %q and %v, want %q", entry, got, err, want)
		}
	}
}

func TestAManagedFileCapsPortsAndSSHHosts(t *testing.T) {
	if os.Getuid() != 0 {
		testenv.Missing(t, "root, to own managed.yaml")
	}
	profile := Sandbox{Ports: []int{3000}, SSH: []string{"git.example.com"}}
	for text, allowed := range map[string]bool{
		"": true, "ports: [3000]\nssh: ['git.example.com:22']": true, "grants: {hosts: ['*.example.com:22']}": true,
		"ports:": false, "ports: [3001]": false, "ssh:": false, "ssh: ['git.example.com:2222']": false, "grants: {hosts: [git.example.com]}": false,
	} {
		home := Home{Managed: filepath.Join(t.TempDir(), "managed.yaml")}
		testenv.Must(t, os.WriteFile(home.Managed, []byte(text), 0o644))
		managed, err := home.LoadManaged()
		testenv.Must(t, err)
		if err := managed.CheckProfile(profile); (err == nil) != allowed {
			t.Errorf("%q: %v", text, err)
		}
	}
}
