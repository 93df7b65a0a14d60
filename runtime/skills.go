package runtime

import (
	"context"
	"encoding/json"

	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/runtime/internal/instructions"
	"github.com/halter/halter/runtime/internal/memories"
	"github.com/halter/halter/runtime/internal/rawjson"
)

// Instructions tells a model where memories are kept, and which skills there are. It may be empty.
func (s *Session) Instructions(ctx context.Context) string {
	v, err := s.view()
	if err != nil {
		return ""
	}
	defer v.release()
	if s.preamble != "" {
		return s.preamble + "\n\n" + v.library.Instructions(ctx)
	}
	return v.library.Instructions(ctx)
}

// ProjectInstructions returns the workspace's AGENTS.md or CLAUDE.md and a list of its skills, as text for a model. Each of
// the two has at most limit bytes. Finding the files counts as a call of Glob, and reading each as a call of Read. None of
// these calls waits for an approval. The notes say what was left out.
func (s *Session) ProjectInstructions(ctx context.Context, limit int) (text string, notes []string) {
	v, err := s.view()
	if err != nil {
		return "", []string{err.Error()}
	}
	defer v.release()
	if !v.Sees("Read") {
		return "", nil
	}
	return instructions.Collect(ctx, limit, func(read instructions.Call) (string, error) {
		e := &endpoint{id: read.Tool, pathArgument: read.PathArgument, annotations: instructions.Annotations, unattended: true}
		result, err := gate(ctx, v, e, Request{Arguments: rawjson.Of(read.Arguments)}, func(ctx context.Context, c *call) (*Result, error) {
			found, err := read.Run(ctx, &c.access, c.Arguments)
			return &Result{Content: []Content{{Type: "text", Text: found}}}, err
		})
		if err != nil {
			return "", err
		}
		return result.Text(), nil
	})
}

// readSkill serves a file of a skill as a resource. Policy sees a call of Read for a stored skill, and
// the skill's own id for a package's. The answer is nil if there is no such file, because a plugin may
// have a resource with the same URI.
func (v *view) readSkill(ctx context.Context, request Request) (json.RawMessage, error) {
	file := memories.SkillPath(request.Name)
	if file == "" {
		return nil, nil
	}
	e := &endpoint{id: "Read"}
	name, _ := memoryfile.SkillOf(file)
	if skill, ok := v.library.ReadableSkills()[name]; ok {
		e.id, e.digest = skill.ID, skill.Digest
	} else if !v.Sees(e.id) {
		return nil, nil
	}
	request.Arguments = rawjson.Of(map[string]string{"file_path": file})
	return gateJSON(ctx, v, e, request, func(ctx context.Context, c *call) (json.RawMessage, error) {
		all := v.library.View(e.id, &c.access.Consent)
		c.access.Used.AddPath(file)
		found, err := all.Get(ctx, file)
		if found == nil {
			return nil, err
		} else if !all.IsPackaged(file) {
			c.access.NotePrivateRead(ctx)
		}
		return memories.SkillResource(request.Name, found, v.Scrubber()), nil
	})
}
