package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/memories"
	"github.com/halter/halter/internal/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/files/tools"
)

// mount opens what a grant shows, for as long as the call lasts.
func (c *call) mount(grant plugins.Files) (files.Mount, error) {
	m := files.Mount{Path: path.Clean(grant.Path), Writable: grant.Access == plugins.Write}
	folder, protected := c.session.folder, c.place().protected(c.catalog)
	var err error
	if grant.From != "" {
		folder, err = c.session.harness.home.Resolve(grant.From)
		protected.GitWrite = false
		m.Alias = folder
	} else {
		m.Sub, m.Writable = inWorkspace(m.Path), m.Writable && c.place().writable(c.catalog)
		if lease, err := c.lease(); err != nil {
			return m, err
		} else if lease != nil {
			m.FS = lease.Workspace(protected)
			return m, nil
		}
		m.Alias, err = filepath.Join(folder, m.Sub), c.session.ensure()
	}
	if err != nil {
		return m, err
	}
	dir, err := files.OpenDir(folder, protected)
	if err != nil {
		return m, fmt.Errorf("cannot open %s: %w", m.Path, err)
	}
	c.opened, m.FS = append(c.opened, dir), dir
	return m, nil
}

// tree returns what some grants show, beside the mounts that it is given.
func (c *call) tree(grants []plugins.Files, mounts ...files.Mount) (*files.Tree, error) {
	for _, grant := range grants {
		if inDatabase(grant) {
			mounts = append(mounts, c.memoryFS().Mounts(path.Clean(grant.Path), grant.Access == plugins.Write)...)
			continue
		}
		m, err := c.mount(grant)
		if err != nil {
			return nil, err
		}
		mounts = append(mounts, m)
	}
	return files.NewTree(mounts...), nil
}

// fileDenial words a denial of the plugin's, with the command that would lift it.
func (c *call) fileDenial(d *files.Denial) error {
	p := c.endpoint.plugin
	access := plugins.Read
	if d.Write {
		access = plugins.Write
	}
	inside := strings.HasPrefix(d.Path+"/", files.Workspace+"/")
	var next string
	switch {
	case d.Reason != files.NotGranted && d.Reason != files.ReadOnly:
		next = "no grant lifts this"
	case inside && d.Write && !c.place().writable(c.catalog):
		next = "the sandbox profile makes the workspace read-only"
	case inside || memories.Under(d.Path) != nil && d.Path != "/":
		next = fmt.Sprintf("halter grant %s --files %s", p.name, printable.Word(d.Path+":"+string(access)))
	default:
		next = fmt.Sprintf("use a path in /workspace, or show a host folder there: halter grant %s --files DIR=%s", p.name, printable.Word(path.Dir(d.Path)+":"+string(access)))
	}
	return deny(next, "%s %w", p.name, d)
}

// fileTool puts one of Read, Write, Edit, Glob and Grep behind the gate.
func fileTool(t tools.Tool) *tool {
	listed := plugins.Tool{Name: t.Name, Description: t.Description, InputSchema: t.Schema}
	listed.Annotations = json.RawMessage(fmt.Sprintf(`{"readOnlyHint":%t,"openWorldHint":false}`, t.ReadOnly))
	made := newTool(listed, Tool{Tool: listed, ID: t.Name, Runs: "harness"}, nil, !t.ReadOnly, func(ctx context.Context, c *call) (*Result, error) {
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
	resolved, err := tree.Resolve(ctx, cmp.Or(arguments.text(key), files.Workspace))
	arguments.set(key, resolved)
	return arguments.json(), err
}
