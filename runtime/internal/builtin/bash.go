package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime/internal/access"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/rawjson"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/source"
)

func bash(ctx context.Context, a *access.Access, client *relay.Relay, arguments json.RawMessage) (*source.Result, error) {
	if err := a.CheckCommand(ctx, sandbox.BashCommand(arguments)); err != nil {
		return nil, err
	}
	var progress func(string)
	if client.WantsProgress() {
		reports := 0
		progress = func(text string) {
			reports++
			client.Notify(ctx, relay.Progress, rawjson.Object{"progress": rawjson.Of(reports), "message": rawjson.Of(text)})
		}
	}
	var out sandbox.Result
	text := a.Session.Shell.Current() + string(arguments)
	usesMemories := strings.Contains(text, "/memories") || strings.Contains(text, memoryfile.Skills)
	report, err := a.InSandbox(ctx, usesMemories, func(s *sandbox.Sandbox) (err error) {
		out, err = a.Session.Shell.Bash(ctx, s, arguments, progress)
		return err
	})
	if err != nil {
		return nil, err
	}
	if out.Exited {
		a.Used.SetExitCode(out.ExitCode)
	}
	aboutGit, incomplete := explainUnwritten(out.Text)
	result := source.Text(strings.Join(slices.Concat([]string{out.Text}, aboutGit, explainReadOnly(a, out.Text), report.Sentences), "\n"))
	result.IsError, result.TimedOut = out.Failed || report.Refused || incomplete, out.TimedOut
	return result, nil
}

// unwritten matches what git says of a file that it could not check out. Git then carries on, and may exit with 0.
var unwritten = lazyregexp.New(`(?m)^(error|warning): unable to (?:unlink(?: old)?|create file|create symlink) '?(.{1,300}?)'?: (?:Read-only file system|Device or resource busy|Resource busy)$`)

// explainUnwritten says that a checkout is incomplete, if it is. Git only warns of a file that it could not delete, and
// its index is then right.
func explainUnwritten(output string) (sentences []string, incomplete bool) {
	if !strings.Contains(output, ": unable to ") {
		return nil, false
	}
	for _, match := range unwritten.FindAllStringSubmatch(output, 100) {
		switch name := printable.Word(match[2]); {
		case files.InGitFolder(match[2]):
		case match[1] == "error":
			return []string{"Git did not finish: it could not update " + name + ", since halter protects that path from commands. " +
				"`git status` lists the files that kept their old content. Do not commit them. Either ask the user to run `git restore` on them, or `git add` them and check out the previous branch again."}, true
		case sentences == nil:
			sentences = []string{"Git could not delete " + name + ", since halter protects that path from commands. If the file exists, it is now untracked. Do not commit it."}
		}
	}
	return sentences, false
}

// explainReadOnly names the setting that kept a command from writing, since only a person can change it.
func explainReadOnly(a *access.Access, output string) []string {
	switch w := a.Workspace; {
	case !strings.Contains(output, "Read-only file system"):
	case !w.Writable(a.Rights.Set):
		return []string{"The workspace is read-only, since the sandbox profile " + w.Profile + " has `workspace: read` in halter.yaml."}
	case !strings.Contains(output, ".git/"):
	case strings.Contains(output, "failed to delete") && strings.Contains(output, "/worktrees/"):
		return []string{"halter protects the worktrees that the sandbox cannot see. They still exist on the user's machine."}
	case w.Protected(a.Rights.Set).GitWrite:
	case a.Rights.Config.Sandboxes[w.Profile].Git == config.GitCommit:
		return []string{"Commands may commit, but git's hooks, submodules and list of worktrees are read-only, unless the sandbox profile " + w.Profile + " has `git: write`."}
	default:
		return []string{hint.Text(hint.With(errors.New("the .git folder is read-only"), "halter grant --sandbox %s --git commit", printable.Word(w.Profile)))}
	}
	return nil
}
