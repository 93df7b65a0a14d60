package protocol

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
)

// A Reply is the last message of a request.
type Reply struct {
	// JSON is one line, without a line end.
	JSON []byte
	// Code is the JSON-RPC error code, or 0 for a result.
	Code int
}

// CodeBusy is the error code for a request past a limit, which may be sent again later.
const CodeBusy = -32000

// A failure is a JSON-RPC error.
type failure struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    any    `json:"data,omitempty"`
}

func (f *failure) Error() string { return f.Message }

func invalid(message string) error { return &failure{Code: mcp.INVALID_PARAMS, Message: message} }

func (f *failure) reply(id json.RawMessage) *Reply {
	return &Reply{Code: f.Code, JSON: encode(struct {
		Version string          `json:"jsonrpc"`
		ID      json.RawMessage `json:"id"`
		Error   *failure        `json:"error"`
	}{mcp.JSONRPC_VERSION, id, f})}
}

// Refusal returns an error reply. The id is nil if the request's is not known.
func Refusal(id json.RawMessage, code int, message string) *Reply {
	return (&failure{Code: code, Message: message}).reply(id)
}

func success(id, result json.RawMessage) *Reply {
	return &Reply{JSON: slices.Concat([]byte(`{"jsonrpc":"2.0","id":`), id, []byte(`,"result":`), result, []byte("}"))}
}

// outgoing is a notification, or with an ID a request, from the server.
type outgoing struct {
	Version string          `json:"jsonrpc"`
	ID      string          `json:"id,omitempty"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params,omitempty"`
}

func notification(method string, params json.RawMessage) []byte {
	return encode(outgoing{Version: mcp.JSONRPC_VERSION, Method: method, Params: params})
}

// notify sends a notification of a call's, unless its parameters are not JSON.
func notify(stream Stream, method string, params json.RawMessage) {
	if message := notification(method, params); message != nil {
		_ = stream.Send(message) // the transport ends a call whose client is gone
	}
}

// encode writes a value as one line of valid UTF-8, also where a guest's raw JSON inside it is
// neither. It returns nil if that is not JSON at all.
func encode(value any) []byte {
	data, err := json.Marshal(value)
	if err != nil {
		return nil
	}
	return bytes.ToValidUTF8(data, []byte("\uFFFD"))
}

// withFields returns the JSON object with more fields, which replace its own of the same names.
func withFields(object json.RawMessage, fields map[string]any) json.RawMessage {
	var all map[string]json.RawMessage
	if json.Unmarshal(object, &all) != nil || all == nil {
		all = map[string]json.RawMessage{}
	}
	for name, value := range fields {
		all[name] = encode(value)
	}
	return encode(all)
}
