package access

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/halter/halter/internal/budget"
	"github.com/halter/halter/internal/home/secrets"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/shells"
	"github.com/halter/halter/runtime/internal/source"
)

// defaultOutput bounds the output of a plugin's command, unless the package or its user sets a limit.
const defaultOutput = plugins.Size(16 << 20)

func (a *Access) shellKey() shells.Key { return shells.KeyOf(a.Rights.Caller, a.Workspace, a.Plugin) }

// CheckCommand denies a command that the audit trail could not show, since it holds the value of a secret.
func (a *Access) CheckCommand(ctx context.Context, words ...string) error {
	caller := a.Rights.Caller
	return a.Credentials.CheckCommand(ctx, a.Rights.Config, secrets.Owner{Tenant: caller.Tenant, User: caller.Name}, words...)
}

// InSandbox lets run execute a command in the call's sandbox, as [shells.Shells.Run] describes.
func (a *Access) InSandbox(ctx context.Context, usesMemories bool, run func(*sandbox.Sandbox) error) (shells.Report, error) {
	return a.Shells.Run(ctx, a.shellCall(usesMemories), run)
}

func (a *Access) shellCall(usesMemories bool) *shells.Call {
	return &shells.Call{Key: a.shellKey(), Rights: a.Rights, Used: &a.Used, Memories: a.View(a.Tool, &a.Consent), UsesMemories: usesMemories}
}

// StartServer starts the plugin's server in a sandbox of its own, for this user and workspace. The server outlives the call.
func (a *Access) StartServer(ctx context.Context, stderr io.Writer) (*shells.Server, error) {
	return a.Shells.StartServer(ctx, a.shellCall(true), a.Plugin, stderr)
}

// UseServer begins the call's use of a running server, as [shells.Server.Use] describes.
func (a *Access) UseServer(ctx context.Context, server *shells.Server) (end func() error, ok bool) {
	return server.Use(ctx, a.shellCall(true))
}

// Run runs a program in the plugin's own sandbox. halter's notes on the command follow its standard error.
func (a *Access) Run(ctx context.Context, command source.Command) (source.Exit, error) {
	p := a.Plugin
	if err := cmp.Or(a.DenyIfReadOnly("run commands"), p.Need(plugins.AllowShell, "run commands"), p.Check()); err != nil {
		return source.Exit{}, err
	}
	if err := a.CheckCommand(ctx, command.Argv...); err != nil {
		a.NoteDenial(err)
		return source.Exit{}, err
	}
	room := &outputRoom{limit: cmp.Or(p.Limits.Output, defaultOutput), plugin: p, meter: budget.NewMeter(ctx, budget.ResultCopies)}
	defer room.meter.Close()
	stdout, stderr := &capture{outputRoom: room}, &capture{outputRoom: room}
	var exit sandbox.Exit
	// If the plugin was granted memories, every one of its commands is assumed to use them.
	report, err := a.InSandbox(ctx, true, func(s *sandbox.Sandbox) (err error) {
		a.Used.AddCommand(command.Argv)
		exit, err = s.Run(ctx, sandbox.Command{Argv: command.Argv, Dir: command.Dir, Stdin: command.Stdin, Stdout: stdout, Stderr: stderr})
		if err == nil {
			a.Used.SetExitCode(exit.Code)
		}
		return err
	})
	if report.Refused {
		exit.Code = cmp.Or(exit.Code, 1)
	}
	for _, note := range append(exit.Notes, report.Sentences...) {
		stderr.data = append(stderr.data, "\n"+note...)
	}
	scrubber := a.Rights.Scrubber()
	return source.Exit{Code: exit.Code, Stdout: scrubber.Bytes(stdout.data), Stderr: scrubber.Bytes(bytes.TrimPrefix(stderr.data, []byte("\n")))}, err
}

// An outputRoom is the output that the two streams of a command may have together.
type outputRoom struct {
	limit, used plugins.Size
	plugin      *grants.Plugin
	meter       *budget.Meter
}

type capture struct {
	*outputRoom
	data []byte
}

func (c *capture) Write(p []byte) (int, error) {
	if c.used += plugins.Size(len(p)); c.used > c.limit {
		return 0, c.plugin.OverLimit("output", fmt.Errorf("the command was ended, since its output passed the limit of %v", c.limit))
	}
	n, err := c.meter.Write(p)
	c.data = append(c.data, p[:n]...)
	return n, err
}
