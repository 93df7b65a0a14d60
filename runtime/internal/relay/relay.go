// Package relay carries messages from a running plugin to the caller's client: progress, log messages
// and questions. It decides what a plugin may say and ask, whichever source runs the plugin.
package relay

import (
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/rawjson"
)

// A Client is the caller's end of a call. runtime.Client describes the methods.
type Client interface {
	Notify(ctx context.Context, method string, params json.RawMessage)
	Ask(ctx context.Context, method string, params json.RawMessage) (json.RawMessage, error)
}

// A Relay serves one call.
type Relay struct {
	// Client is nil if the caller cannot be reached.
	Client Client
	// Meta is the request's _meta in MCP, or nil.
	Meta json.RawMessage
	// Capabilities are those that the session's client declared in MCP. They are nil if the session has no
	// single client.
	Capabilities json.RawMessage
	// Plugin is nil for a built-in tool, which can only report progress.
	Plugin *grants.Plugin
	// Folder is the workspace's folder on the host.
	Folder string
	// LocalUser is set if the caller is this machine's own user, and Folder is a folder that they chose.
	LocalUser bool
	Scrubber  *egress.Scrubber
	Logger    *slog.Logger
	// Announce sends a notification that is about the whole session.
	Announce func(method string, params json.RawMessage)

	// ToolsChanged is set once the plugin has said that its tools changed, if it may change them.
	ToolsChanged bool
}

// The notifications that a plugin can send.
const (
	Progress            = "notifications/progress"
	Message             = "notifications/message"
	ElicitationComplete = "notifications/elicitation/complete"
	ResourceUpdated     = "notifications/resources/updated"
	ToolListChanged     = "notifications/tools/list_changed"
	PromptListChanged   = "notifications/prompts/list_changed"
	ResourceListChanged = "notifications/resources/list_changed"
)

var logLevels = []string{"debug", "info", "notice", "warning", "error", "critical", "alert", "emergency"}

// Notify passes on a notification, with only the fields that MCP defines for it. It may change params.
func (r *Relay) Notify(ctx context.Context, method string, params rawjson.Object) {
	switch method {
	case Progress:
		r.progress(ctx, params)
	case Message:
		params.Set("logger", strings.TrimSuffix(r.Plugin.Name+"/"+params.Text("logger"), "/"))
		if !slices.Contains(logLevels, params.Text("level")) {
			params.Set("level", "info")
		}
		if params["data"] == nil {
			params.Set("data", "")
		}
		r.send(ctx, method, params.Only("level", "logger", "data"))
	case ElicitationComplete:
		r.send(ctx, method, params.Only("elicitationId"))
	case ResourceUpdated:
		r.Announce(method, params.Only("uri"))
	case ToolListChanged:
		r.ToolsChanged = r.Plugin.May(plugins.AllowDynamicTools)
	case PromptListChanged, ResourceListChanged:
		if r.Plugin.May(plugins.AllowDynamicTools) {
			r.Announce(method, nil)
		}
	}
}

func (r *Relay) send(ctx context.Context, method string, params json.RawMessage) {
	if r.Client != nil {
		r.Client.Notify(ctx, method, r.Scrubber.Bytes(params))
	}
}

// WantsProgress reports whether the caller asked for reports of progress.
func (r *Relay) WantsProgress() bool { return r.progressToken() != nil }

func (r *Relay) progressToken() json.RawMessage {
	meta, _ := rawjson.Parse(r.Meta) // If it cannot be read, it has no token.
	return meta["progressToken"]
}

// progress always reports under the token of this call, so that a plugin cannot speak for another call.
func (r *Relay) progress(ctx context.Context, report rawjson.Object) {
	var numbers struct{ Progress, Total float64 }
	token := r.progressToken()
	if token == nil || json.Unmarshal(report.JSON(), &numbers) != nil {
		return
	}
	report["progressToken"] = token
	report.Set("progress", numbers.Progress)
	r.send(ctx, Progress, report.Only("progressToken", "progress", "total", "message"))
}

// Log writes what the plugin logs or prints to halter's own log.
func (r *Relay) Log(ctx context.Context, level slog.Level, text string) {
	r.Logger.Log(ctx, level, printable.Text(r.Scrubber.String(text)), "plugin", r.Plugin.Name, "source", "guest")
}
