package promises_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/npmregistry"
	"github.com/halter/halter/internal/test/pypiindex"
	"github.com/halter/halter/internal/test/testenv"
)

// A sample of the kind "servers" has a home, a backup of it and a bundle, with these plugins:
//
//   - private is a remote server, with a login.
//   - noted is an npm server in a sandbox, with a previous version.
//   - snake is a Python server.
//   - keyed sends a secret in a header of its own. In the bundle it has an attestation.
//
// The database also holds the arguments of calls, a user's own secret, a schedule, and three deliveries to a webhook. The
// run of the first has finished, and its notification is still to be sent. The second's was cut off, and the third waits.

const (
	onBwrap       = "sandboxes: {default: {engine: bwrap}}\n"
	serversConfig = onBwrap + `model: {provider: openai, api: responses, name: sample, base_url: "http://` + siteHost + `/v1"}
prices: {sample: {input: 1000, output: 1000}}
audit: {record: arguments}
notify: [{url: "http://` + siteHost + `/chat", events: [run], secret: HOOK_KEY}]
triggers:
  ci: {secret: HOOK_KEY, task: Look at the build., user: ci}
  nightly: {schedule: "0 3 * * *", task: Tidy up., user: night}
`
)

func (s sample) storeServers(t *testing.T) {
	testenv.Bwrap(t)
	site, h := newSite(t, true), home{t, s.path("home")}
	testenv.Must(t, os.Mkdir(h.dir, 0o700))
	s.write(t, "home/halter.yaml", serversConfig)
	h.setSecret("hook-key", "HOOK_KEY")
	h.setSecret("api-key", "API_KEY", "--host", siteHost, "--user", "local")
	h.run("keygen", "--out", s.path("vetter"))

	h.run("add", "remote:http://"+siteHost+"/mcp", "--as", "private", "--host", siteHost, "--device", "--yes")
	tokens := site.Tokens()
	s.write(t, "refresh.txt", tokens[slices.IndexFunc(tokens, func(token string) bool { return strings.HasPrefix(token, "refresh-") })])
	h.addSandboxedServers()

	repository := sample(t.TempDir()).serveRegistry(h)
	h.run("push", copyOf(t, "keyed"), repository+":1", "--key", s.path("vetter.key"))
	h.run("trust", "add", s.path("vetter.pub"), "--for", repository)
	h.run("add", repository+":1", "--set", "base_url=http://"+siteHost, "--host", siteHost, "--yes")
	testenv.Output(t, exec.Command(testenv.Program(t, "oras"), "attach", "--plain-http", "--artifact-type", "application/vnd.example.scan", repository+":1", "--annotation", "findings=none"))
	h.run("bundle", "create", s.path("sample.bundle"), "--key", s.path("vetter.key"))
	h.run("call", "Write", "file_path=kept.txt", "content=recorded words")

	deliver, stop := h.serveHooks()
	first := deliver("first", "started")
	await(t, "the first run", func() bool { return strings.Contains(h.run("runs", "list"), "finished") })
	deliver("second", "started")
	deliver("third", "waiting")
	stop()
	s.write(t, "first.txt", first)
	s.write(t, "head.txt", h.run("audit", "verify"))
	h.run("backup", s.path("sample.backup"))
	testenv.Must(t, os.RemoveAll(s.path("home/cache")))
	testenv.Must(t, os.RemoveAll(s.path("home/halter.db.reserve")))
}

// copyOf copies a folder of testdata to where it is in no repository, so that its package names no commit.
func copyOf(t *testing.T, name string) string {
	folder := filepath.Join(t.TempDir(), name)
	testenv.Must(t, os.CopyFS(folder, os.DirFS("testdata/"+name)))
	return folder
}

func (h home) addSandboxedServers() {
	npm, python := npmregistry.WithTinyMCP(h.t), pypiindex.New(h.t)
	for name, value := range map[string]string{"npm_config_registry": npm.URL, "PIP_INDEX_URL": python.URL, "PIP_CONFIG_FILE": os.DevNull, "UV_NO_CONFIG": "1"} {
		h.t.Setenv(name, value)
	}
	npm.PublishFolder("testdata/noted")
	h.run("add", "npm:noted-mcp", "--run-in", "sandbox", "--yes")
	npm.Publish(strings.Replace(read(h.t, "testdata/noted/package.json"), "1.0.0", "2.0.0", 1), "server.js", read(h.t, "testdata/noted/server.js"))
	h.run("update", "noted", "--yes")

	python.PublishFetched("pip")
	name, wheel := pypiindex.Wheel(h.t, "testdata/snake-1.0.0")
	python.Publish(name, wheel, time.Unix(0, 0))
	h.run("add", "pypi:snake", "--bin", "python", "--yes", "--", "-m", "snake")
}

func (s sample) checkServers(t *testing.T) {
	testenv.Bwrap(t)
	t.Run("home", func(t *testing.T) { s.checkServersHome(s.home(t)) })
	t.Run("backup", func(t *testing.T) {
		h := newHome(t)
		h.run("restore", s.path("sample.backup"))
		s.checkServersHome(h)
	})
	t.Run("bundle", func(t *testing.T) {
		h := newHome(t)
		newSite(t, false)
		testenv.Must(t, os.WriteFile(filepath.Join(h.dir, "halter.yaml"), []byte(onBwrap), 0o600))
		h.run("trust", "add", s.path("vetter.pub"), "--for", "bundles")
		h.prints("application/vnd.example.scan", "bundle", "inspect", s.path("sample.bundle"))
		h.prints("pkg:npm/tiny-mcp@1.0.0", "bundle", "inspect", s.path("sample.bundle"), "--sbom", "noted")
		inside, _, _ := strings.Cut(sample(t.TempDir()).serveRegistry(h), "/")
		h.run("bundle", "push", s.path("sample.bundle"), inside)
		h.setSecret("api-key", "API_KEY", "--host", siteHost)
		h.run("bundle", "import", s.path("sample.bundle"), "--yes")
		h.run("login", "private", "--device")
		h.callServers()
	})
}

func (h home) callServers() {
	h.prints("read with Bearer", "call", "private-whoami")
	h.prints(`"format": 4`, "inspect", "keyed", "--json")
	h.prints("the key is right: true", "call", "keyed-ask")
	h.prints("pkg:pypi/snake@1.0.0", "inspect", "snake", "--sbom")
	h.callNoted("2.0.0")
	// Installed files suit only the Python that they were installed for.
	platform := gjson.Get(h.run("inspect", "snake", "--json"), "@dig:platform|0").Str
	here := h.run("call", "Bash", `command=python3 -c 'import sys, _imp; print(_imp.extension_suffixes()[0].split(".")[1])'`)
	if strings.Contains(platform, here) {
		h.prints("hiss from Python", "call", "snake-hiss")
	} else {
		refuses(h.t, h.command("call", "snake-hiss"), "this server was installed for "+platform)
	}
}

// callNoted has a subtest of its own, so that a machine without Node skips nothing else.
func (h home) callNoted(version string) {
	h.t.Run("noted "+version, func(t *testing.T) {
		testenv.Program(t, "/usr/bin/node")
		home{t, h.dir}.prints("noted "+version, "call", "noted-version")
	})
}

func (s sample) checkServersHome(h home) {
	site := newSite(h.t, false)
	site.Accept(read(h.t, s.path("refresh.txt")), "read")
	// The sample is made to look recent, since a notification expires after a day. Its schedule has missed two nights.
	h.execute("UPDATE notifications SET created = ?1, due = ?1", time.Now().UnixMilli())
	h.execute("UPDATE schedules SET handled = ?", time.Now().Add(-48*time.Hour).UnixMilli())

	h.run("audit", "verify", "--head", read(h.t, s.path("head.txt")))
	h.prints("recorded words", "audit", "--tool", "Write")
	if sums := h.run("cost", "--by", "trigger", "--since", "2000-01-01", "--json"); gjson.Get(sums, "@dig:cost|0").Int() != 1 {
		h.t.Errorf("the first run has cost just over 1, and the sums are %s", sums)
	}
	h.callServers()

	deliver, stop := h.serveHooks()
	deliver("first", "repeated")
	await(h.t, "the stored notification, and the ends of the other runs", func() bool {
		return site.finished(read(h.t, s.path("first.txt"))) > 0 && site.finished("ci") >= 3 && site.finished("nightly") > 0
	})
	stop()

	// A rollback writes the lock again, which must lose nothing of the other plugins.
	h.run("rollback", "noted", "--yes")
	h.callNoted("1.0.0")
	before, after := read(h.t, s.path("home/halter.lock")), read(h.t, filepath.Join(h.dir, "halter.lock"))
	for _, key := range []string{"plugins.private", "plugins.snake", "plugins.keyed", "plugins.noted.npm.node_modules/tiny-mcp"} {
		if was := gjson.Get(before, key).Value(); was == nil || !reflect.DeepEqual(was, gjson.Get(after, key).Value()) {
			h.t.Errorf("%s has changed from\n%s\nto\n%s", key, before, after)
		}
	}
}
