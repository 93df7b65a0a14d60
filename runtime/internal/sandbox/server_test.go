package sandbox

import (
	"bufio"
	"bytes"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

func (r *rig) serve(s *Sandbox, script string, stderr io.Writer) *Server {
	r.Helper()
	server, err := s.Start(r.Context(), Command{Argv: []string{"sh", "-c", script}, Stderr: stderr})
	testenv.Must(r, err)
	return server
}

func TestAServerIsSpokenToUntilItEnds(t *testing.T) {
	everywhere(t, func(t *testing.T, r *rig) {
		var stderr bytes.Buffer
		server := r.serve(r.sandbox(), `sleep 600 & read -r line; echo "got $line"; head -c 3000000; echo bye >&2; exit 3`, &stderr)
		output := bufio.NewReader(server)
		_, err := io.WriteString(server, "one\n")
		testenv.Must(t, err)
		if line, _ := output.ReadString('\n'); line != "got one\n" {
			t.Fatalf("it answered %q", line)
		}
		r.sandbox().Suspend()
		if states := r.pool().States(); states[stateRunning] != 1 {
			t.Errorf("a server's sandbox was suspended: %v", states)
		}
		large := strings.Repeat("0123456789", 300_000)
		go io.WriteString(server, large) //nolint:errcheck // The echo shows a failure.
		if echo, err := io.ReadAll(output); err != nil || string(echo) != large {
			t.Errorf("it echoed %d bytes: %v", len(echo), err)
		}
		refused(t, server.Wait(), "exit code 3")
		contains(t, stderr.String(), "bye")
		eventually(t, "the sandbox ends with its server", func() bool { return len(r.list()) == 0 })
		if _, err := server.Hold(); err == nil {
			t.Error("a server that has ended takes calls")
		}
	})
}

func TestAServerEnds(t *testing.T) {
	onEach(t, []target{onBwrap}, func(t *testing.T, r *rig) {
		r.options.limit = 1
		_, err := r.sandbox().Start(t.Context(), Command{Argv: []string{"absent"}})
		refused(t, err, `no program "absent"`)

		server := r.serve(r.sandbox(), `cat; sleep 0.1; echo saved >state`, nil)
		testenv.Must(t, server.Close())
		if r.read("state") != "saved\n" {
			t.Error("it had no time to save its files")
		}

		server = r.serve(r.sandbox(), `exec sleep 600`, nil)
		testenv.Must(t, server.Close())
		refused(t, server.Wait(), "ended")

		server = r.serve(r.sandbox(), `cat`, nil)
		other := r.pool().Sandbox(r.spec)
		next := r.serve(other, `cat`, nil)
		refused(t, server.Wait(), "make room")

		release, err := next.Hold()
		testenv.Must(t, err)
		other.Close()
		_, err = next.Hold()
		refused(t, err, "closed")
		_, err = io.WriteString(next, "still here\n")
		testenv.Must(t, err)
		if line, _ := bufio.NewReader(next).ReadString('\n'); line != "still here\n" {
			t.Errorf("a call that held the sandbox got %q", line)
		}
		release()
		refused(t, next.Wait(), "closed")
	})
}

func TestAPackageIsInstalledAndThenShownReadOnly(t *testing.T) {
	onEach(t, []target{onBwrap, onDocker, onKube}, func(t *testing.T, r *rig) {
		r.spec.Package, r.spec.Installing = filepath.Join(t.TempDir(), "tree"), true
		testenv.Must(t, os.Mkdir(r.spec.Package, 0o700))
		testenv.Must(t, os.WriteFile(filepath.Join(r.spec.Package, "given"), []byte("echo hello"), 0o644))
		r.ok(`cd /package && mkdir -p a/empty && mv given a/run && chmod +x a/run && ln -s a/run link && seq 400000 >long`)
		testenv.Must(t, r.sandbox().FetchPackage(t.Context()))
		r.sandbox().Close()

		installed := filepath.Join(t.TempDir(), "installed")
		testenv.Must(t, os.Rename(r.spec.Package, installed))
		r.spec.Package, r.spec.Installing, r.theSandbox = installed, false, nil
		r.spec.Empty = []string{"/data/in", "/usr/bin", "/a:ro,b"}
		r.prints(`cd /package; ls . a | xargs; ./link; tail -n 1 long; touch /data/in/x; ls -d /a* 2>/dev/null || :`, ".: a link long a: empty run\nhello\n400000")
		r.fails(`touch /package/new`, "Read-only")
	})
}
