package protocol

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"unicode/utf8"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/format/jsonsize"
	"github.com/halter/halter/internal/format/lazyregexp"
)

// maxBatch bounds the messages of one batch.
const maxBatch = 100

// A Message is one line or request body from a client: a request, a notification, the answer to a
// question, or a batch of these.
type Message struct {
	// Version is the protocol version in the message's _meta. Only modern clients send it.
	Version string

	raw   []byte
	batch []json.RawMessage
	meta  map[string]json.RawMessage // the members of Params.Meta
	// values counts the JSON values that may have been decoded.
	values int
	envelope
}

// An envelope is read with encoding/json, which accepts "Name" for "name" and keeps the last of two
// equal keys. That is safe only because [checkNames] refuses such a request before it is served.
type envelope struct {
	JSONRPC any             `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  mcp.MCPMethod   `json:"method"`
	Params  parameters      `json:"params"`
	Result  json.RawMessage `json:"result"`
	Error   json.RawMessage `json:"error"`
}

// parameters holds the parameters of all the session methods. The values that a guest will see are kept as raw
// bytes.
type parameters struct {
	Name           string                     `json:"name"`
	URI            string                     `json:"uri"`
	Arguments      json.RawMessage            `json:"arguments"`
	Meta           json.RawMessage            `json:"_meta"`
	Cursor         string                     `json:"cursor"`
	RequestID      json.RawMessage            `json:"requestId"`
	RequestState   string                     `json:"requestState"`
	InputResponses map[string]json.RawMessage `json:"inputResponses"`
	Notifications  mcp.SubscriptionFilter     `json:"notifications"`

	// typeError is set if a member of the message has the wrong JSON type.
	typeError error
}

// Parse reads a message. If data is not a valid message, Parse returns the error reply instead.
func Parse(data []byte) (*Message, *Reply) {
	m := &Message{raw: bytes.TrimSpace(bytes.TrimPrefix(data, []byte("\uFEFF")))}
	if !utf8.Valid(m.raw) {
		return nil, Refusal(nil, mcp.PARSE_ERROR, "the message is not UTF-8")
	}
	if m.values = valuesOutsideArguments(m.raw); m.values > jsonsize.MaxValues {
		return nil, Refusal(IDOfCutRequest(m.raw), mcp.INVALID_REQUEST, fmt.Sprintf("a message may have %d JSON values besides a call's arguments; send fewer", jsonsize.MaxValues))
	}
	var err error
	if bytes.HasPrefix(m.raw, []byte("[")) {
		if err = json.Unmarshal(m.raw, &m.batch); err == nil && (len(m.batch) == 0 || len(m.batch) > maxBatch) {
			return nil, Refusal(nil, mcp.INVALID_REQUEST, fmt.Sprintf("a batch holds 1 to %d messages", maxBatch))
		}
	} else {
		err = json.Unmarshal(m.raw, &m.envelope)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		m.Params.typeError = fmt.Errorf("%s cannot be a JSON %s", wrong.Field, wrong.Value)
	} else if err != nil {
		return nil, Refusal(nil, mcp.PARSE_ERROR, "the message is not JSON: "+err.Error())
	}
	switch {
	case m.batch != nil, m.isAnswer():
	case m.ID != nil && !isID(m.ID):
		return nil, Refusal(nil, mcp.INVALID_REQUEST, "a request's id is a string or an integer")
	case m.Method == "":
		return nil, Refusal(m.ID, mcp.INVALID_REQUEST, "a message is a JSON object with a method, a result or an error")
	}
	if m.Params.Meta != nil && json.Unmarshal(m.Params.Meta, &m.meta) == nil {
		m.readMeta(mcp.MetaKeyProtocolVersion, &m.Version)
	}
	return m, nil
}

// trailingID finds an id among the last members of a message, where the TypeScript SDK writes it.
var trailingID = lazyregexp.New(`,\s*"id"\s*:\s*(-?\d+|"(?:[^"\\]|\\.)*")(?:\s*,\s*"\w+"\s*:\s*"[^"\\]*")*\s*}\s*$`)

// IDOfCutRequest returns the id of a request whose middle is missing, or nil. A client matches an error
// to its request only by the id, and without it waits for ever.
func IDOfCutRequest(data []byte) json.RawMessage {
	// Only the start is searched as JSON, since the nesting after the cut is unknown.
	start := gjson.GetManyBytes(data[:min(len(data), 32<<10)], "id", "result", "error")
	id := json.RawMessage(start[0].Raw)
	if found := trailingID.FindSubmatch(data[max(0, len(data)-4<<10):]); len(id) == 0 && found != nil {
		id = found[1]
	}
	if start[1].Exists() || start[2].Exists() || !json.Valid(id) || !utf8.Valid(id) || !isID(id) {
		return nil
	}
	return id
}

func isID(id json.RawMessage) bool {
	return id[0] == '"' || len(bytes.Trim(id, "-0123456789")) == 0
}

// IsRequest reports whether the message is a single request, which needs a reply.
func (m *Message) IsRequest() bool { return m.Method != "" && m.ID != nil }

func (m *Message) isAnswer() bool { return m.Method == "" && (m.Result != nil || m.Error != nil) }

// readMeta decodes a member of the message's _meta. It reports false if the member is missing, null or of the wrong type.
func (m *Message) readMeta(key string, into any) bool {
	value := m.meta[key]
	return value != nil && string(value) != "null" && json.Unmarshal(value, into) == nil
}
