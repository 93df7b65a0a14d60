package promises_test

import (
	"bufio"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// A sample of the kind "stored" has a home, a backup of it, a bundle, a registry's folder, a key pair and a plugin whose
// module imports the host functions of the SDK's guests. From stored-2.zip on, it also has the plugin script, whose
// package has files and therefore format 2.

func (s sample) hasScript() bool {
	_, err := os.Stat(s.path("script"))
	return err == nil
}

func (s sample) check(t *testing.T) {
	for name, check := range map[string]func(home){
		"home": func(h home) {
			testenv.Must(h.t, os.CopyFS(h.dir, os.DirFS(s.path("home"))))
			s.checkHome(h)
		},
		"backup": func(h home) {
			h.run("restore", s.path("sample.backup"))
			s.checkHome(h)
		},
		"bundle": func(h home) {
			h.run("trust", "add", s.path("vetter.pub"), "--for", "bundles")
			h.run("bundle", "import", s.path("sample.bundle"), "--yes")
			s.checkPlugins(h)
		},
		"run on another format": func(h home) {
			testenv.Must(h.t, os.CopyFS(h.dir, os.DirFS(s.path("home"))))
			s.checkRun(h, "openai, api: responses")
		},
		"registry": s.checkRegistry,
		"folder":   s.checkLockedFolder,
	} {
		t.Run(name, func(t *testing.T) { check(newHome(t)) })
	}
}

func (h home) prints(want string, args ...string) {
	h.t.Helper()
	if got := h.run(args...); !strings.Contains(got, want) {
		h.t.Errorf("%q: want %q in:\n%s", args, want, got)
	}
}

func (s sample) checkPlugins(h home) {
	h.t.Helper()
	if s.hasScript() {
		h.prints(`"format": 2`, "inspect", "script", "--json")
		h.prints("Hello from the package.", "inspect", "script")
	}
	h.prints(`{"a":1}`, "call", "sample-echo", `{"a":1}`)
	h.prints("host api.example.com", "list")
	h.prints("How to echo.", "call", "Read", "file_path=/skills/echoing/SKILL.md")
}

func (s sample) checkHome(h home) {
	s.checkPlugins(h)
	h.run("audit", "verify", "--head", read(h.t, s.path("head.txt")))
	h.prints("first", "memory", "show", "/memories/team/notes.md", "1")
	h.prints("second", "memory", "show", "/memories/team/notes.md")
	h.prints("kept", "call", "Read", "file_path=kept.txt")
	asAlice := h.command("approvals", "list")
	asAlice.Env = append(asAlice.Env, "HALTER_TOKEN="+read(h.t, s.path("token.txt")))
	testenv.Output(h.t, asAlice)

	s.checkRun(h, "openai")
	if s.hasScript() {
		testenv.Bwrap(h.t)
		h.prints("Hello from the package.", "call", "script-greet")
	}
}

// checkRun continues the run, which was cut off in its second call.
func (s sample) checkRun(h home, provider string) {
	m := scripted.NewModel(func(c scripted.Conversation) scripted.Answer {
		return scripted.Answer{Text: fmt.Sprintf("%s %s %.15s", c.Key, c.Messages[2].Results[0].Text, c.Messages[4].Results[0].Text)}
	})
	defer m.Close()
	file := filepath.Join(h.dir, "halter.yaml")
	before, after, found := strings.Cut(read(h.t, file), read(h.t, s.path("model.txt")))
	if !found {
		h.t.Fatal("the config has lost its model")
	}
	before = strings.Replace(before, "provider: openai", "provider: "+provider, 1)
	testenv.Must(h.t, os.WriteFile(file, []byte(before+m.URL("openai")+after), 0o600))
	h.prints(`sample-key {"said":"turn one"} outcome unknown`, "runs", "resume", "sample")
}

// checkLockedFolder syncs a lock whose package has no SBOM, from a folder whose package would now get one.
func (s sample) checkLockedFolder(h home) {
	folder := filepath.Join(h.t.TempDir(), "plugin")
	testenv.Must(h.t, os.CopyFS(folder, os.DirFS(s.path("plugin"))))
	commit(h.t, folder)
	h.prints("CycloneDX", "inspect", folder, "--sbom")
	locked := gjson.Get(read(h.t, s.path("home/halter.lock")), "plugins.sample")
	for name, text := range map[string]string{
		"halter.yaml": fmt.Sprintf("plugins: {sample: {source: %q}}", folder),
		"halter.lock": fmt.Sprintf(`{"format": 1, "plugins": {"sample": {"source": %q, "digest": %q, "metadata": %q}}}`, folder, locked.Get("digest"), locked.Get("metadata")),
	} {
		testenv.Must(h.t, os.WriteFile(filepath.Join(h.dir, name), []byte(text), 0o600))
	}
	h.prints("fetched sample", "sync")
	h.prints(`{"a":1}`, "call", "sample-echo", `{"a":1}`)
}

// commit makes a folder a repository with one commit.
func commit(t *testing.T, folder string) {
	for _, args := range [][]string{{"init"}, {"add", "."}, {"-c", "user.name=Tester", "-c", "user.email=tester@example.com", "commit", "-m", "Start"}} {
		testenv.Output(t, exec.Command("git", append([]string{"-C", folder}, args...)...))
	}
}

// serveRegistry returns the plugin's repository.
func (s sample) serveRegistry(h home) string {
	server := exec.CommandContext(h.t.Context(), testenv.Halter(h.t), "registry", "serve", "--dir", s.path("registry"), "--listen", "127.0.0.1:0")
	out, err := server.StdoutPipe()
	testenv.Must(h.t, err)
	testenv.Must(h.t, server.Start())
	h.t.Cleanup(func() { _ = server.Wait() })
	address, err := bufio.NewReader(out).ReadString('\n')
	testenv.Must(h.t, err)
	return strings.TrimSpace(address) + "/tools/sample"
}

func (s sample) checkRegistry(h home) {
	repository := s.serveRegistry(h)
	h.run("trust", "add", s.path("vetter.pub"), "--for", repository)
	h.run("add", repository+":1", "--yes")
	sources := []string{"plugin"}
	if s.hasScript() {
		sources = append(sources, "script")
		h.run("add", repository+":script", "--yes")
	}
	s.checkPlugins(h)
	// The same source gives the same digest, and the key still signs.
	for _, source := range sources {
		_, digest, _ := strings.Cut(h.run("push", s.path(source), repository+":again", "--key", s.path("vetter.key")), "@")
		if digest == "" || !strings.Contains(read(h.t, s.path("home/halter.lock")), digest) {
			h.t.Errorf("the package of %s now has the digest %q", source, digest)
		}
	}
}
