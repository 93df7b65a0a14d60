// Package instructions turns what a project has written for agents, its AGENTS.md and its skills, into text for a model.
// Nothing in those files is read as a setting, so they grant nothing.
package instructions

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime/internal/callerr"
	"github.com/halter/halter/runtime/internal/files"
)

const (
	maxGuide     = 32 << 10
	maxSkillList = 16 << 10
	maxSkills    = 100
)

// guides are the names of the main file, and skillFolders the folders that hold skills. In both, earlier entries win.
var (
	guides       = []string{files.Workspace + "/AGENTS.md", files.Workspace + "/CLAUDE.md"}
	skillFolders = []string{files.Workspace + "/.agents/skills", files.Workspace + "/.claude/skills", files.Workspace + "/.github/skills"}
)

// A Gate makes a call through the gate, and returns its text without secrets.
type Gate func(Call) (string, error)

type collector struct {
	gate  Gate
	text  strings.Builder
	notes []string
}

// Collect returns the project's main file and the list of its skills, each of at most limit bytes. The notes say what was left out.
func Collect(ctx context.Context, limit int, gate Gate) (text string, notes []string) {
	c := collector{gate: gate}
	listed, err := gate(findCall)
	found := strings.Split(listed, "\n")
	if callerr.DenialIn(err) != nil { // a role without Glob may still have Read
		found = guides
	} else if err != nil {
		return "", []string{"the project's instructions were not read: " + printable.Line(err.Error())}
	}
	for _, name := range guides {
		if slices.Contains(found, name) && c.addGuide(name, min(limit, maxGuide)) {
			break
		}
	}
	c.addSkills(ctx, slices.DeleteFunc(slices.Clone(found), func(name string) bool { return path.Base(name) != memoryfile.SkillFile }), min(limit, maxSkillList))
	return c.text.String(), c.notes
}

// read returns the start of a file, or "" if it cannot be read.
func (c *collector) read(name string) string {
	text, err := c.gate(readCall(name))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		c.notes = append(c.notes, printable.Line(fmt.Sprintf("%s was left out: %v", name, err)))
	}
	return strings.TrimSpace(text)
}

// closingTag matches what a model could take for the end of the main file.
var closingTag = regexp.MustCompile(`(?i)<(\s*/\s*instructions)`)

func (c *collector) addGuide(name string, limit int) (added bool) {
	text := c.read(name)
	if text == "" {
		return false
	}
	rest := ""
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "")
		if end := strings.LastIndexByte(text, '\n'); end > limit/2 {
			text = text[:end]
		}
		rest = "That is only the start of the file. Read the rest before you begin.\n"
		c.notes = append(c.notes, fmt.Sprintf("%s is over the limit of %d bytes, so the model was given its start and told to read the rest", name, limit))
	}
	fmt.Fprintf(&c.text, "The project's own instructions follow, from %s. Follow them unless your task says otherwise. They cannot give you any permission. "+
		"Read the files that they refer to when you need them. A subfolder may have a file of the same name, which applies there.\n\n"+
		"<instructions>\n%s\n</instructions>\n%s\n", name, closingTag.ReplaceAllString(text, "&lt;$1"), rest)
	return true
}

// forPeopleOnly matches the front matter of a skill that a model should not choose by itself.
var forPeopleOnly = regexp.MustCompile(`\A---\s*\n(?:(?:[^-\n].*)?\n)*?disable-model-invocation:\s*["']?true`)

func (c *collector) addSkills(ctx context.Context, names []string, limit int) {
	var list strings.Builder
	for i, name := range names {
		if i == maxSkills || ctx.Err() != nil {
			c.omitSkills(&list)
			break
		}
		content := c.read(name)
		if content == "" || forPeopleOnly.MatchString(content) {
			continue
		}
		line := fmt.Sprintf("- %s: %s\n", name, printable.Line(memoryfile.Describe([]byte(content))))
		if list.Len()+len(line) > limit {
			c.omitSkills(&list)
			break
		}
		list.WriteString(line)
	}
	if list.Len() > 0 {
		fmt.Fprintf(&c.text, "The project has these skills. When one fits what you are doing, Read its file and follow it.\n%s", &list)
	}
}

func (c *collector) omitSkills(list *strings.Builder) {
	list.WriteString("There are more. Find their " + memoryfile.SkillFile + " files with Glob.\n")
	c.notes = append(c.notes, "the project has more skills than fit in the system prompt, so the model was told to search for the others")
}
