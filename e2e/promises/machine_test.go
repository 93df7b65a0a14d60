package promises_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/npmregistry"
	"github.com/halter/halter/internal/test/testenv"
)

// A sample of the kind "machine" has what is stored with a path or outside a home: the ledger beside managed.yaml, the way
// back from an import, and a lock that names a folder and its commit. So halter sees the sample at /mnt, and its etc at /etc.

const (
	clientFile   = "{\n  // my servers\n  \"mcpServers\": {\"noted\": {\"command\": \"npx\", \"args\": [\"noted-mcp\"]}}\n}\n"
	revokedByAll = "sha256:0000000000000000000000000000000000000000000000000000000000000007"
)

// onMachine returns a command of halter, for the home in the sample's folder of that name. It runs as root of a namespace.
func (s sample) onMachine(t *testing.T, home string, args ...string) *exec.Cmd {
	testenv.Must(t, os.MkdirAll(s.path(home+"/cache"), 0o700))
	// Only the owner may write what halter takes for the administrator's files.
	testenv.Output(t, exec.Command("chmod", "-R", "go-w", s.path("etc")))
	cmd := exec.Command(testenv.Bwrap(t), append([]string{
		"--unshare-user", "--uid", "0", "--unshare-uts", "--hostname", "sample", "--dev-bind", "/", "/", "--bind", string(s), "/mnt", "--bind", s.path("etc"), "/etc",
		"--tmpfs", "/mnt/" + home + "/cache", "--bind", testenv.CompileCache(t), "/mnt/" + home + "/cache/compiled",
		"--tmpfs", "/opt", "--ro-bind", testenv.Halter(t), "/opt/halter", "--chdir", "/mnt", "/opt/halter",
	}, args...)...)
	cmd.Env = []string{"PATH=/usr/bin", "HOME=/mnt/user", "HALTER_HOME=/mnt/" + home, "HALTER_KEY_PASSWORD="}
	return cmd
}

func (s sample) storeMachine(t *testing.T) {
	for _, folder := range []string{"etc/halter", "user/.cursor"} {
		testenv.Must(t, os.MkdirAll(s.path(folder), 0o755))
	}
	run := func(home string, args ...string) { testenv.Output(t, s.onMachine(t, home, args...)) }

	testenv.Must(t, os.CopyFS(s.path("script"), os.DirFS("testdata/script")))
	commit(t, s.path("script"))
	run("home", "add", "./script", "--yes")
	testenv.Must(t, os.RemoveAll(s.path("script/.git")))

	run("home", "keygen", "--out", "vetter")
	run("home", "bundle", "create", "1.bundle", "--key", "vetter.key", "--number", "1")
	run("home", "trust", "revoke", revokedByAll)
	run("home", "bundle", "create", "2.bundle", "--key", "vetter.key", "--number", "2")

	npm := npmregistry.WithTinyMCP(t)
	npm.PublishFolder("testdata/noted")
	s.write(t, "user/.cursor/mcp.json", clientFile)
	imported := s.onMachine(t, "importer", "import", "cursor", "--replace", "--yes")
	imported.Env = append(imported.Env, "npm_config_registry="+npm.URL, "npm_config_globalconfig="+os.DevNull)
	testenv.Output(t, imported)
	testenv.Must(t, os.Rename(s.path("importer/imports"), s.path("home/imports")))

	s.write(t, "etc/halter/vetter.pub", read(t, s.path("vetter.pub")))
	s.write(t, "etc/halter/managed.yaml", "trust: [{for: bundles, key: vetter.pub}]\n")
	run("site", "bundle", "import", "2.bundle", "--yes")

	unneeded, _ := filepath.Glob(s.path("home/halter.db*"))
	for _, path := range append(unneeded, s.path("importer"), s.path("site"), s.path("home/store"), s.path("home/cache"), s.path("2.bundle")) {
		testenv.Must(t, os.RemoveAll(path))
	}
}

func (s sample) checkMachine(t *testing.T) {
	refuses(t, s.onMachine(t, "other", "bundle", "import", "1.bundle", "--yes"), "older than the last one imported on this machine, 2")
	if trusted := testenv.Output(t, s.onMachine(t, "other", "trust", "list")); !strings.Contains(trusted, revokedByAll) {
		t.Errorf("the ledger's revocation is not in:\n%s", trusted)
	}

	undo := []string{"import", "cursor", "--undo"}
	s.withNewer(t, "home/imports/*.json", func() { refuses(t, s.onMachine(t, "home", undo...), tooNew...) })
	s.withNewer(t, "etc/halter/ledger/*.json", func() { refuses(t, s.onMachine(t, "other", "list"), tooNew...) })
	testenv.Output(t, s.onMachine(t, "home", undo...))
	if got := read(t, s.path("user/.cursor/mcp.json")); got != clientFile {
		t.Errorf("after the undo, the client's file is:\n%s", got)
	}

	// The folder is in no repository now, and the lock's commit gives its package the same SBOM and digest.
	testenv.Must(t, os.RemoveAll(s.path("etc/halter")))
	if synced := testenv.Output(t, s.onMachine(t, "home", "sync")); !strings.Contains(synced, "fetched script") {
		t.Errorf("sync said %q", synced)
	}
}
