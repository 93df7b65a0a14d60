package sandbox

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// BashDescription describes the Bash tool to a model.
const BashDescription = `Run a bash command in a sandbox, and return its output and errors together.

Commands start in the project. It is in /workspace, and also at its path on the user's machine if pwd shows that. The current directory carries over to the next call; variables and functions do not. The project and the home folder keep their files, /tmp keeps them for a while, and the rest is read-only. Changes to /memories and /skills are stored when the command ends. There is no terminal, no input and no root. The network reaches granted hosts and ports only.

Output past 30,000 characters is saved in a file that Read and Grep can open. For a server or a long job, set run_in_background: the call returns at once and names the file that gets the output.`

// BashSchema is the input schema of the Bash tool.
var BashSchema = json.RawMessage(`{"type":"object","properties":{` +
	`"command":{"type":"string","description":"The command to run."},` +
	`"timeout":{"type":"number","description":"Milliseconds until the command is killed: 120000 by default, 600000 at most."},` +
	`"description":{"type":"string","description":"What the command does, in a few words."},` +
	`"run_in_background":{"type":"boolean","description":"Return at once and leave the command running, with no timeout."}},` +
	`"required":["command"]}`)

const (
	defaultTimeout = 2 * time.Minute
	maxTimeout     = 10 * time.Minute
)

var errTimedOut = errors.New("the command timed out")

// A Shell is what one session keeps between calls of Bash. The zero value is ready for use.
type Shell struct {
	// Dir may be read or set only while no call runs. Marshalling a *Shell is safe at any time.
	Dir string `json:"dir,omitempty"`
	mu  sync.Mutex
}

// MarshalJSON returns the shell's state.
func (sh *Shell) MarshalJSON() ([]byte, error) {
	return json.Marshal(map[string]string{"dir": sh.Current()})
}

// Current returns Dir, and is safe at any time.
func (sh *Shell) Current() string {
	sh.mu.Lock()
	defer sh.mu.Unlock()
	return sh.Dir
}

// A Result is what the Bash tool says to a model.
type Result struct {
	Text string
	// Failed is set if the exit code is not 0, if the command timed out or was cut off, or if its work in git was undone.
	Failed, TimedOut bool
	// Exited is set if the command ran to its end, which ExitCode then describes.
	Exited   bool
	ExitCode int
}

type bashCall struct {
	command    string
	timeout    time.Duration
	background bool
}

// BashCommand returns the command that a call of Bash would run. If the arguments are not valid, it returns "".
func BashCommand(arguments json.RawMessage) string {
	if call, err := parseBash(arguments); err == nil {
		return call.command
	}
	return ""
}

// parseBash matches argument names exactly, as the policy does. Decoding into a struct would also accept "Command".
func parseBash(arguments json.RawMessage) (call bashCall, err error) {
	var fields map[string]json.RawMessage
	if err := json.Unmarshal(arguments, &fields); err != nil {
		return call, errors.New("the arguments are not a JSON object")
	}
	var milliseconds float64
	field := func(name, kind string, into any) error {
		if raw, ok := fields[name]; ok && json.Unmarshal(raw, into) != nil {
			return fmt.Errorf("%s must be %s", name, kind)
		}
		return nil
	}
	err = cmp.Or(field("command", "a string", &call.command), field("timeout", "a number", &milliseconds),
		field("run_in_background", "true or false", &call.background))
	switch {
	case err != nil:
		return call, err
	case strings.TrimSpace(call.command) == "":
		return call, errors.New("command is missing or empty")
	case strings.ContainsRune(call.command, 0):
		return call, hint.With(errors.New("command holds a NUL character"), `write it as printf '\0'`)
	case len(call.command) > maxArguments:
		return call, hint.With(fmt.Errorf("command is over the limit of %v", plugins.Size(maxArguments)), "put long text in a file with Write")
	case milliseconds < 0:
		return call, errors.New("timeout is negative")
	}
	milliseconds = min(milliseconds, float64(maxTimeout.Milliseconds()))
	call.timeout = cmp.Or(time.Duration(milliseconds*float64(time.Millisecond)), defaultTimeout)
	return call, nil
}

// Bash is the Bash tool. Calls may run in parallel. If progress is not nil, it gets the newest output a few times a
// second. An error means that the command did not run, or that it was killed because ctx ended.
func (sh *Shell) Bash(ctx context.Context, s *Sandbox, arguments json.RawMessage, progress func(text string)) (Result, error) {
	call, err := parseBash(arguments)
	if err != nil {
		return Result{}, err
	}
	in, err := s.acquire(ctx, progress)
	if err != nil {
		return Result{}, err
	}
	defer in.release()
	request := protocol.Run{Script: call.command, Dir: cmp.Or(sh.Current(), in.startDir), Fallback: in.startDir}
	if call.background {
		return s.startJob(ctx, in, request)
	}

	heard := s.listen()
	ctx, cancel := context.WithTimeoutCause(ctx, call.timeout, errTimedOut)
	defer cancel()
	out, live := &output{sandbox: s}, &ticker{report: progress}
	p := in.run(ctx, request, nil, nil)
	drain(io.MultiWriter(out, live), s.pool.options.Scrub(p))
	stopped := context.Cause(ctx)
	live.stop()
	synced := s.syncGit(in)
	text := out.finish()
	lines := slices.Concat([]string{text}, in.explain(p.exit), in.explainNoRepository(text), heard())

	// Only a change of directory is stored, so that a call without a cd does not undo the cd of a parallel call.
	if dir := p.exit.Dir; path.IsAbs(dir) && dir != request.Dir {
		sh.mu.Lock()
		sh.Dir = dir
		sh.mu.Unlock()
	}
	result := Result{Failed: true}
	switch {
	case p.err == nil && p.exit.Code == 0:
		result.Failed, result.Exited = !synced, true
	case errors.Is(stopped, errTimedOut):
		result.TimedOut = true
		lines = append(lines, fmt.Sprintf("The command timed out after %v and was killed. Raise timeout (600000 ms at most), or set run_in_background.", call.timeout))
	case stopped != nil:
		return Result{}, stopped
	case errors.Is(p.err, errCutOff):
		lines = append(lines, hint.Text(p.err))
	case p.err != nil:
		return Result{}, p.err
	default:
		result.Exited, result.ExitCode = true, p.exit.Code
		lines = append(lines, fmt.Sprintf("Exit code %d", p.exit.Code))
	}
	result.Text = cmp.Or(strings.Join(lines, "\n"), "(no output)")
	if lines[0] == "" {
		result.Text = strings.TrimPrefix(result.Text, "\n")
	}
	return result, nil
}

// maxJobs bounds the background jobs of one sandbox.
const maxJobs = 32

// startJob starts a command that outlives the call, with its output in a file.
func (s *Sandbox) startJob(ctx context.Context, in *instance, request protocol.Run) (Result, error) {
	if !in.addJobs(1) {
		return Result{}, hint.With(fmt.Errorf("the sandbox already has %d background jobs", maxJobs), "wait for one, or end one with kill")
	}
	file, err := s.newSaved("job")
	if err != nil {
		in.addJobs(-1)
		return Result{}, fmt.Errorf("save the job's output: %w", err)
	}
	// The call's context covers the job only until it has started.
	life, kill := context.WithCancel(context.WithoutCancel(ctx))
	detach := context.AfterFunc(ctx, kill)
	request.Announce = true
	p := in.run(life, request, nil, nil)
	pid := p.started()
	killed, startErr := !detach(), p.err

	follow := func() {
		defer kill()
		defer in.addJobs(-1)
		drain(file, s.pool.options.Scrub(p))
		s.syncGit(in)
		ending := fmt.Sprintf("ended with exit code %d", p.exit.Code)
		if p.err != nil {
			ending = "ended: " + p.err.Error()
		}
		p.exit.Lingering = false
		file.close("[" + strings.Join(append([]string{"The job " + ending + "."}, in.explain(p.exit)...), " ") + "]")
		if pid != 0 && !killed {
			s.Note(fmt.Sprintf("Background job %d %s. Its output is in %s", pid, ending, file.path))
		}
	}
	if killed || startErr != nil || !s.pool.spawn(follow) {
		kill()
		follow()
		return Result{}, cmp.Or(context.Cause(ctx), startErr, ErrClosed)
	}
	text := fmt.Sprintf("Started background job %d. Its output goes to %s, and its exit code on the last line. To stop it: kill -- -%[1]d", pid, file.path)
	return Result{Text: strings.Join(append([]string{text}, s.listen()()...), "\n")}, nil
}
