package instructions

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path"
	"strings"

	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime/internal/access"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/rawjson"
)

// A Call is a look at the workspace, which roles, the policy and the audit trail see as a call of a file tool.
type Call struct {
	Tool, PathArgument string
	Arguments          map[string]string
	// Run gets the arguments as the policy has judged them.
	Run func(ctx context.Context, a *access.Access, arguments json.RawMessage) (string, error)
}

// Annotations are those of the tools Read and Glob.
var Annotations = json.RawMessage(`{"readOnlyHint":true,"openWorldHint":false}`)

const (
	// maxRead is well over maxGuide, so that a secret at the limit is whole when the gate removes it.
	maxRead = 4 * maxGuide
	// maxEntries is how many entries of a folder of skills are looked at.
	maxEntries = 1000
)

// findCall lists the main files that exist and then the skills' files, one on a line. It does not make the user exposed,
// since the model is shown only the names of files that are then read.
var findCall = Call{
	Tool: "Glob", PathArgument: "path", Run: find,
	Arguments: map[string]string{"path": files.Workspace, "pattern": "{AGENTS.md,CLAUDE.md,.{agents,claude,github}/skills/*/SKILL.md}"},
}

func find(ctx context.Context, a *access.Access, _ json.RawMessage) (string, error) {
	tree, err := a.BuiltinFiles()
	if err != nil {
		return "", err
	}
	var found []string
	add := func(name string) bool {
		p, err := tree.Locate(ctx, name)
		if err == nil {
			_, err = p.Lstat(ctx)
		}
		if errors.Is(err, os.ErrNotExist) {
			return false
		}
		found = append(found, name) // if there is another error, reading the file reports it
		return true
	}
	for _, name := range guides {
		add(name)
	}
	seen := map[string]bool{}
	for _, folder := range skillFolders {
		p, err := tree.Locate(ctx, folder)
		if err != nil {
			continue
		}
		entries, _ := p.ReadDir(ctx) // most projects have no such folder
		for _, entry := range entries[:min(len(entries), maxEntries)] {
			if len(seen) <= maxSkills && !seen[entry.Name] && !entry.Type.IsRegular() && printable.Line(entry.Name) == entry.Name &&
				add(path.Join(folder, entry.Name, memoryfile.SkillFile)) {
				seen[entry.Name] = true
			}
		}
	}
	return strings.Join(found, "\n"), a.VolumeFailure()
}

func readCall(name string) Call {
	return Call{Tool: "Read", PathArgument: "file_path", Arguments: map[string]string{"file_path": name}, Run: read}
}

func read(ctx context.Context, a *access.Access, arguments json.RawMessage) (string, error) {
	tree, err := a.BuiltinFiles()
	fields, malformed := rawjson.Parse(arguments)
	if err = cmp.Or(err, malformed); err != nil {
		return "", err
	}
	p, err := tree.Locate(ctx, fields.Text("file_path"))
	if err != nil {
		return "", err
	}
	a.Used.AddPath(p.Path())
	f, err := p.Open(ctx, os.O_RDONLY)
	if err != nil {
		return "", err
	}
	defer f.Close()
	a.NotePrivateRead(ctx)
	data, err := io.ReadAll(io.LimitReader(f, maxRead))
	if exact, _ := textfile.DecodeExact(data); strings.ContainsRune(exact, 0) {
		return "", errors.New("it is not text")
	}
	return textfile.DecodeLossy(data), err
}
