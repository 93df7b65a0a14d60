package npmservers_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/npmserver"
	"github.com/halter/halter/internal/test/testenv"
)

func TestTheREADMEsFirstCommandsPrintWhatItShows(t *testing.T) {
	t.Parallel()
	const server = "@modelcontextprotocol/server-filesystem"
	p := npmserver.Installed(t, server)
	path := filepath.Dir(testenv.Halter(t)) + string(filepath.ListSeparator) + os.Getenv("PATH")
	h := newQuickHome(t, "", p.Before, "PATH="+path, "CLAUDE_CONFIG_DIR="+t.TempDir())

	readme, err := os.ReadFile(filepath.Join(testenv.Root(), "README.md"))
	testenv.Must(t, err)
	_, transcript, _ := strings.Cut(string(readme), "```console")
	transcript, _, _ = strings.Cut(transcript, "```")
	for _, step := range strings.Split(transcript, "\n$ ")[1:] {
		line, shown, _ := strings.Cut(step, "\n")
		cmd := exec.Command("sh", "-c", strings.Replace(line, "npm:"+server, p.Source, 1))
		cmd.Dir, cmd.Env = h.folder, h.command().Env
		out, err := cmd.CombinedOutput()
		pattern := strings.ReplaceAll(regexp.QuoteMeta(strings.TrimSpace(shown)), `\.\.\.`, ".*")
		if !regexp.MustCompile(`(?s)^`+pattern+`\s*$`).Match(out) || (err != nil) != strings.Contains(shown, "hint:") {
			t.Fatalf("%s: %v\n%s\nThe README shows:\n%s", line, err, out, shown)
		}
	}
	if trail := h.run("audit"); strings.Count(trail, "filesystem may not change") != 1 || !strings.Contains(trail, "EROFS") {
		t.Errorf("the trail does not give the server's error and the denial once each:\n%s", trail)
	}
}
