package protocol

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/telemetry"
	"github.com/halter/halter/runtime"
)

// A request is a message that passed the checks, with what is needed to serve it.
type request struct {
	*Message
	conn   *Conn
	header http.Header // nil except over HTTP
	stream Stream
	client client
}

// A method returns a request's result as one line of JSON, or nil if some part of it is not JSON.
type method func(ctx context.Context, r *request) (json.RawMessage, error)

// sessionMethods lead to the harness, and run in parallel.
var sessionMethods = map[mcp.MCPMethod]method{
	mcp.MethodToolsList:              cacheable(listing("tools", tools, nameOf)),
	mcp.MethodPromptsList:            cacheable(listing("prompts", (*runtime.Session).Prompts, whole)),
	mcp.MethodResourcesList:          cacheable(listing("resources", (*runtime.Session).Resources, whole)),
	mcp.MethodResourcesTemplatesList: cacheable(listing("resourceTemplates", (*runtime.Session).ResourceTemplates, whole)),
	mcp.MethodToolsCall:              withQuestions(callTool),
	mcp.MethodPromptsGet:             withQuestions(getPrompt),
	mcp.MethodResourcesRead:          withQuestions(readResource),
	mcp.MethodCompletionComplete:     complete,
	mcp.MethodSubscriptionsListen:    listen,
}

func (r *request) reply(ctx context.Context, serve method) *Reply {
	result, err := r.serveOrRecover(ctx, serve)
	if err == nil && result == nil {
		err = hint.With(fmt.Errorf("the result of %s is not valid JSON", r.Method), "tell the author of the tool or plugin")
	}
	if err != nil {
		return r.failureOf(err).reply(r.ID)
	}
	if r.client.modern() {
		result = withResultFields(result)
	}
	return success(r.ID, result)
}

// serveOrRecover turns a panic into an error, so that a bug in one call does not end the calls of every session.
func (r *request) serveOrRecover(ctx context.Context, serve method) (result json.RawMessage, err error) {
	defer func() {
		if fault := recover(); fault != nil {
			err = hint.With(fmt.Errorf("halter failed in %s: %v", r.Method, fault), "please report this")
		}
	}()
	return serve(ctx, r)
}

// ownCodes describe the client's connection to halter. From a plugin's server they would mislead the client.
var ownCodes = []int{
	0, CodeBusy, mcp.PARSE_ERROR, mcp.INVALID_REQUEST, mcp.METHOD_NOT_FOUND,
	mcp.HEADER_MISMATCH, mcp.MISSING_REQUIRED_CLIENT_CAPABILITY, mcp.UNSUPPORTED_PROTOCOL_VERSION,
}

func (r *request) failureOf(err error) *failure {
	if f, ok := errors.AsType[*failure](err); ok {
		return f
	}
	f := &failure{Code: mcp.INTERNAL_ERROR, Message: hint.Text(err)}
	if server, ok := errors.AsType[*runtime.ServerError](err); ok && !slices.Contains(ownCodes, server.Code) {
		if f.Code = server.Code; server.Data != nil {
			f.Data = server.Data
		}
	}
	if errors.Is(err, runtime.ErrNotFound) || errors.Is(err, runtime.ErrInvalid) {
		f.Code = mcp.INVALID_PARAMS
	}
	if errors.Is(err, runtime.ErrNotFound) && r.Method == mcp.MethodResourcesRead {
		if f.Data = map[string]string{"uri": r.Params.URI}; !r.client.modern() {
			f.Code = mcp.RESOURCE_NOT_FOUND
		}
	}
	return f
}

// target is the tool, prompt or resource that a request is for.
func (m *Message) target() string {
	if m.Method == mcp.MethodResourcesRead {
		return m.Params.URI
	}
	return m.Params.Name
}

func (r *request) runtimeRequest(caller runtime.Client) runtime.Request {
	return runtime.Request{Name: r.target(), Arguments: r.Params.Arguments, Meta: r.metaWithLevel(), Client: caller}
}

// metaWithLevel returns the request's _meta. If a legacy client has set a log level, the level is added where a
// modern client would put it, so that a plugin learns it in the same way from both.
func (r *request) metaWithLevel() json.RawMessage {
	var level mcp.LoggingLevel
	r.conn.peer.locked(func() { level = r.conn.peer.declared.level })
	if level == "" || r.client.modern() {
		return r.Params.Meta
	}
	return withFields(r.Params.Meta, map[string]any{mcp.MetaKeyLogLevel: level})
}

// A guestMethod calls a guest, which may ask the caller questions. failed is also true for a result that reports
// an error.
type guestMethod func(ctx context.Context, r *request, caller runtime.Client) (result json.RawMessage, failed bool, err error)

func callTool(ctx context.Context, r *request, caller runtime.Client) (json.RawMessage, bool, error) {
	if err := r.checkParamHeaders(ctx); err != nil {
		return nil, true, err
	}
	result, err := r.conn.session.Call(ctx, r.runtimeRequest(caller))
	if err != nil {
		return nil, true, err
	}
	result.Content = fitImages(ctx, result.Content)
	for i, part := range result.Content {
		result.Content[i] = r.client.downgrade(part)
	}
	result.Structured = r.client.structured(result)
	if result.IsError {
		telemetry.In(ctx).Fail("tool_error")
	}
	if result.Content == nil {
		result.Content = []runtime.Content{}
	}
	// A call that waits for an approval has not failed for want of a dialog, and its result holds the approval's id.
	return r.client.encodeResult(result), result.IsError && result.Approval == "", nil
}

func getPrompt(ctx context.Context, r *request, caller runtime.Client) (json.RawMessage, bool, error) {
	answer, err := r.conn.session.Prompt(ctx, r.runtimeRequest(caller))
	if err != nil {
		return nil, true, err
	}
	var prompt struct {
		Description string `json:"description,omitempty"`
		Messages    []struct {
			Role    string          `json:"role"`
			Content runtime.Content `json:"content"`
		} `json:"messages"`
	}
	err = json.Unmarshal(answer, &prompt)
	for i, message := range prompt.Messages {
		prompt.Messages[i].Content = r.client.downgrade(message.Content)
	}
	return encode(prompt), err != nil, err
}

func readResource(ctx context.Context, r *request, caller runtime.Client) (json.RawMessage, bool, error) {
	answer, err := r.conn.session.Read(ctx, r.runtimeRequest(caller))
	if err == nil {
		answer, err = keepField("contents", answer)
	}
	return r.client.withCacheHints(answer), err != nil, err
}

func complete(ctx context.Context, r *request) (json.RawMessage, error) {
	params := gjson.GetBytes(r.raw, "params").Raw
	answer, err := r.conn.session.Complete(ctx, runtime.Request{Arguments: []byte(params), Meta: r.Params.Meta})
	if err != nil {
		return nil, err
	}
	return keepField("completion", answer)
}

// keepField keeps one field of a guest's answer, so that the guest cannot set the protocol's own fields, such as
// resultType and inputRequests.
func keepField(field string, answer json.RawMessage) (json.RawMessage, error) {
	var fields map[string]json.RawMessage
	if json.Unmarshal(answer, &fields) != nil || fields[field] == nil {
		return nil, errors.New("the plugin's answer has no " + field)
	}
	return encode(map[string]json.RawMessage{field: fields[field]}), nil
}
