package gitcopy

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
)

// savedRefs is where the host keeps a commit that would otherwise end with the copy. Each ref is named for its commit.
const savedRefs = "refs/halter/saved/"

// save keeps a commit in the host's repository. It ignores any text but the id of an object that the host has in full.
func (f *folder) save(id string) error {
	if id = strings.TrimSpace(id); !commitID.MatchString(id) || f.isSaved(id) {
		return nil
	}
	if err := f.main.git.checkComplete(id); errors.As(err, new(refusal)) {
		return nil
	} else if err != nil {
		return err
	}
	return f.main.host.swapRef(savedRefs+id, "", id)
}

func (f *folder) isSaved(id string) bool {
	loose, _ := f.main.host.looseRef(savedRefs + id)
	packed, _ := f.main.host.packedRefs()
	return cmp.Or(loose, packed[savedRefs+id]) != ""
}

func (f *folder) whereSaved(ids ...string) (sentences string) {
	for _, id := range ids {
		if id = strings.TrimSpace(id); commitID.MatchString(id) && f.isSaved(id) {
			sentences += " A commit that this left behind is kept as " + savedRefs + id + "."
		}
	}
	return sentences
}

// autostashes returns the ids under which an unfinished rebase or merge has put away uncommitted work.
func (f *folder) autostashes() []string {
	return []string{f.copy.line("rebase-merge/autostash"), f.copy.line("rebase-apply/autostash"), f.copy.line("MERGE_AUTOSTASH")}
}

// idsIn returns the commits that only our version of a file names. The file is the list of stashes, or one like HEAD.
func idsIn(name string, ours, theirs version) (ids []string) {
	if name != "logs/refs/stash" {
		return []string{string(ours.data)}
	}
	known := map[string]bool{}
	for i, v := range []version{theirs, ours} {
		for line := range strings.Lines(string(v.data)) {
			if fields := strings.Fields(line); len(fields) > 1 && !known[fields[1]] {
				if known[fields[1]] = true; i > 0 && len(ids) < maxLogs {
					ids = append(ids, fields[1])
				}
			}
		}
	}
	return ids
}

// saveAll returns the objects first, so that the host has the commits that it saves.
func (f *folder) saveAll(ids []string) error {
	if err := f.main.returnObjects(); err != nil {
		return err
	}
	for _, id := range ids {
		if err := f.save(id); err != nil {
			return err
		}
	}
	return nil
}

// originFile lies beside the copies, where no command can reach it, and holds an origin.
const originFile = "git-origin.json"

// An origin says which repository the copies in a folder stand in for.
type origin struct {
	hostGit
	Copies   []string // The first has the objects and refs.
	UID, GID int
}

func (c *Copy) writeOrigin() error {
	o := origin{hostGit: c.folders[0].git, UID: c.options.UID, GID: c.options.GID}
	for _, f := range c.folders {
		o.Copies = append(o.Copies, filepath.Base(f.copy.dir))
	}
	data, err := json.Marshal(o)
	return cmp.Or(err, os.WriteFile(filepath.Join(c.options.Parent, originFile), data, 0o600))
}

// Rescue saves the commits and stashes that only an abandoned copy has. It moves none of the host's refs. parent is the
// copy's [Options.Parent], which can be deleted if there is no error.
func Rescue(parent string) error {
	var o origin
	data, _ := os.ReadFile(filepath.Join(parent, originFile)) // Only a copy that commands can write has one.
	if known := json.Unmarshal(data, &o) == nil && len(o.Copies) > 0; !known || !isReal(filepath.Join(o.Common, "refs")) {
		return nil
	}
	if err := o.rescue(parent); err != nil {
		return fmt.Errorf("%s may hold commits that could not be saved in %s: %w", parent, o.Common, err)
	}
	return os.Remove(filepath.Join(parent, originFile))
}

func (o origin) rescue(parent string) error {
	main, options := &folder{git: o.hostGit}, Options{UID: o.UID, GID: o.GID}
	main.main = main
	defer main.host.close()
	if err := main.host.open(o.Common, options); err != nil {
		return err
	}
	var ids []string
	for i, name := range o.Copies {
		f := main
		if i > 0 {
			f = &folder{}
		}
		if err := f.copy.open(filepath.Join(parent, name), options); err != nil {
			return err
		}
		defer f.copy.close()
		ids = append(append(ids, f.autostashes()...), f.copy.line("HEAD"))
	}
	theirs, err := main.host.readRefs()
	if err != nil {
		return err
	}
	ours, _ := main.copy.readRefs() // A command may have wrecked the refs. The objects are still worth saving.
	for name, id := range ours {
		if id != theirs[name] && !strings.HasPrefix(name, "refs/remotes/") {
			ids = append(ids, id)
		}
	}
	stashes, _ := main.copy.read("logs/refs/stash", maxFile)
	known, _ := main.host.read("logs/refs/stash", maxFile)
	return main.saveAll(append(ids, idsIn("logs/refs/stash", stashes, known)...))
}
