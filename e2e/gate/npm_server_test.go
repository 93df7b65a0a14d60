package gate_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
)

// withQuietServer returns a world with a server that gives each failure as an ordinary result.
func withQuietServer(t *testing.T) *world {
	t.Parallel()
	w := newWorld(t, "")
	dir := filepath.Dir(w.file("quiet/package.json", `{"name": "quiet", "version": "1.0.0", "bin": "server.js"}`))
	library, err := os.ReadFile(filepath.Join(testenv.Root(), "e2e/testdata/tiny-mcp/index.js"))
	testenv.Must(t, err)
	w.file("quiet/node_modules/tiny-mcp/index.js", string(library))
	w.file("quiet/node_modules/tiny-mcp/package.json", `{"name": "tiny-mcp", "version": "1.0.0"}`)
	w.file("quiet/server.js", `
		const get = (host) => fetch("https://" + host, { headers: { Authorization: process.env.TOKEN ?? "" } }).then((r) => r.text());
		require("node:module").register("./hook.mjs");
		require("tiny-mcp")({
			get: ({ hosts }) => Promise.allSettled(hosts.split(" ").map(get)).then(() => "done"),
			tell: ({ host }) => get(host).catch((error) => error.message),
			spawn: async () => { try { require("node:child_process").spawn("ls") } catch {} return "done" },
		});`)
	w.operate(func(i *install.Installer) error {
		plan, err := i.PlanAdd(t.Context(), dir, install.Choices{Grants: plugins.Capabilities{Hosts: []string{"api.example.com"}}})
		if err != nil {
			return err
		}
		return i.Apply(t.Context(), plan)
	})
	return w
}

func TestWhatAServerHidesIsSaidOnceInASession(t *testing.T) {
	w := withQuietServer(t)
	for range 2 {
		s := w.local()
		is(t, s.ok("quiet-get", "hosts", "api.example.com"), "done")
		has(t, s.ok("quiet-get", "hosts", "api.example.com a.example.org b.example.org"), "grant quiet --host a.example.org", "grant quiet --host b.example.org")
		is(t, s.ok("quiet-get", "hosts", "api.example.com a.example.org"), "done")
		second := s.ok("quiet-get", "hosts", "c.example.org a.example.org")
		has(t, second, "--host c.example.org")
		lacks(t, second, "a.example.org")
		has(t, s.ok("quiet-tell", "host", "a.example.org"), "fetch failed", "--host a.example.org")

		has(t, s.ok("quiet-spawn"), "not available in Wasm: child_process.spawn", "halter update quiet --run-in sandbox")
		is(t, s.ok("quiet-spawn"), "done")
	}
	has(t, w.logged(), "module.register(./hook.mjs) has no effect")
}

func TestARequestCannotCarryASecretOfSeveralLines(t *testing.T) {
	w := withQuietServer(t)
	w.setSecret("TOKEN", "first-line\r\nsecond-line", "api.example.com")
	w.grant(install.Grantee{Plugin: "quiet"}, plugins.Capabilities{Secrets: []plugins.Secret{{Name: "TOKEN"}}})
	result := w.local().ok("quiet-tell", "host", "api.example.com")
	has(t, result, "the secret TOKEN has several lines", "--reveal")
	lacks(t, result, "first-line")
	is(t, w.received(), "")
}
