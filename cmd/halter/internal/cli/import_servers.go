package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/admin/connect"
	"github.com/halter/halter/internal/admin/importer"
	"github.com/halter/halter/internal/admin/install"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

// importServers shows the plan for all servers, and then installs them one by one.
func importServers(ctx context.Context, installer *install.Installer, theirs *importer.Config, client connect.Options, flags importFlags) error {
	if flags.replace && !canEdit(client) {
		return errCannotEdit
	}
	moves, err := installer.PlanMoves(ctx, theirs.Servers, flags.reveal)
	if err != nil {
		return err
	}
	anyLeftOut := showMoves(moves)
	for _, note := range theirs.Notes {
		tell("note: %s", note)
	}
	moves = slices.DeleteFunc(moves, func(m *install.Move) bool { return m.Problem != nil })
	if len(moves) == 0 && anyLeftOut {
		return errors.New("none of the servers can be imported")
	} else if flags.dry {
		return nil
	} else if err := consentToMoves(ctx, moves, flags); err != nil {
		return err
	}
	if flags.yes {
		installer.Ask = nil
	}
	var failure error
	var done []connect.Entry
	for _, m := range moves {
		steps, err := move(ctx, installer, m)
		switch {
		case ctx.Err() != nil:
			return ctx.Err()
		case err != nil:
			complain(fmt.Errorf("%s is left out: %w", m.Name, err))
			failure = errReported
		case len(steps) == 0 && m.Path != nil && !isYAML(m.File):
			done = append(done, connect.Entry{File: m.File, Path: m.Path})
		case flags.replace && len(steps) == 0:
			tell("note: %s: halter cannot edit %s, so take the server out yourself", m.Name, printable.Line(m.File))
		case flags.replace:
			tell("note: %s: the client keeps its own entry until that is done and you import again", m.Name)
		}
	}
	if flags.replace && len(done) > 0 {
		return cmp.Or(replaceServers(client, done), failure)
	} else if len(done) > 0 && canEdit(client) {
		tell("note: The client still starts these servers itself, with their keys. To take them out and connect halter, run: halter import %s --replace", importScope(client))
	}
	return failure
}

var errCannotEdit = hint.With(errors.New("that is not a client's file that halter can edit"), "leave out --replace and --undo")

func isYAML(file string) bool {
	return slices.Contains([]string{".yaml", ".yml"}, strings.ToLower(filepath.Ext(file)))
}

func canEdit(client connect.Options) bool { return client.Client != "" && !isYAML(client.File) }

// importScope returns the arguments of import that name the same servers again.
func importScope(client connect.Options) string {
	switch {
	case client.File != "":
		return printable.Path(client.File)
	case client.Project:
		return strings.ToLower(client.Client) + " --project"
	}
	return strings.ToLower(client.Client)
}

// showMoves prints the plan, and reports whether it leaves out a server that should have moved.
func showMoves(moves []*install.Move) (anyLeftOut bool) {
	s, file := sheet{os.Stderr}, ""
	for _, m := range moves {
		if m.File != file {
			file = m.File
			fmt.Fprintf(s, "From %s:\n", printable.Line(file))
		}
		switch {
		case errors.Is(m.Problem, importer.ErrSkipped):
			fmt.Fprintf(s, "%s: %v\n", m.Name, m.Problem)
		case m.Problem != nil:
			anyLeftOut = true
			fmt.Fprintf(s, "%s cannot be imported\n", m.Name)
			s.field("because", m.Problem.Error())
			s.field("hint", hint.Complete(hint.Of(m.Problem)))
		case m.Installed:
			fmt.Fprintf(s, "%s is installed already, and stays as it is\n", m.Name)
		default:
			s.move(m)
		}
	}
	return anyLeftOut
}

func (s sheet) move(m *install.Move) {
	pairs := func(table map[string]string, separator string) (lines []string) {
		for _, key := range slices.Sorted(maps.Keys(table)) {
			lines = append(lines, key+separator+table[key])
		}
		return lines
	}
	var keys []string
	for i, key := range m.Keys {
		line := key.Stored + " is taken from " + cmp.Or(m.Secrets[i].Origin, "the file")
		if key.Exists {
			line = key.Stored + " is the secret that you have stored"
		} else if !key.HasValue() {
			line = key.Stored + " has no value in the file"
		}
		if m.Secrets[i].NeedsReveal && !m.Grants.Secrets[i].Reveal {
			line += "; the server needs its true value, so add --reveal " + key.Stored
		}
		keys = append(keys, line)
	}
	fmt.Fprintln(s, m.Name)
	s.field("source", m.Source)
	s.field("runs in", m.RunIn)
	s.field("command", m.Bin)
	s.field("args", printable.Words(m.Args))
	s.field("settings", pairs(m.Settings, "=")...)
	s.field("headers", pairs(m.Headers, ": ")...)
	s.field("granted", capabilityLines(m.Grants)...)
	s.field("keys", keys...)
	s.field("hides", strings.Join(m.Hide, ", "))
	s.field("only", strings.Join(m.Only, ", "))
	s.field("note", m.Notes...)
}

// consentToMoves asks for consent, and then for the keys that the file lacks.
func consentToMoves(ctx context.Context, moves []*install.Move, flags importFlags) error {
	moves = slices.DeleteFunc(slices.Clone(moves), func(m *install.Move) bool { return m.Installed })
	if len(moves) == 0 {
		return nil
	}
	doing := "install " + count(len(moves), "server") + " as shown"
	if flags.replace {
		doing += ", and change the client's file"
	}
	if err := consent(ctx, flags.yes, "installing "+count(len(moves), "server"), doing); err != nil || flags.yes {
		return err
	}
	for _, m := range moves {
		for i, key := range m.Keys {
			if key.HasValue() {
				continue
			}
			value, err := askHidden(ctx, "Value of "+key.Stored+" (or Enter to set it later)")
			if err != nil {
				return err
			}
			m.Keys[i].Set(string(value))
		}
	}
	return nil
}

// move installs a server unless it is installed. It prints and returns what the person must still do.
func move(ctx context.Context, installer *install.Installer, m *install.Move) (steps []string, err error) {
	var notes []string
	if !m.Installed {
		plan, err := installer.Move(ctx, m)
		if err != nil {
			return nil, err
		}
		sayInstalled(plan)
		if notes = plan.Notes; len(plan.Entry.Grants.Hosts) == 0 && len(plan.Package.Server.Mentions) > 0 {
			notes = slices.Insert(notes, 0, "its code mentions "+strings.Join(plan.Package.Server.Mentions, ", "))
		}
	}
	steps, err = installer.Unfinished(ctx, m)
	told := slices.Clone(m.Notes)
	for _, note := range slices.Concat(notes, steps) {
		if !slices.Contains(told, note) {
			tell("note: %s: %s", m.Name, printable.Line(note))
			told = append(told, note)
		}
	}
	return steps, err
}

func replaceServers(client connect.Options, entries []connect.Entry) error {
	result, err := connect.Replace(client, entries)
	if err != nil {
		return err
	}
	say("%s, and took out %s", result.Summary, count(len(entries), "server"))
	tellNotes(result.Notes)
	tell("note: halter keeps a copy of the old file, with its keys. To go back, run: halter import %s --undo", importScope(client))
	return nil
}

func undoImport(client connect.Options) error {
	if !canEdit(client) {
		return errCannotEdit
	}
	files, err := connect.Undo(client)
	for _, file := range files {
		say("restored %s", printable.Line(file))
	}
	if err == nil {
		tell("note: The plugins and secrets stay in halter. Restart the client to load its servers.")
	}
	return err
}
