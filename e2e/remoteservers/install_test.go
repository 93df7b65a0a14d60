package remoteservers_test

import (
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/testenv"
)

const key = "real-key-7d41c09be2f6a358"

func TestAKeyReachesTheServerAndNothingElse(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		suffix string
		flags  []string
		passes func(*http.Request) bool
	}{
		"header":     {"", []string{"--header", "x-api-key: ${KEY}"}, func(r *http.Request) bool { return r.Header.Get("X-Api-Key") == key }},
		"default":    {"", []string{"--secret", "KEY"}, func(r *http.Request) bool { return r.Header.Get("Authorization") == "Bearer "+key }},
		"place":      {"", []string{"--secret-in", "KEY:header:X-Token"}, func(r *http.Request) bool { return r.Header.Get("X-Token") == key }},
		"other name": {"", []string{"--header", "X-Token: {MINE}", "--secret", "MINE=KEY"}, func(r *http.Request) bool { return r.Header.Get("X-Token") == key }},
		"query":      {"?apiKey={KEY}", nil, func(r *http.Request) bool { return r.URL.Query().Get("apiKey") == key }},
		"path":       {"/{KEY}/v1", nil, func(r *http.Request) bool { return r.URL.Path == "/mcp/"+key+"/v1" }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			far, h := newSite(t, versions[0]), newHome(t)
			far.admit(c.passes)
			h.setSecret("KEY", hostOf(far.url), key)
			printed := h.add(far.url+c.suffix, c.flags...) + h.run("call", "s-echo", "text=a") + h.run("update", "s") + h.run("inspect", "s", "--json")
			has(t, printed, "said a", "up to date")
			trail := h.run("audit", "--json")
			has(t, trail, `"s/echo"`, hostOf(far.url), `"secrets"`)
			lacks(t, printed+trail, key)
			testenv.Must(t, filepath.WalkDir(h.dir, func(name string, _ fs.DirEntry, err error) error {
				if content, _ := os.ReadFile(name); strings.Contains(string(content), key) {
					t.Errorf("%s has the key", name)
				}
				return err
			}))
		})
	}
}

func TestAnInstallRefusesWhatIsUnsafeOrUnclear(t *testing.T) {
	t.Parallel()
	far, h := newSite(t, versions[1]), newHome(t)
	source, host := "remote:"+far.url, hostOf(far.url)
	h.setSecret("ELSEWHERE", "api.example.com", "another-"+key)
	for want, args := range map[string][]string{
		"only a person can grant such an address": {source},
		"must be an http or https URL":            {"remote:mcp.example.com/" + key},
		"may not hold a user or a password":       {"remote:http://me:" + key + "@" + host + "/mcp", "--host", host},
		"seems to hold a key":                     {source, "--host", host, "--header", "Authorization: Bearer " + key},
		"--header takes":                          {source, "--host", host, "--header", key},
		"must be one line":                        {source, "--host", host, "--header", "X-Team: a\r\nHost: b"},
		"halter sets the header":                  {source, "--host", host, "--header", "host: b"},
		"KEY, which is not set":                   {source, "--host", host, "--secret", "KEY"},
		"ELSEWHERE is not bound to":               {source, "--host", host, "--secret", "ELSEWHERE"},
		"cannot be revealed to a remote server":   {source, "--host", host, "--reveal", "ELSEWHERE"},
		"takes no --run-in":                       {source, "--host", host, "--", "--stdio"},
	} {
		out := h.fail(append([]string{"add", "--yes"}, args...)...)
		has(t, out, want)
		lacks(t, out, key)
	}
	if n := far.requests.Load(); n > 0 {
		t.Errorf("the server got %d requests", n)
	}

	far.instead.Store(new(func(w http.ResponseWriter, r *http.Request, _ gjson.Result) bool {
		http.NotFound(w, r)
		return true
	}))
	has(t, h.fail("add", source, "--host", host), "neither streamable HTTP nor SSE", "it often ends in /mcp")
	has(t, h.fail("add", far.url), "put remote: before it")
	other := newSite(t, versions[1])
	far.instead.Store(new(func(w http.ResponseWriter, r *http.Request, _ gjson.Result) bool {
		http.Redirect(w, r, other.url, http.StatusTemporaryRedirect)
		return true
	}))
	if has(t, h.fail("add", source, "--host", host), "--host "+host+" --host "+hostOf(other.url)); other.requests.Load() > 0 {
		t.Error("a redirect reached a host that was not granted")
	}
	has(t, h.run("add", source, "--host", host, "--host", hostOf(other.url)), "added site, with 2 tools")
}

func TestAWrongKeyIsReportedWithTheServersReasonAndTheStoredSecret(t *testing.T) {
	t.Parallel()
	far, h := newSite(t, versions[1]), newHome(t)
	h.setSecret("STORED", hostOf(far.url), key)
	add := []string{"add", "remote:" + far.url, "--host", hostOf(far.url), "--secret", "KEY=STORED"}
	for _, checked := range []func(r *http.Request, method string) bool{
		func(*http.Request, string) bool { return true },
		func(r *http.Request, _ string) bool { return r.Method == http.MethodGet },
		func(_ *http.Request, method string) bool { return method == "server/discover" },
	} {
		far.instead.Store(new(func(w http.ResponseWriter, r *http.Request, message gjson.Result) bool {
			if checked(r, message.Get("method").Str) {
				http.Error(w, `{"error": "unknown key `+key+`"}`, http.StatusUnauthorized)
			} else {
				w.WriteHeader(http.StatusMethodNotAllowed)
			}
			return true
		}))
		out := h.fail(add...)
		has(t, out, "401 Unauthorized: unknown key", "halter secret set STORED")
		lacks(t, out, "neither", key)
	}
	far.instead.Store(nil)
	h.add(far.url, add[4:]...)
	has(t, h.fail("grant", "s", "--reveal", "KEY"), "cannot be revealed to a remote server")
	far.onCall(func(w http.ResponseWriter, _ *http.Request, _ string) { w.WriteHeader(http.StatusUnauthorized) })
	has(t, h.fail("call", "s-echo"), "halter secret set STORED")
}

func TestARemoteServerIsAnOrdinaryPackage(t *testing.T) {
	t.Parallel()
	far, publisher, repository := newSite(t, versions[1]), newHome(t), testenv.DockerRegistry(t)+"/tools/site"
	far.admit(func(r *http.Request) bool { return r.Header.Get("X-Api-Key") == key })
	host := hostOf(far.url)
	flags := []string{"--host", host, "--header", "X-Api-Key: {KEY}"}
	publisher.setSecret("KEY", host, key)
	publisher.run("keygen", "--out", "publisher")
	digest := testenv.Output(t, publisher.command(append([]string{"build", "remote:" + far.url}, flags...)...))
	has(t, publisher.run(append([]string{"inspect", "remote:" + far.url}, flags...)...), digest, "X-Api-Key: {KEY}", "Repeats a text.")
	has(t, publisher.run(append([]string{"push", "remote:" + far.url, repository + ":1", "--key", "publisher.key"}, flags...)...), digest)

	// The lock alone restores the package, for as long as the server lists the same.
	publisher.add(far.url, flags[2:]...)
	testenv.Must(t, os.RemoveAll(filepath.Join(publisher.dir, "store")))
	publisher.run("sync")
	has(t, publisher.run("list", "--json"), digest)
	has(t, publisher.run("call", "s-echo"), "said")
	doctor, _ := publisher.command("doctor").CombinedOutput() // It fails on a machine without a sandbox engine.
	lacks(t, string(doctor), "module")

	// Adding the published package sends the server nothing, and --yes does not grant its address.
	vetter, before := newHome(t), far.requests.Load()
	vetter.run("trust", "add", filepath.Join(publisher.folder, "publisher.pub"), "--for", repository)
	has(t, vetter.fail("add", repository+":1", "--yes"), "--host "+host)
	has(t, vetter.run("add", repository+":1", "--yes", "--host", host), "the secret KEY is not set yet")
	vetter.run("keygen", "--out", "vetter")
	vetter.run("bundle", "create", "tools.bundle", "--key", "vetter.key", "--no-images")

	inside := newHome(t)
	inside.run("trust", "add", filepath.Join(vetter.folder, "vetter.pub"), "--for", "bundles")
	inside.run("bundle", "import", filepath.Join(vetter.folder, "tools.bundle"), "--yes")
	has(t, inside.fail("call", "site-echo"), "the secret KEY is not set")
	if far.requests.Load() != before {
		t.Error("the server was reached before it had a key")
	}
	inside.setSecret("KEY", host, key)
	has(t, inside.run("call", "site-echo", "text=a"), "said a")
}
