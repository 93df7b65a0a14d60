package promises_test

import (
	"database/sql"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/halter/halter/internal/test/testenv"
)

// A home is a folder for the real binary.
type home struct {
	t   *testing.T
	dir string
}

func newHome(t *testing.T) home {
	h := home{t, t.TempDir()}
	testenv.Must(t, os.Mkdir(filepath.Join(h.dir, "cache"), 0o700))
	testenv.Must(t, os.Symlink(testenv.CompileCache(t), filepath.Join(h.dir, "cache", "compiled")))
	return h
}

func (h home) command(args ...string) *exec.Cmd {
	cmd := exec.Command(testenv.Halter(h.t), args...)
	cmd.Env = append(os.Environ(), "HALTER_HOME="+h.dir)
	return cmd
}

func (h home) run(args ...string) string {
	h.t.Helper()
	return testenv.Output(h.t, h.command(args...))
}

// refuses expects a command to fail, and to print each of the texts.
func refuses(t *testing.T, cmd *exec.Cmd, texts ...string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if err == nil || slices.ContainsFunc(texts, func(text string) bool { return !strings.Contains(string(out), text) }) {
		t.Errorf("%s: want a failure with %q, got %v:\n%s", cmd, texts, err, out)
	}
}

// setSecret stores a value. args are the secret's name and flags.
func (h home) setSecret(value string, args ...string) {
	h.t.Helper()
	cmd := h.command(append([]string{"secret", "set"}, args...)...)
	cmd.Stdin = strings.NewReader(value)
	testenv.Output(h.t, cmd)
}

func (h home) database() *sql.DB {
	db, err := sql.Open("sqlite", filepath.Join(h.dir, "halter.db"))
	testenv.Must(h.t, err)
	return db
}

// execute runs a statement in the home's database, which must change a row.
func (h home) execute(statement string, args ...any) {
	h.t.Helper()
	db := h.database()
	defer db.Close()
	result, err := db.Exec(statement, args...)
	testenv.Must(h.t, err)
	if changed, _ := result.RowsAffected(); changed == 0 {
		h.t.Fatalf("no row was changed by: %s", statement)
	}
}

func read(t *testing.T, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	testenv.Must(t, err)
	return string(data)
}
