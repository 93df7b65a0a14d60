package install

import (
	"context"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

func TestOnlyAPublicServersPackageAsksForItsAddress(t *testing.T) {
	for address, want := range map[string]struct{ name, asked string }{
		"https://mcp.linear.app/mcp":          {"linear", "mcp.linear.app"},
		"https://MCP.Acme.co.uk:8443/sse":     {"acme", "mcp.acme.co.uk:8443"},
		"https://notes-mcp.workers.dev/{KEY}": {"notes", "notes-mcp.workers.dev"},
		"https://8.8.8.8/mcp":                 {"remote", "8.8.8.8"},
		"http://localhost:3000/mcp":           {"remote", ""},
		"https://10.0.0.1/mcp":                {"remote", ""},
		"https://[::ffff:10.0.0.1]/mcp":       {"remote", ""},
	} {
		parsed, err := parseAddress(address)
		testenv.Must(t, err)
		r := &recipe{}
		r.Headers = map[string]string{"X-Key": "{KEY}"}
		c := &Candidate{Package: remotePackage(address, parsed, r)}
		testenv.Must(t, c.seal(nil))
		manifest := c.Package.Manifest
		settings, err := manifest.Configure(nil)
		testenv.Must(t, err)
		asked := manifest.Request(settings)
		if _, err := needed(c.Package, nil, []string{"*"}); (err == nil) != (want.asked != "") {
			t.Errorf("%s under a grant of * gave %v", address, err)
		}
		switch {
		case manifest.Name != want.name || c.Package.Format != 5:
			t.Errorf("%s is named %s, in format %d", address, manifest.Name, c.Package.Format)
		case want.asked == "" && !asked.IsZero():
			t.Errorf("%s asks for %v", address, asked.Lines())
		case want.asked != "" && (len(asked.Hosts) != 1 || asked.Hosts[0] != want.asked || len(asked.Secrets) != 1 || asked.Secrets[0].In[0] != "header:X-Key"):
			t.Errorf("%s asks for %v", address, asked.Lines())
		}
	}
}

func TestASecretIsNotPlannedOverPlainHTTP(t *testing.T) {
	const address = "http://mcp.example.com/?key={KEY}"
	parsed, _ := url.Parse(address)
	if _, err := needed(remotePackage(address, parsed, &recipe{}), nil, nil); err == nil {
		t.Error("it was accepted")
	}
}

func TestAKeyThatIsTypedListsTheServerAndIsStoredOnlyWithThePlugin(t *testing.T) {
	const key = "typed-key-41c09be2"
	s := server.NewMCPServer("Acme Notes", "1")
	s.AddTool(mcp.NewTool("hi", mcp.WithDescription("Your key is "+key)), nil)
	handler := server.NewStreamableHTTPServer(s)
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("X-Key") != key {
			w.WriteHeader(http.StatusForbidden)
			return
		}
		handler.ServeHTTP(w, r)
	}))
	defer site.Close()
	i, err := Open(runtime.Options{Home: t.TempDir()})
	testenv.Must(t, err)
	defer i.Close()
	i.Ask = func(_ context.Context, v Variable) (Answer, error) { return Answer{Value: key, Hosts: v.Hosts}, nil }
	host := []string{site.Listener.Addr().String()}
	plan, err := i.PlanAdd(t.Context(), "remote:"+site.URL, Choices{Headers: map[string]string{"X-Key": "{KEY}"}, Grants: plugins.Capabilities{Hosts: host}})
	testenv.Must(t, err)
	if metadata := string(plan.metadata); strings.Contains(metadata, key) || !strings.Contains(metadata, "Your key is") || plan.Name != "Acme-Notes" {
		t.Errorf("the package of %s is %s", plan.Name, metadata)
	}
	if bound, _ := i.SecretHosts(t.Context(), "KEY"); bound != nil {
		t.Error("the key was stored before the plan was accepted")
	}
	testenv.Must(t, i.Apply(t.Context(), plan))
	if bound, err := i.SecretHosts(t.Context(), "KEY"); !slices.Equal(bound, host) {
		t.Errorf("the key is bound to %q: %v", bound, err)
	}
}

func FuzzPlacesOfVariables(f *testing.F) {
	f.Add("https://a.example.com/{A}/b?c={B}&d=%zz{C}", "Bearer {A} {{D}} {9}")
	f.Fuzz(func(t *testing.T, address, header string) {
		where := placesOfVariables(address, map[string]string{"X-Key": header})
		for _, name := range plugins.VariablesIn(header) {
			if len(where[name]) == 0 || where[name][0] != "header:X-Key" {
				t.Errorf("%s has the places %q", name, where[name])
			}
		}
	})
}
