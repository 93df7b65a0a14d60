package gate_test

import (
	"encoding/base64"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/runtime"
)

func TestAnInstallCommandReachesOnlyItsIndexAndItsFolder(t *testing.T) {
	t.Parallel()
	testenv.Bwrap(t)
	w := newWorld(t, "sandboxes: {default: {engine: bwrap}}\n")
	var output strings.Builder
	job := runtime.Install{
		Folder: filepath.Dir(w.file("tree/list", "")), Env: map[string]string{"KEY": secrets.Placeholder("INDEX")}, Hosts: []string{"index.example.com"}, Output: &output,
		Argv: []string{"sh", "-c", `curl -sS -u "me:$KEY" https://index.example.com/a >>list; env; cat "$0"`, w.file("ws/private", "my notes")},
	}
	job.Secrets = append(job.Secrets, runtime.IndexSecret{Name: "INDEX", Value: "the-real-password", Hosts: job.Hosts})
	if err := w.harness.RunInstall(t.Context(), job); !errors.Is(err, runtime.ErrInstallFailed) {
		t.Errorf("reading a file of the host gave %v", err)
	}
	is(t, w.received(), "index.example.com/a Basic "+base64.StdEncoding.EncodeToString([]byte("me:the-real-password")))
	has(t, w.read("tree/list"), "you sent")
	lacks(t, output.String(), "the-real-password", "my notes")

	job.Argv = []string{"curl", "-sS", "https://other.example.com/"}
	has(t, w.harness.RunInstall(t.Context(), job).Error(), "exit code", "may not reach other.example.com:443")
	is(t, w.received(), "")

	job.Argv = []string{"true"}
	testenv.Must(t, w.harness.RunInstall(t.Context(), job))
	if left, _ := filepath.Glob(filepath.Join(w.dir, "home/*/sandboxes/homes/*")); len(left) > 0 {
		t.Errorf("it left %q", left)
	} else if running, err := w.harness.Sandboxes(t.Context()); err != nil || len(running) > 0 {
		t.Errorf("it left %v: %v", running, err)
	}
}
