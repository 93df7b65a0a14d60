package mcpclient

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"slices"

	"github.com/mark3labs/mcp-go/mcp"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/source"
)

const (
	maxPages = 1000
	// maxListing bounds all pages of one listing together. A package holds no more.
	maxListing = 16 << 20
)

// A liveTool is a tool as the server lists it now.
type liveTool struct {
	plugins.Tool
	Execution struct{ TaskSupport string }
	// inHeaders is set if some of its arguments must also be sent as HTTP headers.
	inHeaders bool
}

func (t liveTool) typed() *mcp.Tool { return &mcp.Tool{Name: t.Name, RawInputSchema: t.InputSchema} }

func toolsOf(live []liveTool) []plugins.Tool {
	tools := make([]plugins.Tool, len(live))
	for i, t := range live {
		tools[i] = t.Tool
	}
	return tools
}

// pages calls read with each page of a listing. A server that lacks the method lists nothing.
func (x *exchange) pages(method string, read func(page json.RawMessage) error) error {
	params, size := rawjson.Object{}, 0
	for range maxPages {
		page, err := x.ask(method, params, nil)
		if lacksMethod(err) {
			return nil
		} else if err != nil {
			return err
		} else if size += len(page); size > maxListing {
			return fmt.Errorf("%w: its answer to %s has more than %d MiB", callerr.ErrOutput, method, maxListing>>20)
		}
		page = rawjson.Redact(x.Client.Scrubber, page)
		fields, err := rawjson.Parse(page)
		if err := cmp.Or(err, read(page)); err != nil {
			return broke(fmt.Errorf("its answer to %s is not a listing: %w", method, err))
		} else if fields.Text("nextCursor") == "" {
			return nil
		}
		params["cursor"] = fields["nextCursor"]
	}
	return broke(fmt.Errorf("its answer to %s has more than %d pages", method, maxPages))
}

// listTools asks for the server's tools. It leaves out a tool that cannot be used, so that the others can.
func (x *exchange) listTools() (tools []liveTool, err error) {
	c, seen := x.connection, map[string]bool{}
	err = x.pages(string(mcp.MethodToolsList), func(page json.RawMessage) error {
		var listed struct{ Tools []json.RawMessage }
		err := json.Unmarshal(page, &listed)
		for _, entry := range listed.Tools {
			var t liveTool
			flaw := json.Unmarshal(entry, &t)
			t.OutputSchema, t.Annotations = rawjson.ObjectOrNil(t.OutputSchema), rawjson.ObjectOrNil(t.Annotations)
			if t.InputSchema = rawjson.ObjectOrNil(t.InputSchema); t.InputSchema == nil {
				t.InputSchema = json.RawMessage(`{"type":"object"}`)
			}
			if t.inHeaders = c.modern && c.streamable && bytes.Contains(t.InputSchema, []byte("x-mcp-header")); t.inHeaders {
				flaw = cmp.Or(flaw, mcp.ValidateParamHeaderAnnotations(t.typed()))
			}
			if flaw != nil || t.Name == "" || seen[t.Name] {
				x.Client.Log(x.ctx, slog.LevelWarn, fmt.Sprintf("the server's tool %.80q is left out: %.300v", t.Name, cmp.Or(flaw, errNoName)))
				continue
			}
			tools, seen[t.Name] = append(tools, t), true
		}
		return err
	})
	return tools, err
}

var errNoName = errors.New("it has no name of its own")

// list asks for the server's prompts, resources or templates.
func (x *exchange) list(kind source.Kind) (entries []json.RawMessage, err error) {
	offered := x.connection.hello.Capabilities
	if kind == source.Prompts && offered.Prompts == nil || kind != source.Prompts && offered.Resources == nil {
		return nil, nil
	}
	method := [...]mcp.MCPMethod{mcp.MethodPromptsList, mcp.MethodResourcesList, mcp.MethodResourcesTemplatesList}[kind]
	err = x.pages(string(method), func(page json.RawMessage) error {
		more, err := kind.Parse(page)
		entries = append(entries, more...)
		return err
	})
	return entries, err
}

// Describe connects to a server, asks for its listings, and closes the connection. It returns the package of the
// call's plugin with those listings, and the name that the server gives itself.
func Describe(ctx context.Context, connector Connector, call *source.Call) (_ *plugins.Package, name string, err error) {
	s := New(connector).(*server)
	defer s.Close()
	pkg, _, err := serve(ctx, s, call, func(x *exchange) (*plugins.Package, error) {
		pkg := *call.Plugin.Package
		name = x.connection.hello.ServerInfo.Name
		live, err := x.listTools()
		if err != nil {
			return nil, err
		}
		// Some servers list their tools in a new order each time, which must not change the package's digest.
		pkg.Tools = slices.SortedFunc(slices.Values(toolsOf(live)), func(a, b plugins.Tool) int { return cmp.Compare(a.Name, b.Name) })
		for _, kind := range []source.Kind{source.Prompts, source.Resources, source.Templates} {
			if *kind.In(&pkg), err = x.list(kind); refused(err) {
				x.Client.Log(x.ctx, slog.LevelWarn, "the server cannot list its "+kind.Field()+": "+err.Error())
			} else if err != nil {
				return nil, err
			}
		}
		return &pkg, nil
	})
	return pkg, name, err
}
