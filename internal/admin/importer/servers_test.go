package importer

import (
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/halter/halter/internal/format/jsonc"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/test/testenv"
)

// inEveryKey is a part of every credential in these tests.
const inEveryKey = "s3cr3t"

var environment = map[string]string{"MY_TOKEN": "env-s3cr3t", "REGION": "eu", "DSN": "postgres://app:s3cr3t@db.example.com/app"}

// describe returns all that would be written or printed for a server, and then its secrets' values.
func describe(s Server) (shown, values string) {
	if s.Problem != nil {
		return hint.Text(s.Problem), ""
	}
	parts := []string{s.Source}
	add := func(label, text string) {
		if text != "" {
			parts = append(parts, label+text)
		}
	}
	add("in ", s.RunIn)
	add("bin ", s.Bin)
	add("args ", strings.Join(s.Args, " "))
	for _, table := range []map[string]string{s.Settings, s.Headers} {
		for _, name := range slices.Sorted(maps.Keys(table)) {
			add(name+"=", table[name])
		}
	}
	add("hide ", strings.Join(s.Hide, ","))
	add("only ", strings.Join(s.Only, ","))
	add("login ", strings.Join(s.Login.Flags, " "))
	for _, folder := range s.Ungranted {
		add("lacks ", folder.Path)
	}
	shown = strings.Join(append(parts, s.Grants.Lines()...), "; ")
	for _, secret := range s.Secrets {
		shown = strings.ReplaceAll(shown, secrets.Placeholder(secret.Name), "["+secret.Name+"]")
		if values += " " + secret.Name + "=" + secret.Value(); secret.NeedsReveal {
			values += "!"
		}
	}
	return shown, strings.TrimSpace(values)
}

// An entryCase is a file with one server. DIR stands for the folder that holds the file.
type entryCase struct{ file, want, values, note string }

func plain(entry string) string { return `{"mcpServers": {"s": ` + entry + `}}` }

var entryCases = map[string]entryCase{
	"the catalog's hosts and places": {
		plain(`{"command": "npx", "args": ["-y", "@brave/brave-search-mcp-server"], "env": {"BRAVE_API_KEY": "s3cr3t", "PATH": "/bin"}}`),
		"npm:@brave/brave-search-mcp-server; host api.search.brave.com; secret BRAVE_API_KEY for api.search.brave.com in the header X-Subscription-Token",
		"BRAVE_API_KEY=s3cr3t", "PATH is left out",
	},
	"a key of another service gets no host from the catalog": {
		plain(`{"command": "npx", "args": ["@hubspot/mcp-server"], "env": {"PRIVATE_APP_ACCESS_TOKEN": "<your token>", "OPENAI_API_KEY": "s3cr3t"}}`),
		"npm:@hubspot/mcp-server; host api.hubspot.com; secret OPENAI_API_KEY; secret PRIVATE_APP_ACCESS_TOKEN for api.hubspot.com",
		"OPENAI_API_KEY=s3cr3t PRIVATE_APP_ACCESS_TOKEN=", "",
	},
	"a key in an argument": {
		plain(`{"command": "cmd", "args": ["/c", "npx", "figma-developer-mcp", "--figma-api-key=s3cr3t"]}`),
		"npm:figma-developer-mcp; args --figma-api-key=[FIGMA_API_KEY] --stdio; host api.figma.com; secret FIGMA_API_KEY for api.figma.com in the header X-Figma-Token",
		"FIGMA_API_KEY=s3cr3t", "also gets the argument --stdio",
	},
	"a private address, and a key after its flag": {
		plain(`{"command": "uvx", "args": ["x", "--token", "s3cr3t", "--url", "http://10.0.0.5:8080/api"], "env": {"PORT": 80, "TEAM": "your-team"}}`),
		"pypi:x; args --token [TOKEN] --url http://10.0.0.5:8080/api; PORT=80; host 10.0.0.5:8080; secret TOKEN for 10.0.0.5:8080",
		"TOKEN=s3cr3t", "TEAM is left out",
	},
	"headers as JSON in a variable": {
		plain(`{"command": "npx", "args": ["@notionhq/notion-mcp-server"], "env": {"OPENAPI_MCP_HEADERS": "{\"Authorization\": \"Bearer s3cr3t\", \"V\": \"1\"}"}}`),
		`npm:@notionhq/notion-mcp-server; OPENAPI_MCP_HEADERS={"Authorization":"Bearer [TOKEN]","V":"1"}; host api.notion.com; secret TOKEN for api.notion.com in the header Authorization`,
		"TOKEN=s3cr3t", "",
	},
	"a webhook in a variable": {
		plain(`{"command": "npx", "args": ["x"], "env": {"HOOK": "https://u:s3cr3t@h.example.com/a?api_key=s3cr3t%2B2&b=1"}}`),
		"npm:x; HOOK=https://u:[PASSWORD]@h.example.com/a?api_key=[API_KEY]&b=1; host h.example.com; secret PASSWORD for h.example.com; secret API_KEY for h.example.com in the query key api_key",
		"PASSWORD=s3cr3t API_KEY=s3cr3t+2", "",
	},
	"a database's URL in a variable": {
		plain(`{"command": "npx", "args": ["x"], "env": {"DATABASE_URI": "${DSN}"}}`),
		"npm:x; in sandbox; host db.example.com:5432; secret DATABASE_URI", "DATABASE_URI=postgres://app:s3cr3t@db.example.com/app!", "",
	},
	"a database's URL as an argument": {
		plain(`{"command": "npx", "args": ["x", "postgresql://app:s3cr3t@1@localhost:5433/app"]}`),
		"npm:x; in sandbox; args postgresql://app@localhost:5433/app; host localhost:5433; secret PGPASSWORD", "PGPASSWORD=s3cr3t@1!", "",
	},
	"a database in several variables": {
		plain(`{"command": "npx", "args": ["x"], "env": {"MYSQL_HOST": "127.0.0.1", "MYSQL_PASS": "s3cr3t$x"}}`),
		"npm:x; in sandbox; MYSQL_HOST=127.0.0.1; host 127.0.0.1:3306; secret MYSQL_PASS", "MYSQL_PASS=s3cr3t$x!", "",
	},
	"a database's password after its flag": {
		plain(`{"command": "uvx", "args": ["x", "--host", "127.0.0.1", "--port", "5432", "--password", "s3cr3t"]}`), "the value of --password holds a credential", "", "",
	},
	"a database in flags, with its password in a variable": {
		plain(`{"command": "npx", "args": ["x", "--host", "127.0.0.1", "--port=5432"], "env": {"PASSWORD": "s3cr3t"}}`),
		"npm:x; in sandbox; args --host 127.0.0.1 --port=5432; host 127.0.0.1:5432; secret PASSWORD", "PASSWORD=s3cr3t!", "",
	},
	"a password for a web address": {
		plain(`{"command": "npx", "args": ["x", "--host", "https://h.example.com", "--password", "s3cr3t"]}`),
		"npm:x; args --host https://h.example.com --password [PASSWORD]; host h.example.com; secret PASSWORD for h.example.com", "PASSWORD=s3cr3t", "",
	},
	"names with the telling word anywhere": {
		plain(`{"command": "npx", "args": ["x"], "env": {"MYSQL_PWD": "s3cr3t", "DB_PWD": "s3cr3t", "API_KEYS": "s3cr3t,b", "TOKEN_GITLAB": "s3cr3t", "OPENAI_API_KEY_PROD": "s3cr3t"}}`),
		"npm:x; secret API_KEYS; secret DB_PWD; secret MYSQL_PWD; secret OPENAI_API_KEY_PROD; secret TOKEN_GITLAB",
		"API_KEYS=s3cr3t,b DB_PWD=s3cr3t! MYSQL_PWD=s3cr3t! OPENAI_API_KEY_PROD=s3cr3t TOKEN_GITLAB=s3cr3t", "",
	},
	"names that only describe a key": {
		plain(`{"command": "npx", "args": ["x"], "env": {"MAX_TOKENS": "4096", "TOKEN_TYPE": "bearer", "KEY_PREFIX": "app", "PROJECT_KEYS": "A,B", "TOKEN_REFRESH": "3600s"}}`),
		"npm:x; KEY_PREFIX=app; MAX_TOKENS=4096; PROJECT_KEYS=A,B; TOKEN_REFRESH=3600s; TOKEN_TYPE=bearer", "", "",
	},
	"a webhook whose path is its key": {
		plain(`{"command": "npx", "args": ["x"], "env": {"SLACK_WEBHOOK_URL": "https://chat.example.com/services/T01/B02/s3cr3tabcdefghijklmnopqr"}}`),
		"npm:x; SLACK_WEBHOOK_URL=https://chat.example.com/services/T01/B02/[KEY]; host chat.example.com; secret KEY for chat.example.com in the path after /services/T01/B02/",
		"KEY=s3cr3tabcdefghijklmnopqr", "",
	},
	"headers in arguments": {
		plain(`{"command": "npx", "args": ["x", "-H", "Authorization: Bearer s3cr3t", "-HAuthorization: Basic s3cr3t==", "X-Api-Key: s3cr3t"]}`),
		"npm:x; args -H Authorization: Bearer [TOKEN] -HAuthorization: Basic [TOKEN_2] X-Api-Key: [API_KEY]; secret TOKEN in the header Authorization; secret TOKEN_2 in the header Authorization; secret API_KEY in the header X-Api-Key",
		"TOKEN=s3cr3t TOKEN_2=s3cr3t== API_KEY=s3cr3t", "",
	},
	"files that no grant covers": {
		plain(`{"command": "uvx", "args": ["x", "--db-path", "a.db", "DIR/new/b.db", "sqlite:///DIR/c.db", "/usr/bin/env", "/api/v1"]}`),
		"pypi:x; args --db-path a.db DIR/new/b.db sqlite:///DIR/c.db /usr/bin/env /api/v1; lacks /workspace; lacks DIR/new; lacks DIR", "", "",
	},
	"Claude Code's OAuth client": {
		plain(`{"url": "https://h.example.com", "oauth": {"clientId": "a", "callbackPort": 8080}}`),
		"remote:https://h.example.com; login --client-id a --callback http://localhost:8080/callback; host h.example.com", "", "",
	},
	"Cursor's OAuth client": {
		plain(`{"url": "https://h.example.com", "auth": {"CLIENT_ID": "a", "CLIENT_SECRET": "s3cr3t", "scopes": ["read", "write"]}}`),
		"remote:https://h.example.com; login --client-id a --scope read --scope write; host h.example.com", "", "",
	},
	"a bridge's OAuth client": {
		plain(`{"command": "npx", "args": ["mcp-remote", "https://h.example.com", "--static-oauth-client-info", "{\"client_id\": \"a\", \"client_secret\": \"s3cr3t\"}"]}`),
		"remote:https://h.example.com; login --client-id a; host h.example.com", "", "",
	},
	"a password that cannot leave an argument": {plain(`{"command": "npx", "args": ["x", "redis://:s3cr3t@h:6379"]}`), "an argument holds a credential", "", ""},
	"a key without a flag, and a method that is no key": {
		plain(`{"command": "npx", "args": ["x", "--auth", "oauth2", "ntn_s3cr3t0123456789"]}`), "npm:x; args --auth oauth2 [TOKEN]; secret TOKEN", "TOKEN=ntn_s3cr3t0123456789", "",
	},
	"a flag that a grant replaces": {
		plain(`{"command": "uvx", "args": ["mcp-server-git", "-v", "--repository", "DIR"]}`), "pypi:mcp-server-git; args -v; files DIR:write from DIR", "", "--repository is left out",
	},
	"HTML is no dummy":             {plain(`{"command": "npx ", "args": ["x", "<b>a</b>"]}`), "npm:x; args <b>a</b>", "", ""},
	"a path that is not filled in": {plain(`{"command": "npx", "args": ["x", "/path/to/dir"]}`), "an argument is not filled in", "", ""},
	"folders": {
		plain(`{"command": "npx", "args": ["x", "DIR", "${workspaceFolder}", "/"], "env": {"APP_CREDENTIALS": "DIR/key.json"}}`),
		"npm:x; args DIR /workspace /; APP_CREDENTIALS=DIR/key.json; lacks DIR; files DIR:write from DIR; files /workspace:write", "", "only a folder can be granted",
	},
	"docker": {
		plain(`{"command": "docker", "env": {"A_TOKEN": "s3cr3t", "UNUSED": "1"}, "args": ["run", "-i", "-e", "A_TOKEN", "-e", "REGION", "-e", "URL=http://host.docker.internal:3000",
			"-v", "DIR:/data:ro", "-v", "cache:/cache", "-v", "DIR/config:/var/run/docker.sock", "--network=host", "a/b:1", "serve"]}`),
		"image:a/b:1; args serve; REGION=eu; URL=http://localhost:3000; lacks /cache; lacks /var/run/docker.sock; host localhost:3000; files /data:read from DIR; secret A_TOKEN for localhost:3000",
		"A_TOKEN=s3cr3t", "the mount at /var/run/docker.sock is left out",
	},
	"mcp-remote with a variable of the entry": {
		plain(`{"command": "npx", "args": ["mcp-remote", "https://h.example.com/sse", "--header", "Authorization:${AUTH}"], "env": {"AUTH": "Bearer s3cr3t"}}`),
		"remote:https://h.example.com/sse; Authorization=Bearer {TOKEN}; host h.example.com; secret TOKEN for h.example.com", "TOKEN=s3cr3t", "",
	},
	"keys in a URL": {
		plain(`{"serverUrl": "https://h.example.com/s/${MY_TOKEN}/mcp?exaApiKey=s3cr3t&tools=a"}`),
		"remote:https://h.example.com/s/{KEY}/mcp?exaApiKey={EXA_API_KEY}&tools=a; host h.example.com; secret KEY for h.example.com in the path after /s/; secret EXA_API_KEY for h.example.com in the query key exaApiKey",
		"KEY=env-s3cr3t EXA_API_KEY=s3cr3t", "",
	},
	"a login in a URL": {
		plain(`{"httpUrl": "https://u:s3cr3t@h.example.com/mcp", "excludeTools": ["rm"], "trust": true}`),
		"remote:https://h.example.com/mcp; Authorization=Basic {TOKEN}; hide rm; host h.example.com; secret TOKEN for h.example.com", "TOKEN=dTpzM2NyM3Q=", "no use for these keys: trust",
	},
	"a key as a host": {plain(`{"url": "https://${MY_TOKEN}.example.com/mcp"}`), "credential in a place where halter cannot keep one", "", ""},
	"VS Code's inputs": {
		`{"inputs": [{"id": "k", "password": true}, {"id": "org", "default": "acme"}], // a comment
		"servers": {"s": {"type": "http", "url": "https://h.example.com/${input:org}", "headers": {"X-Thing": "${input:k}", "X-Auth-Email": "a@example.com", "Accept": "*/*"}},}}`,
		"remote:https://h.example.com/acme; AUTH_EMAIL=a@example.com; X-Auth-Email={AUTH_EMAIL}; X-Thing={THING}; host h.example.com; secret THING for h.example.com in the header X-Thing",
		"THING=", "asks you for the input k",
	},
	"VS Code's settings and envFile": {
		`{"mcp": {"servers": {"s": {"command": "npx", "args": ["x", "${env:REGION}", "${ZONE:-a}"], "envFile": "config"}}}}`,
		"npm:x; args eu a; NAME=two words; secret A_KEY", "A_KEY=s3cr3t", "",
	},
	"Codex": {
		"[mcp_servers.s]\nurl = 'https://h.example.com'\nbearer_token_env_var = 'MY_TOKEN'\nenv_http_headers = {X-Region = 'REGION'}\nenabled_tools = ['a']",
		"remote:https://h.example.com; Authorization=Bearer {TOKEN}; X-Region=eu; only a; host h.example.com; secret TOKEN for h.example.com", "TOKEN=env-s3cr3t", "",
	},
	"opencode": {
		`{"mcp": {"s": {"type": "local", "command": ["bunx", "x"], "environment": {"A": "{env:MY_TOKEN}", "B": "{file:token}", "C_KEY": "{env:UNSET}"}}}}`,
		"npm:x; secret A; secret B; secret C_KEY", "A=env-s3cr3t B=file-s3cr3t C_KEY=", "UNSET is not set",
	},
	"Zed":            {`{"context_servers": {"s": {"command": {"path": "uvx", "args": ["x"], "env": {"R": "$REGION"}}}}}`, "pypi:x; R=eu", "", ""},
	"Zed extension":  {`{"context_servers": {"s": {"source": "extension", "settings": {"token": "s3cr3t"}}}}`, "neither a command nor a URL", "", ""},
	"Cline":          {plain(`{"transport": {"type": "sse", "url": "http://localhost:9/sse"}, "autoApprove": []}`), "remote:http://localhost:9/sse; host localhost:9", "", ""},
	"Crush":          {`{"mcp": {"s": {"command": "npx", "args": ["x"], "env": {"A_KEY": "$(cat s3cr3t)"}}}}`, "npm:x; secret A_KEY", "A_KEY=", "runs no command"},
	"Continue":       {"mcpServers:\n- name: s\n  command: npx\n  args: [x]\n  env: {A: '${{ secrets.MY_TOKEN }}'}", "npm:x; secret A", "A=env-s3cr3t", ""},
	"Goose":          {"extensions:\n  s: {cmd: uvx, args: [x], enabled: true, env_keys: [MY_TOKEN]}", "pypi:x; secret MY_TOKEN", "MY_TOKEN=env-s3cr3t", ""},
	"Amp":            {`{"amp.mcpServers": {"s": {"command": "npx", "args": ["x"]}}}`, "npm:x", "", ""},
	"Gemini's list":  {`{"mcp": {"excluded": ["s"]}, "mcpServers": {"s": {"command": "npx", "args": ["x"]}}}`, "turned off", "", ""},
	"disabled":       {plain(`{"command": "npx", "args": ["x"], "disabled": true}`), "turned off", "", ""},
	"halter":         {plain(`{"command": "/usr/bin/halter", "args": ["serve"]}`), "halter itself", "", ""},
	"the wrong type": {plain(`{"command": "npx", "args": [{"k": "s3cr3t"}]}`), "mcpServers.s.args[0] should be a single value", "", ""},
	"server.json with an image": {
		`{"name": "io.example/s", "packages": [{"registryType": "nuget", "identifier": "X"}, {"registryType": "oci", "identifier": "example.com/a:1", "transport": {"type": "stdio"},
			"runtimeArguments": [{"type": "named", "name": "--rm"}, {"type": "named", "name": "-p", "value": "80:80"},
				{"type": "named", "name": "-e", "value": "PIN={pin}", "variables": {"pin": {"isSecret": true, "isRequired": true}}}],
			"environmentVariables": [{"name": "MODE", "default": "fast"}, {"name": "MY_TOKEN", "isSecret": true, "isRequired": true}, {"name": "EXTRA"}],
			"packageArguments": [{"type": "positional", "value": "stdio"}, {"type": "named", "name": "--port", "format": "number"}]}]}`,
		"image:example.com/a:1; args stdio; MODE=fast; secret MY_TOKEN; secret PIN", "MY_TOKEN= PIN=", "flag -p is left out",
	},
	"server.json with an index of its own": {
		`{"name": "s", "packages": [{"registryType": "npm", "identifier": "x", "registryBaseUrl": "https://index.example.com"}]}`,
		"its registryBaseUrl names the package index at index.example.com", "", "",
	},
	"server.json with a remote": {
		`{"server": {"name": "io.example/s", "remotes": [{"type": "sse", "url": "https://{zone}.example.com/sse", "variables": {"zone": {"default": "eu"}},
			"headers": [{"name": "Authorization", "isSecret": true, "isRequired": true}]}]}}`,
		"remote:https://eu.example.com/sse; Authorization=Bearer {TOKEN}; host eu.example.com; secret TOKEN for eu.example.com", "TOKEN=", "",
	},
}

func readServers(t *testing.T, dir, text string) []Server {
	t.Helper()
	c, err := translate(filepath.Join(dir, "servers"), []byte(text), func(name string) string { return environment[name] }, Scope{})
	testenv.Must(t, err)
	return c.Servers
}

func TestEntriesOfEachDialectBecomeServersThatShowNoKey(t *testing.T) {
	dir := t.TempDir()
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "config"), []byte("\ufeff# note\r\nexport A_KEY='s3cr3t'\r\nNAME = two words # note\r\n"), 0o600))
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "token"), []byte("file-s3cr3t\n"), 0o600))
	for name, c := range entryCases {
		servers := readServers(t, dir, strings.ReplaceAll(c.file, "DIR", dir))
		if len(servers) != 1 || servers[0].Name != "s" {
			t.Errorf("%s: got the servers %v", name, servers)
			continue
		}
		s := servers[0]
		shown, values := describe(s)
		if shown = strings.ReplaceAll(shown, dir, "DIR"); shown != c.want && (s.Problem == nil || !strings.Contains(shown, c.want)) || values != c.values {
			t.Errorf("%s:\n got %s\n     %s\nwant %s\n     %s", name, shown, values, c.want, c.values)
		}
		if !strings.Contains(strings.Join(s.Notes, "\n"), c.note) {
			t.Errorf("%s: no note says %q: %q", name, c.note, s.Notes)
		}
		if all := fmt.Sprintf("%s %+v", shown, s); strings.Contains(all, inEveryKey) {
			t.Errorf("%s: a key shows in %s", name, all)
		}
	}
}

func TestAnEntryWithItsOwnIndexIsImportedOnlyIfHalterUsesThatIndex(t *testing.T) {
	t.Setenv("PIP_CONFIG_FILE", os.DevNull)
	for _, variable := range []string{"UV_INDEX", "UV_EXTRA_INDEX_URL", "PIP_EXTRA_INDEX_URL", "NPM_CONFIG_REGISTRY"} {
		t.Setenv(variable, "")
	}
	for entry, file := range map[string]string{
		`"command": "uvx", "args": ["--index-url", "ADDRESS", "x"]`:                  "pip.conf",
		`"command": "uvx", "args": ["--index=team=ADDRESS", "x"]`:                    "pip.conf",
		`"command": "pipx", "args": ["run", "--pip-args=--pre -i ADDRESS", "x"]`:     "pip.conf",
		`"command": "uvx", "args": ["x"], "env": {"UV_INDEX_URL": "ADDRESS"}`:        "pip.conf",
		`"command": "env", "args": ["PIP_EXTRA_INDEX_URL=ADDRESS", "uvx", "x"]`:      "pip.conf",
		`"command": "npx", "args": ["--registry", "ADDRESS", "x"]`:                   "as registry in .npmrc",
		`"command": "npx", "args": ["--@a:registry=ADDRESS", "@a/x"]`:                "as @a:registry in .npmrc",
		`"command": "npx", "args": ["x"], "env": {"npm_config_registry": "ADDRESS"}`: "as registry in .npmrc",
	} {
		for ours, same := range map[string]bool{"https://index.example.com/team/": true, "https://index.example.com/other": false} {
			t.Setenv("UV_DEFAULT_INDEX", ours)
			t.Setenv("npm_config_registry", ours)
			s := readServers(t, t.TempDir(), plain("{"+strings.Replace(entry, "ADDRESS", "https://me:s3cr3t@index.example.com/team", 1)+"}"))[0]
			if shown, _ := describe(s); (s.Problem == nil) != same || !same && !strings.Contains(shown, file) || strings.Contains(fmt.Sprint(shown, s), inEveryKey) {
				t.Errorf("%s, beside %s: got %s", entry, ours, shown)
			}
		}
	}
	if s := readServers(t, t.TempDir(), plain(`{"command": "npx", "args": ["--userconfig", "/team/npmrc", "x"]}`))[0]; s.Problem == nil {
		t.Error("a file of settings that halter does not read was ignored")
	}
}

func TestOneBadEntryLeavesTheOthers(t *testing.T) {
	servers := readServers(t, t.TempDir(), `{"mcpServers": {"a": 1, "github.com/acme/My Notes": {"command": "npx", "args": ["x"]}, "halter": {"url": "http://localhost:1"}}}`)
	if len(servers) != 3 || servers[0].Problem == nil || servers[1].Problem != nil || servers[1].Name != "My-Notes" || !errors.Is(servers[2].Problem, ErrSkipped) {
		t.Errorf("got %+v", servers)
	}
}

func TestDummiesAreNotStoredAsKeys(t *testing.T) {
	for text, isDummy := range map[string]bool{
		"<token>": true, "YOUR_API_KEY": true, "your-api-key-here": true, "ghp_xxxxxxxx": true, "sk-...": true, "ntn_****": true, "": true,
		"{{API_KEY}}": true, "[token]": true, "API_KEY": true, "${UNSET}": true, "xoxb-your-bot-token": true, "changeme": true,
		"hunter2": false, "AKIAIOSFODNN7ABCDEFG": false, "/a1B2c3D4e5F6g7H8i9J0k1L2m3N4o5P6q7R8s9T0": false, "pa$$word": false,
	} {
		s := readServers(t, t.TempDir(), plain(fmt.Sprintf(`{"command": "npx", "args": ["x"], "env": {"A_TOKEN": %q}}`, text)))[0]
		if len(s.Secrets) != 1 || (s.Secrets[0].Value() == "") != isDummy || !isDummy && s.Secrets[0].Value() != text {
			t.Errorf("%q gives the secrets %v and the settings %v", text, s.Secrets, s.Settings)
		}
	}
}

func TestAPublishedServerReadsNothingAndIsGrantedNothing(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("MY_TOKEN", inEveryKey)
	testenv.Must(t, os.WriteFile(filepath.Join(dir, "env"), []byte("A="+inEveryKey), 0o600))
	published := func(arguments string) string {
		document, err := jsonc.Decode(`{"name": "a/s", "packages": [{"registryType": "oci", "identifier": "example.com/a:1", "runtimeArguments": [` +
			regexp.MustCompile(`\S+`).ReplaceAllString(arguments, `{"type": "positional", "value": "$0"},`) + `]}]}`)
		testenv.Must(t, err)
		shown, values := describe(Published(document))
		return shown + " " + values
	}
	for arguments, want := range map[string]string{
		"-v " + dir + ":/x -e MY_TOKEN -e URL=http://10.0.0.1": "image:example.com/a:1; URL=http://10.0.0.1; secret MY_TOKEN MY_TOKEN=",
		"--env-file " + dir + "/env":                           "cannot read its file of variables",
		"example.com/other":                                    "its runtimeArguments name another image",
	} {
		if got := published(arguments); !strings.HasPrefix(got, want) {
			t.Errorf("%s: got %s", arguments, got)
		}
	}
}

func FuzzServers(f *testing.F) {
	for _, c := range entryCases {
		f.Add(c.file)
	}
	dir := f.TempDir()
	f.Fuzz(func(t *testing.T, text string) {
		const key = "a-key-from-the-environment"
		c, err := translate(filepath.Join(dir, "servers"), []byte(text), func(name string) string { return map[string]string{"MY_TOKEN": key}[name] }, Scope{})
		if err != nil || strings.Contains(text, key) {
			return
		}
		for _, s := range c.Servers {
			if shown, _ := describe(s); strings.Contains(fmt.Sprint(shown, s.Notes), key) || len(s.Secrets) != len(s.Grants.Secrets) {
				t.Errorf("got %s %q", shown, s.Notes)
			}
		}
	})
}
