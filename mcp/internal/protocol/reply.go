package protocol

import (
	"bytes"
	"encoding/json"
	"slices"
	"unicode/utf8"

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
type failure mcp.JSONRPCErrorDetails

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

// outgoing is a message from the server: a request if it has an ID, and otherwise a notification.
type outgoing struct {
	Version string          `json:"jsonrpc"`
	ID      string          `json:"id,omitempty"`
	Method  string          `json:"method"`
	Params  json.RawMessage `json:"params,omitempty"`
}

func notification(method string, params json.RawMessage) []byte {
	return encode(outgoing{Version: mcp.JSONRPC_VERSION, Method: method, Params: params})
}

// notify sends a notification during a call. It drops the notification if params is not JSON.
func notify(stream Stream, method string, params json.RawMessage) {
	if message := notification(method, params); message != nil {
		_ = stream.Send(message) // the transport ends a call whose client is gone
	}
}

// encode returns a value as one line of valid UTF-8, even if a guest's raw JSON inside the value has line breaks
// or invalid bytes. It returns nil if that raw JSON is malformed.
func encode(value any) []byte { return asLine(json.Marshal(value)) }

// asLine does the rest of [encode] for what an encoder returned.
func asLine(data []byte, err error) []byte {
	if err != nil {
		return nil
	} else if utf8.Valid(data) {
		return data
	}
	return bytes.ToValidUTF8(data, []byte("\uFFFD"))
}

// withFields adds fields to a JSON object, and replaces any fields of the same names.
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
