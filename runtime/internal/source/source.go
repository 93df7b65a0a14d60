// Package source defines what the gate needs from anything that runs a plugin's tools.
//
// Its subpackages are the implementations: guest runs a Wasm module, shelltools runs the commands that a
// manifest declares, and mcpclient speaks to a server in a sandbox or at a URL. A new kind of tool is one more subpackage. The function open in
// runtime/sources.go makes the source for each plugin.
//
// A source checks no roles or policy and writes no audit record, because the gate has done so or will.
// It reaches the world only through the [Call] that it is given. It must enforce the plugin's own limits
// on time and output, and take what it holds in memory from the call's share (see package budget).
package source

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/halter/halter/internal/home/logins"
	"github.com/halter/halter/internal/network/oauth"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/pluginvars"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/shells"
)

// A Source runs the tools, prompts and resources of one plugin, for all sessions. It is safe for
// concurrent use. Making one must be cheap: it loads or starts nothing before its first call.
// The catalog compares sources with ==, so implement this on a pointer.
type Source interface {
	// RunsIn says where a tool runs, such as "wasm" or "sandbox".
	RunsIn(tool string) string
	// ListTools and List ask the running plugin for its listings. They are used only for a plugin that
	// may change them. For any other, the listings recorded in its package are served.
	ListTools(ctx context.Context, call *Call) ([]plugins.Tool, error)
	List(ctx context.Context, call *Call, kind Kind) ([]json.RawMessage, error)
	// CallTool calls a tool with arguments that fit its schema. A failure that the tool itself reports
	// is a result with IsError, and not an error.
	CallTool(ctx context.Context, call *Call, tool plugins.Tool, arguments json.RawMessage) (*Result, error)
	// Request sends any other request, and returns an answer that has passed [CheckAnswer]. The error
	// is [ErrNoMethod] if the plugin lacks the method.
	Request(ctx context.Context, call *Call, method Method, params json.RawMessage) (json.RawMessage, error)
	// EndSession frees what the source keeps for a session.
	EndSession(session string)
	// Close frees everything. No call is running or will follow.
	Close()
}

// ErrNoMethod is the error for a request that a plugin does not implement.
var ErrNoMethod = errors.New("the plugin does not have this method")

// AllCapabilities is what a server is told of a client whose capabilities are not known: all that halter can pass on.
var AllCapabilities = json.RawMessage(`{"elicitation":{"form":{},"url":{}},"sampling":{"tools":{}},"roots":{"listChanged":true}}`)

// A Method is an MCP request about prompts, resources or roots.
type Method string

// The methods of [Source.Request]. RootsChanged has no parameters, and the last three have no answer.
const (
	GetPrompt    Method = "prompts/get"
	ReadResource Method = "resources/read"
	Complete     Method = "completion/complete"
	Subscribe    Method = "resources/subscribe"
	Unsubscribe  Method = "resources/unsubscribe"
	RootsChanged Method = "notifications/roots/list_changed"
)

// A Call is all that a source may use while it serves one call.
type Call struct {
	// Plugin has the grants of this moment. They can change while a source lives on.
	Plugin *grants.Plugin
	// Session is the id that [Source.EndSession] will be given.
	Session string
	// Vars returns the variables that the plugin keeps in this session.
	Vars   func() *pluginvars.Vars
	Access Access
	Client *relay.Relay
	// CallTool calls another tool through the gate, if the plugin may, and returns the result in MCP's JSON. Any
	// goroutine may call it.
	CallTool func(ctx context.Context, name string, arguments json.RawMessage) (json.RawMessage, error)
}

// Access is a call's way to the network, files and a sandbox. It checks each use against the plugin's
// grants, and notes it for the audit trail. Its methods must be called one at a time, except that any
// goroutine may call HTTP at any time. Package access implements it, and describes the methods.
type Access interface {
	Requester() identity.Requester
	HTTP(ctx context.Context, request *http.Request) (*http.Response, error)
	Reveal(ctx context.Context) (map[string]string, error)
	Login(ctx context.Context, described oauth.Login) (*logins.Account, error)
	Run(ctx context.Context, command Command) (Exit, error)
	StartServer(ctx context.Context, stderr io.Writer) (*shells.Server, error)
	UseServer(ctx context.Context, server *shells.Server) (end func() error, ok bool)
	Files() (*files.Tree, error)
	FilesAndHome() (*files.Tree, error)
	HomeFailure() error
	UseFile(files.Access) (denial error)
	FinishFiles() (failures []error)
	VolumeFailure() error
	NoteDenial(denial error)
}

// A Command is a program with its arguments. No shell interprets them.
type Command struct {
	Argv []string
	// Dir is relative to /workspace, or to the home folder if the plugin sees no workspace.
	Dir   string
	Stdin []byte
}

// An Exit is how a command ended.
type Exit struct {
	Code           int
	Stdout, Stderr []byte
}
