package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/files/tools"
)

// fileTool puts one of Read, Write, Edit, Glob and Grep behind the gate.
func fileTool(t tools.Tool) *tool {
	listed := plugins.Tool{Name: t.Name, Description: t.Description, InputSchema: t.Schema}
	listed.Annotations = json.RawMessage(fmt.Sprintf(`{"readOnlyHint":%t,"openWorldHint":false}`, t.ReadOnly))
	made := newTool(listed, Tool{Tool: listed, ID: t.Name, RunsIn: "harness"}, nil, !t.ReadOnly, func(ctx context.Context, c *call) (*Result, error) {
		tree, err := c.toolTree()
		if err != nil {
			return nil, err
		}
		if t.Name != "Write" {
			c.expose(ctx)
		}
		out, err := t.Run(ctx, tools.Env{Tree: tree, Seen: &c.session.state.Seen, Touched: c.used.addPath}, c.Arguments)
		// A search goes on past what it cannot read, and would pass for complete.
		if lost := c.volume.Failure(); lost != nil && (err != nil || t.ReadOnly) {
			return nil, lost
		} else if _, ok := errors.AsType[*files.Denial](err); ok {
			return nil, denied{err}
		} else if err != nil {
			return nil, err
		}
		if out.Image == nil {
			return textResult(out.Text), nil
		}
		result := &Result{Content: []Content{{Type: "image", Data: out.Image, MIMEType: out.MIMEType}}}
		if out.Text != "" {
			result.addText(out.Text)
		}
		return result, nil
	})
	key := "file_path"
	if t.Name == "Glob" || t.Name == "Grep" {
		key = "path"
	}
	made.canonical = func(ctx context.Context, c *call) (json.RawMessage, error) { return c.withCanonical(ctx, key) }
	return made
}

// toolTree returns all that the file tools see.
func (c *call) toolTree() (*files.Tree, error) {
	return c.tree(slices.Concat(allMemories, []plugins.Files{{Path: files.Workspace, Access: plugins.Write}}), c.outputsMount()...)
}

// withCanonical returns the call's arguments, with the path under key as absolute and free of links.
func (c *call) withCanonical(ctx context.Context, key string) (json.RawMessage, error) {
	tree, err := c.toolTree()
	if err != nil {
		return nil, err
	}
	arguments, err := parseObject(c.Arguments)
	if err != nil {
		return nil, err
	}
	place, err := tree.Locate(ctx, cmp.Or(arguments.text(key), files.Workspace))
	arguments.set(key, place.Path())
	return arguments.json(), err
}
