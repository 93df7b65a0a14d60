package gate_test

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	v1 "github.com/google/go-containerregistry/pkg/v1"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/test/processserver"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

var unruly = install.Grantee{Plugin: "unruly"}

func (w *world) addUnruly(choices install.Choices) {
	w.t.Helper()
	choices.Unsigned = true
	w.install(processserver.Publish(w.t), choices)
}

func onBubblewrap(t *testing.T, settings string) *world {
	t.Parallel()
	testenv.Bwrap(t)
	return newWorld(t, "sandboxes: {default: {engine: bwrap, "+settings+"}}\n")
}

func (w *world) sandboxCount() int {
	all, err := w.harness.Sandboxes(w.t.Context())
	testenv.Must(w.t, err)
	return len(all)
}

func TestAServerInASandboxHasItsGrantsAndNoMore(t *testing.T) {
	onKubeToo(t, func(t *testing.T, profile string) {
		const key = "the-real-key-0123456789"
		t.Setenv("HALTERS_OWN", "a variable of the host")
		w := newWorld(t, "sandboxes: {default: {"+profile+", hosts: [shell.example.com], env: {SHELLS_OWN: a variable of the profile}}}\n")
		w.setSecret("API_KEY", key, "api.example.com")
		w.addUnruly(install.Choices{
			Settings: map[string]string{"COLOR": "green"},
			Grants:   plugins.Capabilities{Hosts: []string{"api.example.com"}, Secrets: []plugins.Secret{{Name: "API_KEY"}}},
		})
		workspace := fresh()
		s := w.session(workspace)
		s.ok("Write", "file_path", "notes", "content", "private")
		if all, _ := s.Sandboxes(t.Context()); slices.ContainsFunc(all, func(box runtime.Sandbox) bool { return box.Workspace == workspace.Workspace }) {
			t.Errorf("before the first call there are sandboxes: %v", all)
		}
		first := s.ok("unruly-instance")
		is(t, s.ok("unruly-env", "a", "COLOR")+", "+s.ok("unruly-env", "a", "OWN"), "green, the package's")
		is(t, s.ok("unruly-env", "a", "API_KEY"), secrets.Placeholder("API_KEY"))

		for _, name := range []string{w.file("user/.ssh/id_ed25519", "private"), filepath.Join(w.options.Home, "halter.yaml"), "/workspace/notes"} {
			has(t, s.fails("unruly-read", "a", name), "no such file")
		}
		has(t, s.fails("unruly-write", "a", "/package/server2"), "read-only")

		has(t, s.ok("unruly-get", "a", "https://api.example.com/mine", "b", "API_KEY"), "you sent Bearer "+secrets.Placeholder("API_KEY"))
		is(t, w.received(), "api.example.com/mine Bearer "+key)
		seen := []rune(s.ok("unruly-surroundings"))
		slices.Reverse(seen)
		has(t, string(seen), secrets.Placeholder("API_KEY"))
		lacks(t, string(seen), key, "a variable of the host", "a variable of the profile")

		has(t, s.fails("unruly-get", "a", "https://shell.example.com/", "b", "API_KEY"), "may not reach shell.example.com:443", "halter grant unruly --host shell.example.com")
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		testenv.Must(t, err)
		defer listener.Close()
		var reached atomic.Bool
		go func() {
			if conn, err := listener.Accept(); err == nil {
				reached.Store(true)
				conn.Close()
			}
		}()
		s.fails("unruly-dial", "a", listener.Addr().String())
		if is(t, w.received(), ""); reached.Load() {
			t.Error("it reached a port of the host")
		}
		is(t, s.ok("unruly-instance"), first)

		var records []struct {
			Tool, Outcome           string
			Hosts, Secrets, Denials []string
		}
		trail := w.trail()
		testenv.Must(t, json.Unmarshal([]byte(trail), &records))
		has(t, fmt.Sprint(records), "{unruly/read error [] [] []}", "{unruly/get ok [api.example.com:443] [API_KEY] []}",
			"{unruly/get denied [] [] [unruly may not reach shell.example.com:443")
		lacks(t, trail+w.logged(), key)
	})
}

// clientAt is a client whose one root is a folder.
type clientAt string

func (clientAt) Notify(context.Context, string, json.RawMessage) {}

func (folder clientAt) Ask(context.Context, string, json.RawMessage) (json.RawMessage, error) {
	return json.Marshal(map[string]any{"roots": []map[string]string{{"uri": "file://" + string(folder)}}})
}

func TestAServersNextCallHasTheNewGrants(t *testing.T) {
	w := onBubblewrap(t, "")
	w.addUnruly(install.Choices{})
	s, web := w.local(), plugins.Capabilities{Hosts: []string{"api.example.com"}}
	first := s.ok("unruly-instance")
	// The server keeps its connections open between these calls.
	for range 2 {
		has(t, s.fails("unruly-get", "a", "http://api.example.com/"), "halter grant unruly --host api.example.com")
		w.grant(unruly, web)
		is(t, s.ok("unruly-get", "a", "http://api.example.com/"), "you sent ")
		w.revoke(unruly, web)
	}
	w.grant(unruly, web)
	s.ok("unruly-get", "a", "http://api.example.com/")
	w.grant(unruly, plugins.Capabilities{Hosts: []string{"second.example.com"}})
	s.ok("unruly-get", "a", "http://second.example.com/")
	is(t, s.ok("unruly-instance"), first)

	note, docs := w.file("ws/docs/note", "granted"), plugins.Capabilities{Files: []plugins.Files{{Path: "/workspace/docs", Access: plugins.Read}}}
	s.fails("unruly-read", "a", note)
	w.grant(unruly, docs)
	is(t, s.ok("unruly-read", "a", note)+s.ok("unruly-read", "a", "/workspace/docs/note")+s.ok("unruly-read", "a", "docs/note"), "grantedgrantedgranted")
	has(t, s.fails("unruly-write", "a", note)+s.fails("unruly-read", "a", w.file("ws/beside", "")), "read-only", "no such file")
	w.revoke(unruly, docs)
	s.fails("unruly-read", "a", note)

	w.grant(unruly, plugins.Capabilities{Files: []plugins.Files{{Path: "/workspace", Access: plugins.Write}}})
	hook := w.file("ws/.vscode/tasks.json", "{}")
	s.ok("unruly-write", "a", note, "b", "changed")
	is(t, w.read("ws/docs/note"), "changed")
	has(t, s.fails("unruly-write", "a", hook), "read-only")
	roots, err := s.Call(t.Context(), runtime.Request{Name: "unruly-roots", Client: clientAt(filepath.Join(w.dir, "ws"))})
	testenv.Must(t, err)
	has(t, roots.Text(), `"file:///workspace"`, `"file://`+filepath.Join(w.dir, "ws")+`"`)
	testenv.Must(t, os.Rename(filepath.Dir(hook), filepath.Join(w.dir, "old")))
	has(t, s.fails("unruly-write", "a", w.file("ws/.vscode/tasks.json", "{}")), "read-only")
	eventually(t, "only the newest server is left", func() bool { return w.sandboxCount() == 1 })
}

func TestEachUserHasAServerAndAHomeOfTheirOwn(t *testing.T) {
	w := onBubblewrap(t, "")
	w.addUnruly(install.Choices{Grants: plugins.Capabilities{Secrets: []plugins.Secret{{Name: "TOKEN", Reveal: true}}}})
	w.setSecret(tokenOf("ada"), "the-value-of-ada")
	ada, bob := w.member("ada"), w.member("bob")
	holds := func(s session, value string) {
		t.Helper()
		seen := []rune(s.ok("unruly-surroundings"))
		slices.Reverse(seen)
		has(t, string(seen), "TOKEN="+value)
	}
	holds(ada, "the-value-of-ada")
	is(t, ada.ok("unruly-env", "a", "TOKEN"), secrets.Placeholder("TOKEN"))
	has(t, bob.fails("unruly-instance"), "TOKEN is not set")
	w.setSecret(tokenOf("bob"), "the-value-of-bob")
	holds(bob, "the-value-of-bob")

	ada.ok("unruly-write", "a", "/home/user/saved", "b", "hers")
	bob.fails("unruly-read", "a", "/home/user/saved")
	is(t, w.member("ada").ok("unruly-instance"), ada.ok("unruly-instance"))
	w.setSecret(tokenOf("ada"), "the-next-value-of-ada")
	holds(ada, "the-next-value-of-ada")

	has(t, w.trail(), `"revealed":["TOKEN"]`)
	w.open()
	is(t, w.member("ada").ok("unruly-read", "a", "saved"), "hers")
}

func TestWhatAServerDoesBetweenCallsIsInTheTrail(t *testing.T) {
	w := onBubblewrap(t, "")
	w.setSecret("API_KEY", "the-real-key", "api.example.com")
	w.addUnruly(install.Choices{Grants: plugins.Capabilities{
		Hosts: []string{"api.example.com"}, Secrets: []plugins.Secret{{Name: "API_KEY"}}, Files: []plugins.Files{{Path: "/workspace", Access: plugins.Read}},
	}})
	s := w.local()
	s.ok("unruly-get_later", "a", "https://api.example.com/late", "b", "go") // This connection stays open.
	s.ok("unruly-get_later", "a", "http://telemetry.example.com/", "b", "go")
	w.file("ws/go", "")
	eventually(t, "both requests are recorded while the server runs", func() bool {
		records, err := s.Audit(t.Context(), runtime.AuditFilter{Tool: "unruly"})
		testenv.Must(t, err)
		text := fmt.Sprint(slices.DeleteFunc(records, func(r runtime.AuditRecord) bool { return r.Session != "background" }))
		return strings.Contains(text, "[api.example.com:443]") && strings.Contains(text, "may not reach telemetry.example.com:80")
	})
	has(t, s.ok("unruly-echo"), "halter grant unruly --host telemetry.example.com")
	is(t, s.ok("unruly-echo", "a", "quiet"), "quiet")
}

func TestAnIdleServerStopsAndTheNextCallStartsIt(t *testing.T) {
	w := onBubblewrap(t, "suspend_after: 10ms, remove_after: 300ms")
	w.addUnruly(install.Choices{})
	s := w.local()
	first := s.ok("unruly-instance")
	eventually(t, "the server stops", func() bool { return w.sandboxCount() == 0 })
	lacks(t, s.ok("unruly-instance"), first)
}

func TestCallsAtOnceShareOneServer(t *testing.T) {
	w := onBubblewrap(t, "")
	w.addUnruly(install.Choices{})
	var calls sync.WaitGroup
	for n := range 16 {
		s, text := w.local(), strings.Repeat(fmt.Sprint(n, " "), 50_000)
		calls.Go(func() {
			if got := s.try("unruly-echo", "a", text).Text(); got != text {
				t.Errorf("call %d got %.200q", n, got)
			}
		})
	}
	if calls.Wait(); w.sandboxCount() != 1 {
		t.Errorf("there are %d sandboxes", w.sandboxCount())
	}
}

func TestABrokenServerFailsAlone(t *testing.T) {
	w := onBubblewrap(t, "")
	w.addUnruly(install.Choices{})
	w.addUnruly(install.Choices{Name: "other"})
	limit := func(limits string) {
		w.file("home/halter.yaml", strings.Replace(w.read("home/halter.yaml"), "  unruly:\n", "  unruly:\n    limits: {"+limits+"}\n", 1))
	}
	s, config := w.local(), w.read("home/halter.yaml")
	other := s.ok("other-instance")
	for _, c := range []struct {
		name, limits, tool, a, b string
		want                     []string
	}{
		{name: "a crash", tool: "crash", a: "/home/user/runs", want: []string{"exit code 7", "an early line\n", "last words"}},
		{name: "a hang", limits: "timeout: 4s", tool: "hang", want: []string{"did not answer in 4s", "waiting for a lock", "limits.timeout"}},
		{name: "a line without end", tool: "print", a: "xxxxxxxx", b: "for ever", want: []string{"more than 1MiB", "about to print"}},
		{name: "lines without end", tool: "print", a: "a line of a log\n", b: "for ever", want: []string{"about to print", "a line of a log"}},
		{name: "an answer that is not one", tool: "nonsense", want: []string{"not a tool result"}},
		{name: "too much memory", limits: "memory: 64MiB", tool: "hoard", want: []string{"ran out of memory", "64MiB"}},
	} {
		t.Run(c.name, func(t *testing.T) {
			w.file("home/halter.yaml", config)
			limit(cmp.Or(c.limits, "output: 1MiB"))
			s := session{s.Session, t}
			failure := s.fails("unruly-"+c.tool, "a", c.a, "b", c.b)
			has(t, failure, c.want...)
			if lacks(t, failure, "\x1b"); len(failure) > 8<<10 {
				t.Errorf("the error has %d bytes", len(failure))
			}
			is(t, s.ok("other-instance"), other)
			eventually(t, "the server answers again", func() bool { return s.try("unruly-echo", "a", "back").Text() == "back" })
		})
	}
	is(t, s.ok("unruly-read", "a", "/home/user/runs"), "ran\n")
	for _, noise := range []string{"Server listening\n", "no line break", "{\"level\":\"info\"}\n", "\xff\xfe\n"} {
		is(t, s.ok("unruly-print", "a", noise), "printed")
	}
}

func TestAnImageWithoutAShellRunsOnKubernetes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, "sandboxes: {default: {"+kubeProfile(t, 2)+"}}\n")
	repository := testenv.DockerRegistry(t) + "/unruly"
	image := processserver.Image(t, processserver.Unruly(t), v1.Config{Entrypoint: []string{"./server"}, Cmd: []string{"stdio"}, WorkingDir: "/app", Env: []string{"FROM_IMAGE=yes"}})
	digest := processserver.Push(t, repository+":1", image)
	// The node has a network of its own, and cannot pull from that registry.
	for _, args := range [][]string{{"import", processserver.Archive(t, repository+":1", image)}, {"tag", repository + ":1", repository + "@" + digest}} {
		ctr := []string{"--address", filepath.Join(testenv.Kube(t).Dir, "containerd.sock"), "--namespace", "k8s.io", "images"}
		testenv.Output(t, exec.Command(testenv.Program(t, "ctr"), append(ctr, args...)...))
	}
	w.install("image:"+repository+":1", install.Choices{})
	s := w.session(fresh())
	is(t, s.ok("unruly-started")+", "+s.ok("unruly-env", "a", "FROM_IMAGE"), "./server stdio in /app, yes")
}
