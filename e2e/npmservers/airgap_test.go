package npmservers_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/test/cyclonedx"
	"github.com/halter/halter/internal/test/npmserver"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
)

func TestAServerCrossesAnAirGapWithoutItsKey(t *testing.T) {
	t.Parallel()
	s, api := tavily, &api{}
	p, network := npmserver.Installed(t, s.npm), npmserver.NewNetwork(t, api, s.host)

	// A publisher signs the server and pushes it. This home shares no cache, so it repeats every step of the build.
	publisher, repository := newHome(t, "", p.Before), testenv.DockerRegistry(t)+"/tools/"+s.name
	publisher.run("keygen", "--out", "publisher")
	publisher.run("push", p.Source, repository+":1", "--key", "publisher.key", "--secret", s.secret)

	// A vetter, whose home has the key, builds the server from npm and also takes the publisher's package.
	vetter := newQuickHome(t, "", p.Before)
	s.add(vetter, p.Source)
	vetter.run("trust", "add", filepath.Join(publisher.folder, "publisher.pub"), "--for", repository)
	vetter.run("add", repository+":1", "--as", "published", "--yes", "--host", s.host, "--secret-in", s.secret+":header:Authorization")
	digest := vetter.digest(s.name)
	if published := vetter.digest("published"); published != digest {
		t.Errorf("two builds of one tree have the digests %s and %s", digest, published)
	}
	cyclonedx.Agrees(t, vetter.run("inspect", "published", "--sbom"), "npm", cyclonedx.NPMList(t, filepath.Dir(p.Modules)))
	vetter.run("keygen", "--out", "vetter")
	vetter.run("bundle", "create", "tools.bundle", "--key", "vetter.key", "--no-images")
	bundle := filepath.Join(vetter.folder, "tools.bundle")

	// A search for the key would find it, because it does find a string from the server's code.
	for name, content := range map[string]string{"the bundle": contents(t, bundle), "the package": contents(t, filepath.Join(vetter.dir, "store"))} {
		if strings.Contains(content, key) || !strings.Contains(content, "X-Client-Source") {
			t.Errorf("%s has the key, or does not show the server's code", name)
		}
	}

	// The home inside starts with no cache. Its commands reach only the API, and have no program on their PATH.
	inside := newHome(t, network.Config())
	offline := func(stdin string, args ...string) {
		t.Helper()
		cmd := network.Halter(inside.dir, args...)
		cmd.Stdin = strings.NewReader(stdin)
		testenv.Output(t, cmd)
	}
	offline("", "trust", "add", filepath.Join(vetter.folder, "vetter.pub"), "--for", "bundles")
	offline("", "bundle", "import", bundle, "--yes")
	if imported := inside.digest(s.name); imported != digest {
		t.Errorf("the imported digest is %s, want %s", imported, digest)
	}

	// The server reads its variable once, as it starts, and draws an id then. If one start of it sends two keys in turn,
	// the variable held neither. Printing the variable would not show that, because halter removes secrets from results.
	session := connect(t, network.Halter(inside.dir, "serve", "--workspace", t.TempDir()))
	var starts []string
	for _, value := range []string{"an-earlier-key-93b7e1", key} {
		offline(value, "secret", "set", s.secret, "--host", s.host)
		answer, requests := side{session, api, s.name + "-", "/workspace"}.call(s.probe)
		if len(requests) != 1 || !strings.Contains(answer, "Content: TEXT") {
			t.Fatalf("the server made %d requests, and answered %s", len(requests), answer)
		}
		if r := requests[0]; r.Header.Get("Authorization") != "Bearer "+value || gjson.Get(r.Body, "api_key").Str != value {
			t.Errorf("the API received %v, want the key %s", r, value)
		}
		starts = append(starts, requests[0].Header.Get("X-Session-Id"))
	}
	if starts[0] == "" || starts[0] != starts[1] {
		t.Errorf("the two calls did not come from one start of the server: %q", starts)
	}

	// The publisher's package was not granted the body's field, so halter finds the placeholder there and sends nothing.
	answer, requests := side{session, api, "published-", "/workspace"}.call(s.probe)
	if len(requests) != 0 || !strings.Contains(answer, "the secret "+s.secret+" in the body field api_key") {
		t.Errorf("without the grant, the server made %d requests, and answered %s", len(requests), answer)
	}
	if strings.Contains(contents(t, inside.dir), key) {
		t.Error("a file in the home has the key as plain text")
	}
}

// digest returns what the lock pins for a plugin.
func (h home) digest(plugin string) string {
	h.t.Helper()
	path := filepath.Join(h.dir, "halter.lock")
	data, err := os.ReadFile(path)
	testenv.Must(h.t, err)
	lock, err := plugins.ParseLock(path, data)
	testenv.Must(h.t, err)
	digest := lock.Plugins[plugin].Digest
	if digest == "" {
		h.t.Fatalf("the lock does not pin %s", plugin)
	}
	return digest
}
