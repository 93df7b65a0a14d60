package protocol

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"slices"

	fastjson "github.com/go-json-experiment/json/v1"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime"
)

// pageSize is large because some clients read only the first page.
const pageSize = 500

func tools(session *runtime.Session, _ context.Context) []*plugins.Tool { //nolint:revive // listing needs the signature of Session.Prompts
	all := session.ToolsForModel(0)
	entries := make([]*plugins.Tool, len(all))
	for i := range all {
		entries[i] = &all[i].Tool
	}
	return entries
}

func nameOf(tool *plugins.Tool) []byte   { return []byte(tool.Name) }
func whole(entry json.RawMessage) []byte { return entry }

// listing serves a list in pages, and encodes only the page that was asked for. A cursor is a hash of the key of its
// page's first entry, so a change to an earlier page does not make the client skip an entry or see it twice.
func listing[E any](field string, list func(*runtime.Session, context.Context) []E, key func(E) []byte) method {
	cursorOf := func(entry E) string {
		sum := sha256.Sum256(key(entry))
		return hex.EncodeToString(sum[:12])
	}
	return func(ctx context.Context, r *request) (json.RawMessage, error) {
		entries := list(r.conn.session, ctx)
		if r.Params.Cursor != "" {
			first := slices.IndexFunc(entries, func(entry E) bool { return cursorOf(entry) == r.Params.Cursor })
			if first < 0 {
				return nil, invalid("the cursor is not of this list, or the list has changed; list again from the start")
			}
			entries = entries[first:]
		}
		page := map[string]any{field: entries}
		if len(entries) > pageSize {
			page[field], page["nextCursor"] = entries[:pageSize], cursorOf(entries[pageSize])
		}
		// A page is mostly raw JSON, which this encoder checks several times faster than the standard library's.
		return asLine(fastjson.Marshal(page)), nil
	}
}
