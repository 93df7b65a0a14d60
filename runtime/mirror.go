package runtime

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/memories"
	"github.com/halter/halter/internal/printable"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/mirror"
	"github.com/halter/halter/runtime/internal/sandbox"
)

// allMemories is what the file tools and Bash see of the database.
var allMemories = []plugins.Files{{Path: "/memories", Access: plugins.Write}, {Path: memories.Skills, Access: plugins.Write}}

// inDatabase reports whether a grant is for memories or skills.
func inDatabase(grant plugins.Files) bool {
	return grant.From == "" && memories.Under(path.Clean(grant.Path)) != nil
}

// mirrored returns the folders that a sandbox with some grants has a copy of, each with whether it may write there.
func mirrored(grants []plugins.Files) map[string]bool {
	writable := map[string]bool{}
	for _, grant := range grants {
		if inDatabase(grant) {
			for _, folder := range memories.Under(path.Clean(grant.Path)) {
				writable[folder] = writable[folder] || grant.Access == plugins.Write
			}
		}
	}
	return writable
}

// attachMirror gives a new sandbox its copy of memories and skills.
func (h *Harness) attachMirror(sh *shell, spec *sandbox.Spec) {
	all := slices.Sorted(maps.Keys(sh.shape.mirrored))
	if len(all) == 0 {
		return
	}
	sh.mirror = mirror.New(filepath.Join(h.home.Data, "mirrors"), all)
	for _, folder := range all {
		spec.Copies = append(spec.Copies, sandbox.Mount{Host: filepath.Join(sh.mirror.Dir(), folder), Path: folder, Writable: sh.shape.mirrored[folder]})
	}
}

// withMirror runs a command between the refresh of the sandbox's copy and the storing of its changes.
// It returns a sentence for each change that was not stored.
func (c *call) withMirror(ctx context.Context, sh *shell, uses bool, run func() error) (unstored []string, err error) {
	if sh.mirror == nil {
		return nil, run()
	}
	visit, err := sh.mirror.Enter(ctx, new(c.view()), uses)
	if err != nil {
		return nil, fmt.Errorf("the command did not run, since /memories and /skills could not be copied in: %w", err)
	}
	if visit.Private {
		c.expose(ctx)
	}
	err = run()
	stored, refused := visit.Leave(ctx)
	for _, name := range stored {
		c.used.path(name)
	}
	const most = 10
	for i, r := range refused {
		c.noteDenial(r.Err)
		if line := explainRefusal(sh, r); i < most {
			unstored = append(unstored, line)
		}
	}
	if len(refused) > most {
		unstored = append(unstored, fmt.Sprintf("%d more changes were not stored.", len(refused)-most))
	}
	if len(refused) > 0 && len(stored) > 0 {
		unstored = append(unstored, "The command's other changes were stored.")
	}
	return unstored, err
}

func explainRefusal(sh *shell, r mirror.Refusal) string {
	name, next := printable.Word(r.Path), hint.Of(r.Err)
	line := fmt.Sprintf("The change to %s was not stored: %v.", name, r.Err)
	if errors.Is(r.Err, files.ErrChanged) {
		line, next = fmt.Sprintf("Conflict: %s %v, so this change to it was not stored.", name, r.Err), "read it again, then repeat the change"
	}
	if len(r.Content) > 0 {
		if kept, err := sh.Keep("unstored", r.Content); err == nil {
			line += " What was written is in " + kept
		}
	} else if !r.Undone {
		line += " Only this sandbox has it."
	}
	if next != "" {
		line += "\nhint: " + next
	}
	return line
}
