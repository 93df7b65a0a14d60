package cli_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/test/scripted"
	"github.com/halter/halter/internal/test/testenv"
)

// A client talks MCP to a server on stdio.
type client struct {
	in  io.Writer
	out *bufio.Reader
}

func connectTo(t *testing.T, server *exec.Cmd) *client {
	t.Helper()
	in, err := server.StdinPipe()
	testenv.Must(t, err)
	out, err := server.StdoutPipe()
	testenv.Must(t, err)
	server.Stderr = t.Output()
	testenv.Must(t, server.Start())
	t.Cleanup(func() { _, _ = in.Close(), server.Wait() })
	c := &client{in, bufio.NewReader(out)}
	contains(t, c.ask("initialize", `{"protocolVersion":"2025-06-18","capabilities":{},"clientInfo":{"name":"test","version":"1"}}`), `"serverInfo"`)
	fmt.Fprintln(in, `{"jsonrpc":"2.0","method":"notifications/initialized"}`)
	return c
}

func (c *client) ask(method, params string) string {
	fmt.Fprintf(c.in, `{"jsonrpc":"2.0","id":1,"method":%q,"params":%s}`+"\n", method, params)
	for {
		if line, err := c.out.ReadString('\n'); err != nil || strings.Contains(line, `"id":1`) {
			return line
		}
	}
}

func (c *client) call(tool, arguments string) string {
	return c.ask("tools/call", fmt.Sprintf(`{"name":%q,"arguments":%s}`, tool, arguments))
}

// A loop repeats a step in the background.
type loop struct {
	mu       sync.Mutex
	stepped  sync.Cond
	finished int
	// stop ends the loop, and waits for the step that is under way.
	stop func()
}

func meanwhile(t *testing.T, step func(i int)) *loop {
	var running sync.WaitGroup
	ctx, cancel := context.WithCancel(t.Context())
	l := &loop{stop: func() { cancel(); running.Wait() }}
	l.stepped.L = &l.mu
	running.Go(func() {
		for i := 0; ctx.Err() == nil; i++ {
			step(i)
			l.mu.Lock()
			l.finished++
			l.mu.Unlock()
			l.stepped.Broadcast()
		}
	})
	t.Cleanup(l.stop)
	return l
}

// await waits for n more steps to finish, and returns how many have finished in all.
func (l *loop) await(n int) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	for want := l.finished + n; l.finished < want; {
		l.stepped.Wait()
	}
	return l.finished
}

func TestABackupOfABusyHomeWorksAtOnce(t *testing.T) {
	t.Parallel()
	model := scripted.NewModel(func(c scripted.Conversation) scripted.Answer {
		return scripted.Answer{Text: fmt.Sprint(len(c.Messages), " messages with ", c.Key)}
	})
	defer model.Close()
	u := newUser(t)
	u.write("home/halter.yaml", fmt.Appendf(nil, "# mine\nmodel: {provider: openai, name: m, base_url: %q, secret: KEY}\n", model.URL("openai")))
	set := u.command("secret", "set", "KEY", "--host", strings.Split(model.URL("openai"), "/")[2])
	set.Stdin = strings.NewReader("swordfish")
	testenv.Output(t, set)
	registry := testenv.EmbeddedRegistry(t)
	u.run("keygen", "--out", "acme")
	u.run("push", u.tiny("p", "1"), registry+"/p:1", "--key", "acme.key")
	u.run("trust", "add", "acme.pub", "--for", registry+"/*")
	u.run("add", registry+"/p:1")
	u.run("call", "Write", "file_path=sub/a b.txt", "content=in the workspace")
	u.run("call", "Write", "file_path=/memories/user/first.md", "content=remembered")
	u.run("run", "Hello.", "--id", "first")

	server := connectTo(t, u.command("serve"))
	writer := meanwhile(t, func(i int) {
		reply := server.call("Write", fmt.Sprintf(`{"file_path":"/memories/user/%d.md","content":"note %[1]d."}`, i))
		if !strings.Contains(reply, `"result"`) || strings.Contains(reply, `"isError":true`) {
			t.Errorf("write %d gave %q", i, reply)
		}
	})
	// A backup counts only if a whole write fell within it. written is the number of writes that came before it.
	file, written := filepath.Join(u.dir, "home.zip"), writer.await(1)
	for {
		out, err := u.command("backup", "home.zip").CombinedOutput()
		contains(t, string(out), "holds the master key")
		testenv.Must(t, err)
		if writer.await(0) >= written+2 {
			break
		}
		testenv.Must(t, os.Remove(file))
		written = writer.await(1)
	}
	writer.stop()
	if info, err := os.Stat(file); err != nil || info.Mode() != 0o600 {
		t.Errorf("the backup is %v, %v", info, err)
	}

	// The new home is the platform's three folders, where the old was one.
	heir := newUser(t)
	heir.env = slices.DeleteFunc(heir.env, func(variable string) bool { return strings.HasPrefix(variable, "HALTER_HOME=") })
	heir.run("restore", file)
	contains(t, heir.run("call", "p-hi"), "Hello, world!")
	contains(t, heir.run("inspect", "p"), "signer    sha256:")
	contains(t, heir.run("call", "Read", "file_path=sub/a b.txt"), "in the workspace")
	contains(t, heir.run("memory", "show", "/memories/user/first.md"), "remembered")
	contains(t, heir.run("memory", "show", fmt.Sprintf("/memories/user/%d.md", written-1)), fmt.Sprintf("note %d.", written-1))
	contains(t, heir.run("runs", "send", "first", "Again."), "3 messages with swordfish")
	heir.run("audit", "verify")
	out, _ := heir.command("restore", file).CombinedOutput()
	contains(t, string(out), "the home is not empty")
}

func TestPruneBesideAServerAndInstalls(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	testenv.Must(t, os.Remove(filepath.Join(u.home(), "cache", "compiled"))) // the link to the cache of all tests
	team := u.write("team/halter.yaml", nil)
	server := connectTo(t, u.command("serve"))
	pruner := meanwhile(t, func(int) {
		if out, err := u.command("prune").CombinedOutput(); err != nil {
			t.Errorf("%v: %s", err, out)
		}
	})
	for i := range 4 {
		name := fmt.Sprint("p", i)
		before := installed(u.home())
		u.run("add", u.tiny(name, "1"))
		added := u.changedFiles(before, installed(u.home()))
		u.run("--config", team, "add", u.tiny(name, "2"))
		pruner.await(2) // the second prune began after the installs
		contains(t, server.call(name+"-hi", "{}"), "Hello, world!")
		u.run("remove", name)
		pruner.await(2)
		pruned := slices.ContainsFunc(added, func(file string) bool {
			_, err := os.Stat(filepath.Join(u.home(), file))
			return errors.Is(err, fs.ErrNotExist)
		})
		if !pruned {
			t.Errorf("none of %q was pruned after the removal of %s", added, name)
		}
	}
	pruner.stop()
	for i := range 4 {
		contains(t, u.run("--config", team, "call", fmt.Sprint("p", i, "-hi")), "Hello, world!")
	}
}

// runWhileHeld runs a command while the test holds the home. It calls check once the command has twice found the
// home held, and then lets the command finish.
func (u *user) runWhileHeld(check func(), args ...string) {
	u.t.Helper()
	home, err := config.Locate(u.home(), "")
	testenv.Must(u.t, err)
	cmd := u.traced(filepath.Join(home.Data, config.WriterLock), []string{"-e", "trace=flock"}, args...)
	stderr, err := cmd.StderrPipe()
	testenv.Must(u.t, err)
	trace := bufio.NewScanner(stderr)
	testenv.Must(u.t, home.Hold(u.t.Context(), func(*config.State) error {
		testenv.Must(u.t, cmd.Start())
		for refusals := 0; refusals < 2; {
			if !trace.Scan() {
				return errors.Join(fmt.Errorf("%q ended without waiting for the home", args), cmd.Wait())
			} else if strings.Contains(trace.Text(), "EAGAIN") {
				refusals++
			}
		}
		check()
		return nil
	}))
	_, _ = io.Copy(io.Discard, stderr)
	testenv.Must(u.t, cmd.Wait())
}

func TestPruneRemovesNothingWhileAnInstallHoldsTheHome(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	testenv.Must(t, os.Remove(filepath.Join(u.home(), "cache", "compiled"))) // the link to the cache of all tests
	u.run("add", u.tiny("p", "1"))
	u.run("remove", "p")
	before := installed(u.home())
	u.runWhileHeld(func() {
		if after := installed(u.home()); after != before {
			t.Errorf("prune changed the home from\n%sto\n%s", before, after)
		}
	}, "prune")
	if installed(u.home()) == before {
		t.Error("prune removed nothing once the home was free")
	}
}

func TestSyncStoresNothingWhileAPruneHoldsTheHome(t *testing.T) {
	t.Parallel()
	u, registry := newUser(t), testenv.EmbeddedRegistry(t)
	u.run("keygen", "--out", "acme")
	u.run("push", u.tiny("p", "1"), registry+"/p:1", "--key", "acme.key")
	u.run("trust", "add", "acme.pub", "--for", registry+"/*")
	u.run("add", registry+"/p:1")
	for _, folder := range []string{"store", "signatures"} {
		testenv.Must(t, os.RemoveAll(filepath.Join(u.home(), folder)))
	}
	before := installed(u.home())
	u.runWhileHeld(func() {
		// The store's version is written when the package is staged, just before it is brought in.
		if _, err := os.Stat(filepath.Join(u.home(), "store", "version")); err != nil {
			t.Errorf("sync waits before it has anything to store: %v", err)
		}
		if after := installed(u.home()); after != before {
			t.Errorf("sync changed the home from\n%sto\n%s", before, after)
		}
	}, "sync")
	contains(t, u.run("inspect", "p"), "signer    sha256:")
}

func TestABackupSaysThatItLacksADatabaseFromTheEnvironment(t *testing.T) {
	t.Parallel()
	u := newUser(t)
	u.write("home/halter.yaml", nil)
	u.env = append(u.env, "HALTER_DATABASE_FILE="+u.write("url", []byte("postgres://halter:swordfish@/halter?host="+u.dir)))
	out, err := u.command("backup", "home.zip").CombinedOutput()
	contains(t, string(out), "use pg_dump postgres://halter@/halter")
	testenv.Must(t, err)
}

func TestDoctorNamesWhatIsBrokenInTheDataFolderOnce(t *testing.T) {
	t.Parallel()
	for file, c := range map[string]struct{ text, want string }{
		"workflows.db":  {strings.Repeat("x", 4096), `database: .*workflows.db.*\n +hint: .*delete that file`},
		"halter.db":     {strings.Repeat("x", 4096), `database: .*halter.db.*\n +hint: restore`},
		"workspaces":    {"", `home: .*workspaces.*\n +hint: make it a folder`},
		"store/version": {"2\n", `plugin p: .*format.*\n +hint: upgrade halter`},
	} {
		u := newUser(t)
		u.write("p/plugin.yaml", []byte("name: p\ntools: [{name: hi, description: Greets., shell: [echo]}]\n"))
		u.write("home/halter.yaml", []byte("secrets: {KEY: {env: PATH, hosts: [example.org]}}\n"))
		u.run("add", "./p", "--yes", "--secret", "KEY", "--host", "example.org")
		u.write("home/"+file, []byte(c.text))
		out, _ := u.command("doctor", "--offline").Output()
		// Whether this machine has an engine is another matter.
		found := regexp.MustCompile(`(?m)^error +(?:home|database|plugin).*\n.*`).FindAllString(string(out), -1)
		if len(found) != 1 || !regexp.MustCompile(c.want).MatchString(found[0]) {
			t.Errorf("with a broken %s:\n%s", file, out)
		}
	}
}
