package search

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/testenv"
	"github.com/halter/halter/registry"
)

func find(t *testing.T, c config.Config, words string) (found []Result, problems string) {
	t.Helper()
	home, err := config.Locate(t.TempDir(), "")
	testenv.Must(t, err)
	testenv.Must(t, c.Check())
	found, failures, err := Find(t.Context(), home, &c, words)
	testenv.Must(t, err)
	for _, failure := range failures {
		problems += hint.Text(failure)
	}
	return found, problems
}

func commands(found []Result) (all []string) {
	for _, r := range found {
		all = append(all, r.Command)
	}
	return all
}

func TestTheBestLocalResultComesFirst(t *testing.T) {
	installed := config.Config{Plugins: map[string]config.Plugin{"slack": {Source: "std/time"}, "mine": {Source: "npm:tavily-mcp@1"}}}
	for words, want := range map[string]string{
		"github issues":          "halter add image:ghcr.io/github/github-mcp-server --as github",
		"an MCP server for Jira": "halter add pypi:mcp-atlassian --as atlassian --set 'JIRA_URL=<JIRA_URL>' --set 'JIRA_USERNAME=<JIRA_USERNAME>'",
		"postgres":               "halter add npm:@modelcontextprotocol/server-postgres --as postgres-query --run-in sandbox",
		"chromium":               "halter add image:mcr.microsoft.com/playwright/mcp --as playwright",
		"jq":                     "halter add std/jq",
		"slack":                  "halter add npm:@modelcontextprotocol/server-slack --as slack-2 --set 'SLACK_TEAM_ID=<SLACK_TEAM_ID>'",
		"tavily":                 "halter add npm:tavily-mcp --as mine",
	} {
		if found, _ := find(t, installed, words); len(found) == 0 || found[0].Command != want || found[0].Installed != (words == "tavily") {
			t.Errorf("%s: got %q", words, commands(found))
		}
	}
	if found, _ := find(t, installed, "zebra"); len(found) > 0 {
		t.Errorf("got %q", commands(found))
	}
}

const hostile = `it's $(touch x) "a"; * \ halter add b`

func npmServer(name, more string) string {
	return fmt.Sprintf(`{"server": {"name": "io.example/%s", "description": "Notes\u001b[2J\nhere", "packages": [{"registryType": "npm", "identifier": "%[1]s", "version": "1.0.0"%s}]}`, name, more)
}

// serveAPI answers as the MCP Registry does, in two pages.
func serveAPI(t *testing.T, requests *atomic.Int32) string {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		switch query := r.URL.Query(); {
		case r.Header.Get("Authorization") != "Bearer the-token":
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path != "/sub/v0.1/servers" || query.Get("version") != "latest" || len(query.Get("search")) < 3:
			w.WriteHeader(http.StatusUnprocessableEntity)
		case query.Get("cursor") == "":
			fmt.Fprintf(w, `{"servers": [%s}, %s}, %s, "_meta": {"io.modelcontextprotocol.registry/official": {"status": "deleted"}}}, {"server": 1}], "metadata": {"nextCursor": "a&b"}}`,
				npmServer("zebra", `, "packageArguments": [{"type": "positional", "value": `+plainjson.Of(hostile)+`}],
					"environmentVariables": [{"name": "API_KEY", "isSecret": true, "isRequired": true}, {"name": "TEAM", "isRequired": true}]`),
				npmServer("zebra-escape", `, "packageArguments": [{"type": "positional", "value": "a\nrm -rf ~"}]`), npmServer("zebra-gone", ""))
		case query.Get("cursor") == "a&b":
			fmt.Fprintf(w, `{"servers": [%s}, {"server": {"name": "com.zebra/mcp", "remotes": [{"url": "https://10.0.0.1/mcp"}]}}]}`, npmServer("--zebra", ""))
		}
	}))
	t.Cleanup(server.Close)
	return server.URL + "/sub/"
}

func TestASubRegistryIsSearchedWithItsTokenAndItsTextStaysText(t *testing.T) {
	var requests atomic.Int32
	t.Setenv("CATALOG_TOKEN", "the-token")
	address := serveAPI(t, &requests)
	c := config.Config{
		Catalogs: map[string]config.Catalog{"sub": {URL: address, Secret: "T"}},
		Secrets:  map[string]config.Secret{"T": {Env: "CATALOG_TOKEN", Hosts: []string{strings.Split(address, "/")[2]}}},
	}
	found, problems := find(t, c, "zebra")
	if len(found) != 2 || problems != "" || found[1].Command != "halter add remote:https://10.0.0.1/mcp --as zebra" || !slices.Equal(found[0].Needs, []string{"<TEAM>"}) {
		t.Fatalf("got %+v and %s", found, problems)
	}
	shell := exec.Command("sh", "-c", `halter() { printf '%s\n' "$@"; }; `+found[0].Command)
	shell.Dir = t.TempDir()
	want := []string{"add", "npm:zebra@1.0.0", "--as", "zebra", "--set", "TEAM=<TEAM>", "--secret", "API_KEY=ZEBRA_API_KEY", "--", hostile}
	if got := strings.Split(testenv.Output(t, shell), "\n"); !slices.Equal(got, want) {
		t.Errorf("a shell reads the command as %q", got)
	}

	requests.Store(0)
	c.Offline = true
	if found, problems := find(t, c, "jq"); len(found) == 0 || !strings.Contains(problems, "offline") {
		t.Errorf("offline: got %v and %s", found, problems)
	}
	c.Offline, c.Secrets["T"] = false, config.Secret{Env: "CATALOG_TOKEN", Hosts: []string{"example.com"}}
	if _, problems := find(t, c, "zebra"); !strings.Contains(problems, "the secret T is not set for 127.0.0.1") || requests.Load() != 0 {
		t.Errorf("offline, and with a secret for another host: %d requests, and %s", requests.Load(), problems)
	}
}

func TestAFailingCatalogLeavesTheLocalResults(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"answered 401":          func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusUnauthorized) },
		"answered 302":          func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, "/elsewhere", http.StatusFound) },
		"not a list of servers": func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<html>") },
		"limit of 8 MiB":        func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, strings.Repeat(" ", maxPage+1)) },
		"more than 3 pages": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `{"servers": [], "metadata": {"nextCursor": "x"}}`)
		},
		"EOF": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
	} {
		server := httptest.NewServer(handler)
		found, problems := find(t, config.Config{Catalogs: map[string]config.Catalog{"bad": {URL: server.URL}}}, "slack")
		if server.Close(); len(found) != 1 || !strings.Contains(problems, "the catalog bad") || !strings.Contains(problems, want) {
			t.Errorf("got %q and %q, want %s", commands(found), problems, want)
		}
	}
}

func TestATeamsRegistryGivesTheNewestVersionOfEachPlugin(t *testing.T) {
	handler, err := registry.Handler(t.TempDir())
	testenv.Must(t, err)
	embedded := httptest.NewServer(handler)
	defer embedded.Close()
	for _, host := range []string{embedded.Listener.Addr().String(), testenv.DockerRegistry(t)} {
		for _, ref := range []string{"tools/a:1.9.0", "tools/a:1.10.0", "tools/a:2.0.0-rc1", "tools/a:latest", "tools/b:latest", "tools/b:main", "tools-old/c:1"} {
			a, err := registry.Pack([]byte("\x00asm\x01\x00\x00\x00"), nil, map[string]string{"org.opencontainers.image.description": "Count zebras. " + ref})
			testenv.Must(t, err)
			_, err = new(registry.Client).Push(t.Context(), host+"/"+ref, a)
			testenv.Must(t, err)
		}
		want := []string{"halter add " + host + "/tools/a:1.10.0 --as a", "halter add " + host + "/tools/b:latest --as b"}
		found, problems := find(t, config.Config{Catalogs: map[string]config.Catalog{"team": {Registry: host + "/tools"}}}, "zebra")
		if !slices.Equal(commands(found), want) || problems != "" {
			t.Errorf("got %q and %s", commands(found), problems)
		}
		found, problems = find(t, config.Config{Catalogs: map[string]config.Catalog{"team": {Registry: host, Repositories: []string{"tools/b", "gone"}}}}, "zebra")
		if !slices.Equal(commands(found), want[1:]) {
			t.Errorf("with named repositories: got %q and %s", commands(found), problems)
		}
	}
}
