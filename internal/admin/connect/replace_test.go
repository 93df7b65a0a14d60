package connect

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/halter/halter/internal/test/testenv"
)

func TestReplaceRemovesOnlyWhatMovedAndUndoPutsItBack(t *testing.T) {
	for client, c := range map[string]struct{ key, before, later string }{
		"cursor": {"mcpServers", "\ufeff{\r\n  // mine\r\n  \"mcpServers\": {\r\n    \"stays\": {\"command\": \"node\"},\r\n" +
			"    \"moved\": {\"command\": \"npx\", \"args\": [\"x\"], \"env\": {\"A\": \"key\"}, \"timeout\": 5}\r\n  }\r\n}\r\n", "// later\r\n"},
		"codex": {"mcp_servers", "# mine\n[mcp_servers.moved]\ncommand = 'npx'\nargs = ['x']\n\n[mcp_servers.moved.env]\nA = 'key'\n\n[mcp_servers.stays]\ncommand = 'node'\n", "# later\n"},
	} {
		t.Run(client, func(t *testing.T) {
			t.Setenv(homeVariable, t.TempDir())
			o := Options{Client: client, File: filepath.Join(t.TempDir(), "config")}
			testenv.Must(t, os.WriteFile(o.File, []byte(c.before), 0o600))
			content := func() string {
				data, err := os.ReadFile(o.File)
				testenv.Must(t, err)
				return string(data)
			}
			has := func(wanted map[string]bool) {
				t.Helper()
				for part, want := range wanted {
					if strings.Contains(content(), part) != want {
						t.Errorf("want %q to be there: %v, in\n%s", part, want, content())
					}
				}
			}
			replace := func() {
				_, err := Replace(o, []Entry{{o.File, []string{c.key, "moved"}}})
				testenv.Must(t, err)
				has(map[string]bool{"mine": true, "stays": true, `"serve"`: true, "moved": false, "key": false})
			}

			replace()
			replace()
			_, err := Undo(o)
			if testenv.Must(t, err); content() != c.before {
				t.Errorf("the file is now %q", content())
			} else if _, err := Undo(o); err == nil {
				t.Error("a second undo found something to do")
			}

			replace()
			testenv.Must(t, os.WriteFile(o.File, []byte(content()+c.later), 0o600))
			_, err = Undo(o)
			testenv.Must(t, err)
			has(map[string]bool{"later": true, "stays": true, `"serve"`: false, "moved": true, `"key"`: true, `["x"]`: true})
		})
	}
}
