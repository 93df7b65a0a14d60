package gate_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime"
)

// states returns the states of the home's sandboxes, oldest first.
func (w *world) states() string {
	w.t.Helper()
	all, err := w.harness.Sandboxes(w.t.Context())
	testenv.Must(w.t, err)
	var states []string
	for _, s := range all {
		if s.PID == os.Getpid() { // a cluster also lists those of other packages' tests
			states = append(states, s.State)
		}
	}
	return strings.Join(states, " ")
}

func TestRemovingAWorkspaceTakesAllThatIsItsOwnAndNoMore(t *testing.T) {
	onEngines(t, func(t *testing.T, profile string) {
		w := newWorld(t, "sandboxes: {default: {"+profile+"}}\n")
		w.add("sh", "settings: {file: {}}\ntools: [{name: script, shell: [bash], stdin: text}]", map[string]string{"file": "doomed.txt"})
		doomed, kept := runtime.SessionOptions{Workspace: "doomed"}, runtime.SessionOptions{Workspace: "kept"}
		s, other := w.session(doomed), w.session(kept)
		s.ok("Bash", "command", "mkdir ~/cache; touch doomed.txt ~/cache/doomed.txt; chmod 500 ~/cache; seq 20000")
		s.ok("sh-script", "text", "touch ~/${file:?}")
		other.ok("Bash", "command", "touch kept ~/kept /tmp/kept")
		cut := make(chan string)
		go func() { cut <- s.fails("Bash", "command", "touch began; sleep 300") }()
		s.ok("Bash", "command", "until [ -e began ]; do sleep 0.01; done")

		// Another process on the home does it.
		second, err := runtime.Open(w.options)
		testenv.Must(t, err)
		defer second.Close()
		testenv.Must(t, second.RemoveWorkspace(t.Context(), doomed))
		has(t, <-cut, "cut off")
		is(t, w.states(), "running")
		_ = filepath.WalkDir(w.options.Home, func(path string, _ fs.DirEntry, _ error) error {
			lacks(t, path, "doomed", "output-")
			return nil
		})

		has(t, s.ok("Bash", "command", "touch ~/again; echo found $(find . /outputs -mindepth 1)."), "found .")
		for range 2 {
			testenv.Must(t, w.harness.RemoveWorkspace(t.Context(), doomed))
		}
		is(t, w.states(), "running")
		s.fails("Bash", "command", "[ -e ~/again ]")
		other.ok("Bash", "command", "cat kept ~/kept /tmp/kept")
	})
}

func TestAHostFolderIsNeverRemoved(t *testing.T) {
	w := newWorld(t, "")
	w.file("ws/keep", "kept")
	if err := w.harness.RemoveWorkspace(t.Context(), runtime.SessionOptions{Folder: filepath.Join(w.dir, "ws")}); err == nil {
		t.Error("it was not refused")
	}
	is(t, w.read("ws/keep"), "kept")
}

func TestASessionSuspendsItsIdleSandboxes(t *testing.T) {
	onKubeToo(t, func(t *testing.T, profile string) {
		w := newWorld(t, "sandboxes: {default: {"+profile+"}}\n")
		s, other := w.session(runtime.SessionOptions{}), w.session(runtime.SessionOptions{Workspace: "other"})
		s.Suspend()
		is(t, w.states(), "")
		s.ok("Bash", "command", "touch ticks; for i in {1..6000}; do echo >> ticks; sleep 0.02; done >/dev/null 2>&1 &")
		other.ok("Bash", "command", "true")
		s.Suspend()
		is(t, w.states(), "suspended running")
		ticks := func() string { time.Sleep(300 * time.Millisecond); return s.ok("Read", "file_path", "ticks") }
		eventually(t, "its processes stand still", func() bool { return ticks() == ticks() }) //nolint:staticcheck // Time passes between the two.

		s.ok("Bash", "command", "n=$(wc -l < ticks); until [ $(wc -l < ticks) -gt $n ]; do sleep 0.02; done", "timeout", 60_000)
		s.ok("Bash", "command", "sleep 300", "run_in_background", true)
		s.Suspend()
		is(t, w.states(), "running running")
	})
}
