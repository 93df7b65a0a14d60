package mcpclient

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/source"
)

// callTool calls a tool. A JSON-RPC error becomes a failed result, so that a model can read it.
func (x *exchange) callTool(tool plugins.Tool, arguments json.RawMessage) (*source.Result, error) {
	live, err := x.checkTool(tool)
	if err != nil {
		return nil, err
	}
	x.awaitQuestion() // A server that has just started may be asking for the roots that the tool needs.
	x.calledTool = true
	answer, err := x.runTool(live, arguments)
	if x.agreesToVisit(err) {
		answer, err = x.runTool(live, arguments)
	}
	if refusal, ok := errors.AsType[*callerr.ServerError](err); ok {
		result := source.Text(refusal.Message)
		if !strings.HasPrefix(refusal.Message, "MCP error ") {
			result = source.Text(fmt.Sprintf("MCP error %d: %s", refusal.Code, refusal.Message))
		}
		if result.IsError = true; refusal.Data != nil {
			result.AddText(string(refusal.Data))
		}
		return result, nil
	} else if err != nil {
		return nil, err
	}
	result, err := source.ParseResult(answer, tool)
	if err != nil {
		return nil, broke(err)
	}
	return result, nil
}

// runTool runs a tool, as a task if it requires that. halter's clients see an ordinary call either way.
func (x *exchange) runTool(tool liveTool, arguments json.RawMessage) (json.RawMessage, error) {
	c, params := x.connection, rawjson.Object{"name": rawjson.Of(tool.Name), "arguments": arguments}
	header := http.Header{}
	if tool.inHeaders {
		for name, value := range mcp.GenerateParamHeaders(tool.typed(), params.JSON()) {
			header.Set(name, value)
		}
	}
	if tool.Execution.TaskSupport != "required" || c.hello.Capabilities.Tasks == nil {
		return x.ask(string(mcp.MethodToolsCall), params, header)
	}
	params["task"] = json.RawMessage("{}")
	answer, err := x.ask(string(mcp.MethodToolsCall), params, header)
	var created struct{ Task struct{ TaskID string } }
	if err != nil || json.Unmarshal(answer, &created) != nil || created.Task.TaskID == "" {
		return answer, err
	}
	task := rawjson.Object{"taskId": rawjson.Of(created.Task.TaskID)}
	if answer, err = x.ask("tasks/result", task, nil); x.ctx.Err() != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(x.ctx), grace)
		defer cancel()
		_, _ = c.request(ctx, "tasks/cancel", task, nil) // It may have just ended.
	}
	return answer, err
}

// agreesToVisit reports whether err says that the user must first visit some pages, and the user has agreed to all.
func (x *exchange) agreesToVisit(err error) bool {
	refusal, ok := errors.AsType[*callerr.ServerError](err)
	var data struct{ Elicitations []json.RawMessage }
	if !ok || refusal.Code != mcp.URL_ELICITATION_REQUIRED || json.Unmarshal(refusal.Data, &data) != nil {
		return false
	}
	return len(data.Elicitations) > 0 && !slices.ContainsFunc(data.Elicitations, func(page json.RawMessage) bool {
		answer, _ := x.forward(relay.Question{Method: relay.Elicit, Params: page}) // On an error, the failed result shows the pages.
		fields, _ := rawjson.Parse(answer)
		return fields.Text("action") != "accept"
	})
}
