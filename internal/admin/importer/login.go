package importer

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/halter/halter/internal/format/jsonc"
)

// A Login holds the OAuth settings of an entry.
type Login struct {
	// Flags are those of `halter add` that say the same. HasSecret is set if the OAuth client has a secret too.
	Flags     []string
	HasSecret bool
}

// readLogin reads a table of OAuth settings, in the dialect of any client.
func (e *conversion) readLogin(table value) {
	if _, isTable := table.raw.(map[string]any); !isTable || table.at("enabled").literal() == "false" {
		return
	}
	var id, callback string
	var scopes []string
	for key, v := range table.entries {
		switch strings.ReplaceAll(strings.ToLower(key), "_", "") {
		case "enabled":
		case "clientid":
			id = e.expand(v.literal())
		case "clientsecret":
			e.Login.HasSecret = v.literal() != ""
		case "callbackport": // Clients register localhost, and halter's own default is 127.0.0.1.
			callback = cmp.Or(callback, "http://localhost:"+v.literal()+"/callback")
		case "redirecturi":
			callback = v.literal()
		case "scope", "scopes":
			scopes = strings.Fields(strings.Join(v.literals(), " "))
		default:
			e.note("its OAuth setting %s is left out", fmt.Sprintf("%.40s", key))
		}
	}
	if id != "" {
		if e.Login.Flags = append(e.Login.Flags, "--client-id", id); callback != "" { // A client that halter registers takes any callback.
			e.Login.Flags = append(e.Login.Flags, "--callback", callback)
		}
	}
	for _, scope := range scopes {
		e.Login.Flags = append(e.Login.Flags, "--scope", scope)
	}
}

// readBridgeClient reads the OAuth client of mcp-remote, which is JSON or names a file.
func (e *conversion) readBridgeClient(text string) {
	if text == "" {
		return
	} else if document, err := jsonc.Decode(text); err == nil {
		e.readLogin(value{e.t, "--static-oauth-client-info", document})
		return
	}
	e.Login = Login{Flags: []string{"--client-id", "ID"}}
}
