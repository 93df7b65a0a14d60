package catalog

import (
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/build/builtin"
	"github.com/halter/halter/plugins"
)

func TestEveryEntryMakesAValidPackage(t *testing.T) {
	names, kinds := builtin.StandardNames(), map[string]int{}
	for _, s := range Servers() {
		kind, _, _ := strings.Cut(s.Source, ":")
		kinds[kind]++
		if slices.Contains(names, s.Name) || s.About == "" {
			t.Errorf("%s needs a name of its own and a description", s.Name)
		}
		names = append(names, s.Name)
		for _, source := range append([]string{s.Source}, s.Also...) {
			if found := Find(source); found == nil || found.Name != s.Name {
				t.Errorf("%s is not found by its source %s", s.Name, source)
			}
		}
		var all []plugins.Secret
		for _, secret := range s.Secrets {
			all = append(all, plugins.Secret{Name: secret.Name})
		}
		addresses := map[string]string{}
		for setting := range s.Addresses {
			if addresses[setting] = "https://example.com"; !slices.Contains(s.Hosts, "{"+setting+"}") {
				t.Errorf("%s does not ask for the host of %s", s.Name, setting)
			}
		}
		for _, request := range []plugins.Capabilities{s.Request(nil, nil), s.Request(addresses, all)} {
			p := plugins.Package{Manifest: plugins.Manifest{Name: s.Name}}
			p.Manifest.AskFor(request)
			if _, err := p.Marshal(); err != nil {
				t.Errorf("%s: %v", s.Name, err)
			}
		}
	}
	if len(Servers()) < 30 || len(kinds) != 4 {
		t.Errorf("the catalog has %v", kinds)
	}
}

func TestFindIgnoresVersionsAndSpellingButNotLookAlikes(t *testing.T) {
	for source, want := range map[string]string{
		"npm:tavily-mcp@latest":                                  "tavily",
		"npm:@upstash/context7-mcp@^4":                           "context7",
		"pypi:MCP_Server.Fetch@2026.1.1":                         "web-fetch",
		"pypi:awslabs-aws-documentation-mcp-server":              "aws-docs",
		"image:grafana/mcp-grafana:1.0":                          "grafana",
		"image:mcp/grafana":                                      "grafana",
		"remote:https://mcp.stripe.com/":                         "stripe",
		"npm:@evil/tavily-mcp":                                   "",
		"npm:tavily-mcp-2":                                       "",
		"pypi:tavily-mcp":                                        "",
		"image:evil.example/ghcr.io/github/github-mcp-server:v1": "",
		"image:localhost:5000/mcp/grafana":                       "",
		"ghcr.io/github/github-mcp-server:1":                     "",
	} {
		var got string
		if s := Find(source); s != nil {
			got = s.Name
		}
		if got != want {
			t.Errorf("%s is taken for %q, want %q", source, got, want)
		}
	}
}

func TestARequestFollowsThePersonsVariables(t *testing.T) {
	for _, c := range []struct {
		source, setting, secret, want string
	}{
		{"npm:@upstash/context7-mcp", "", "", "host context7.com"},
		{"npm:@upstash/context7-mcp", "", "CONTEXT7_API_KEY", "host context7.com; secret CONTEXT7_API_KEY for context7.com"},
		{"npm:@hubspot/mcp-server", "", "HUBSPOT_ACCESS_TOKEN", "host api.hubspot.com; secret HUBSPOT_ACCESS_TOKEN for api.hubspot.com"},
		{"npm:firecrawl-mcp", "", "", "host api.firecrawl.dev; secret FIRECRAWL_API_KEY for api.firecrawl.dev"},
		{"npm:firecrawl-mcp", "FIRECRAWL_API_URL", "", "host {FIRECRAWL_API_URL}; secret FIRECRAWL_API_KEY for {FIRECRAWL_API_URL}"},
		{"npm:firecrawl-mcp", "FIRECRAWL_API_KEY", "", "host api.firecrawl.dev"},
	} {
		var named []plugins.Secret
		if c.secret != "" {
			named = []plugins.Secret{{Name: c.secret}}
		}
		if got := strings.Join(Find(c.source).Request(map[string]string{c.setting: "x"}, named).Lines(), "; "); got != c.want {
			t.Errorf("%v: got %s", c, got)
		}
	}
}
