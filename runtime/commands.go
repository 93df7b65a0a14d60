package runtime

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/memories"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/files/tools"
	"github.com/halter/halter/runtime/internal/sandbox"
)

const bashName = "Bash"

// The limits of a package's commands, unless it or its user set others.
const (
	commandTimeout = plugins.Duration(2 * time.Minute)
	commandOutput  = plugins.Size(16 << 20)
)

func builtins() []*tool {
	listed := plugins.Tool{Name: bashName, Description: sandbox.BashDescription, InputSchema: sandbox.BashSchema}
	all := []*tool{newTool(listed, Tool{Tool: listed, ID: bashName, Runs: "sandbox"}, nil, true, bash)}
	for _, t := range tools.All() {
		all = append(all, fileTool(t))
	}
	return all
}

// inShell has use run a command in the call's sandbox, and returns what [call.withMirror] does.
func (c *call) inShell(ctx context.Context, usesMemories bool, use func(*sandbox.Sandbox) error) (changes storeReport, err error) {
	c.traceCommand(ctx)
	defer func() { endSpan(c.commandSpan, err) }()
	sh, err := c.enterShell()
	if err != nil {
		return changes, err
	}
	defer sh.leave(c)
	if sh.shape.spec.Volume == nil {
		if err := c.session.ensure(); err != nil {
			return changes, err
		}
	}
	defer c.session.harness.exposeIfFilesSeen(ctx, c.catalog, c.session.exposureKey, sh.sawAFile)
	if changes, err = c.withMirror(ctx, sh, usesMemories, func() error { return use(sh.Sandbox) }); errors.Is(err, sandbox.ErrClosed) {
		err = errors.New("the command did not run, since the sandbox's settings have just changed; try again")
	}
	return changes, err
}

func bash(ctx context.Context, c *call) (*Result, error) {
	var progress func(string)
	if c.progressToken() != nil {
		reports := 0
		progress = func(text string) {
			reports++
			report := jsonObject{}
			report.set("progress", reports)
			report.set("message", text)
			c.progress(ctx, report)
		}
	}
	var out sandbox.Result
	state := &c.session.state.Shell
	text := state.Current() + string(c.Arguments)
	changes, err := c.inShell(ctx, strings.Contains(text, "/memories") || strings.Contains(text, memories.Skills), func(s *sandbox.Sandbox) (err error) {
		out, err = state.Bash(ctx, s, c.Arguments, progress)
		return err
	})
	if err != nil {
		return nil, err
	}
	result := textResult(strings.Join(append([]string{out.Text}, changes.sentences...), "\n"))
	result.IsError, c.timedOut = out.Failed || changes.refused, out.TimedOut
	return result, nil
}

// outputsMount returns the mount that shows the file tools what Bash saved, if there can be any.
func (c *call) outputsMount() []files.Mount {
	h := c.session.harness
	shape, err := h.shapeOf(c.catalog, c.shellID())
	if err != nil {
		return nil
	}
	if lease, _ := c.lease(); lease != nil {
		folder, path := lease.Outputs(shape.spec)
		return []files.Mount{{Path: path, FS: folder}}
	}
	folder, path := h.pool.Sandbox(shape.spec).Outputs()
	m, err := c.mount(plugins.Files{Path: path, From: folder, Access: plugins.Read})
	if err != nil {
		return nil
	}
	return []files.Mount{m}
}

// commandEnd is how a package's command ended. Notes on it follow its own errors.
type commandEnd struct {
	code           int
	stdout, stderr []byte
}

// runInShell runs a program in the sandbox of the call's plugin.
func (c *call) runInShell(ctx context.Context, command sandbox.Command) (commandEnd, error) {
	p := c.endpoint.plugin
	if err := cmp.Or(p.need(plugins.AllowShell, "run commands"), p.checkPackage()); err != nil {
		return commandEnd{}, err
	}
	room := &outputBudget{limit: cmp.Or(p.key.limits.Output, commandOutput), plugin: p.name}
	stdout, stderr := &capture{outputBudget: room}, &capture{outputBudget: room}
	command.Stdout, command.Stderr = stdout, stderr
	var exit sandbox.Exit
	// A plugin that was granted memories is taken to use them.
	changes, err := c.inShell(ctx, true, func(s *sandbox.Sandbox) (err error) {
		exit, err = s.Run(ctx, command)
		return err
	})
	if changes.refused {
		exit.Code = cmp.Or(exit.Code, 1)
	}
	for _, note := range append(exit.Notes, changes.sentences...) {
		stderr.data = append(stderr.data, "\n"+note...)
	}
	scrubber := c.catalog.network.gateway.Scrubber()
	return commandEnd{exit.Code, scrubber.Bytes(stdout.data), scrubber.Bytes(bytes.TrimPrefix(stderr.data, []byte("\n")))}, err
}

// An outputBudget is the output that a command's two streams may have together.
type outputBudget struct {
	limit, used plugins.Size
	plugin      string
}

type capture struct {
	*outputBudget
	data []byte
}

func (c *capture) Write(p []byte) (int, error) {
	if c.used += plugins.Size(len(p)); c.used > c.limit {
		return 0, overLimit(c.plugin, fmt.Errorf("the command was ended, since its output passed the limit of %v", c.limit))
	}
	c.data = append(c.data, p...)
	return len(p), nil
}

func overLimit(plugin string, err error) error {
	return hint.With(err, "ask for less, or raise plugins.%s.limits in halter.yaml", plugin)
}

// shellTool runs a tool that the manifest gives as a command.
func (c *call) shellTool(ctx context.Context, declared *plugins.DeclaredTool) (*Result, error) {
	argv, input, err := declared.Expand(c.Arguments)
	if err != nil {
		return nil, invalid{err}
	}
	p := c.endpoint.plugin
	timeout := cmp.Or(p.key.limits.Timeout, commandTimeout)
	late := overLimit(p.name, fmt.Errorf("%s: the command was ended after its limit of %v", p.name, timeout))
	ctx, cancel := context.WithTimeoutCause(ctx, time.Duration(timeout), late)
	defer cancel()
	out, err := c.runInShell(ctx, sandbox.Command{Argv: argv, Stdin: input})
	if c.timedOut = errors.Is(err, late); err != nil {
		return nil, err
	}
	return commandResult(out.code, out.stdout, out.stderr), nil
}

// runCommand serves the host function "shell". The guest's own deadline bounds the command.
func (g *guestHost) runCommand(ctx context.Context, input []byte) ([]byte, error) {
	var asked struct {
		Argv  []string
		Stdin []byte
		Dir   string
	}
	if err := json.Unmarshal(input, &asked); err != nil {
		return nil, fmt.Errorf("it asked for a command that is not {argv, stdin, dir}: %w", err)
	}
	out, err := g.runInShell(g.guestSpan.Into(ctx), sandbox.Command{Argv: asked.Argv, Dir: asked.Dir, Stdin: asked.Stdin})
	if err != nil {
		return nil, err
	}
	return json.Marshal(map[string]any{"exit_code": out.code, "stdout": out.stdout, "stderr": out.stderr})
}
