package promises_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

func (s sample) write(t *testing.T, name, text string) {
	testenv.Must(t, os.WriteFile(s.path(name), []byte(text), 0o600))
}

func (s sample) store(t *testing.T) {
	testenv.Bwrap(t)
	h := home{t, s.path("home")}
	testenv.Must(t, os.Mkdir(h.dir, 0o700))
	testenv.Must(t, os.CopyFS(s.path("plugin"), os.DirFS("testdata/plugin")))
	testenv.Must(t, os.CopyFS(s.path("script"), os.DirFS("testdata/script")))
	s.write(t, "plugin/sample.wasm", string(testenv.Assemble(t, read(t, s.path("plugin/sample.wat")))))
	m := scripted.NewModel(func(c scripted.Conversation) scripted.Answer {
		if len(c.Messages) == 1 {
			return scripted.Answer{Calls: []scripted.Call{{Name: "sample-echo", Arguments: `{"said":"turn one"}`}}}
		}
		return scripted.Answer{Calls: []scripted.Call{{Name: "Bash", Arguments: `{"command":"touch began; sleep 600"}`}}}
	})
	defer m.Close()
	s.write(t, "model.txt", m.URL("openai"))
	s.write(t, "home/halter.yaml", "sandboxes: {default: {engine: bwrap}}\nmodel: {provider: openai, name: sample, base_url: \""+m.URL("openai")+"\", secret: MODEL_KEY}\n")

	repository := s.serveRegistry(h)
	h.run("keygen", "--out", s.path("vetter"))
	h.run("push", s.path("plugin"), repository+":1", "--key", s.path("vetter.key"))
	h.run("trust", "add", s.path("vetter.pub"), "--for", repository)
	h.run("add", repository+":1", "--yes")
	h.run("push", s.path("script"), repository+":script", "--key", s.path("vetter.key"))
	h.run("add", repository+":script", "--yes")
	h.run("bundle", "create", s.path("sample.bundle"), "--key", s.path("vetter.key"))

	h.setSecret("sample-key", "MODEL_KEY")
	s.write(t, "token.txt", h.run("token", "create", "alice", "--expires", "never"))
	h.run("call", "Write", "file_path=/memories/team/notes.md", "content=first")
	h.run("call", "Write", "file_path=/memories/team/notes.md", "content=second")
	h.run("call", "Write", "file_path=kept.txt", "content=kept")
	h.interruptRun("The sample's task.", func() bool {
		_, err := os.Stat(filepath.Join(h.dir, "workspaces/default/local/default/began"))
		return err == nil
	})

	s.write(t, "head.txt", h.run("audit", "verify"))
	h.run("backup", s.path("sample.backup"))
	testenv.Must(t, os.RemoveAll(s.path("home/cache")))
}

// interruptRun starts the run "sample", and interrupts it once it has come far enough.
func (h home) interruptRun(task string, farEnough func() bool) {
	run := h.command("run", task, "--id", "sample")
	testenv.Must(h.t, run.Start())
	defer func() { _, _ = run.Process.Signal(os.Interrupt), run.Wait() }()
	await(h.t, "the run's progress", farEnough)
}
