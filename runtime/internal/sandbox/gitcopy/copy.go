package gitcopy

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"sync"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/runtime/internal/files"
)

// Options configure a [Copy].
type Options struct {
	// Parent is the folder in which the copy is made.
	Parent string
	// Unfinished is the folder that keeps the state of an unfinished rebase or cherry-pick for the next copy.
	Unfinished string
	// Writable is set if commands may commit.
	Writable bool
	// NoCredentials leaves out all that may hold a token: most of the config, the hooks, the reflog of HEAD, and the git
	// folders of submodules and other worktrees. It cannot be combined with Writable.
	NoCredentials bool
	// At is the path of the repository's common git folder in the sandbox.
	At string
	// Nested lists the linked worktrees that lie in the workspace.
	Nested []Worktree
	// UID and GID own the files that are made, if halter runs as root.
	UID, GID int
}

// A Mount shows Source at the place that At has on the host. Without a Source, it shows an empty folder.
type Mount struct {
	Source, At string
	Writable   bool
}

// A Copy stands in for a repository's git folders in one sandbox. It is safe for concurrent use.
type Copy struct {
	// Mounts make the copy look like the repository. Parents come first.
	Mounts []Mount

	options Options
	common  string
	bare    bool
	mu      sync.Mutex
	folders []*folder // nil once the copy is closed
	deleted bool      // A command has deleted the copy, or a part that git never deletes.
}

// unfinished names the folders of an operation that has stopped halfway. They can name commands, so the host's git never sees them.
var unfinished = []string{"rebase-merge", "rebase-apply", "sequencer"}

const alternates = "objects/info/alternates"

var errDeleted = errors.New("a command deleted the git folder, which is only a copy of the user's; the next command gets a new one")

// New copies what git needs of a repository.
func New(r Repository, options Options) (_ *Copy, err error) {
	if r.setting("extensions", "refstorage") == "reftable" {
		return nil, errors.New("the repository keeps its refs in a reftable")
	}
	c := &Copy{options: options, common: r.Common, bare: r.setting("core", "bare") == "true"}
	defer func() {
		if err != nil {
			c.discard()
		}
	}()
	hashSize := r.hashSize()
	main := &folder{hashSize: hashSize}
	if options.Writable {
		main.git = hostGit{Common: r.Common, Partial: r.setting("remote", "promisor") == "true" || r.setting("extensions", "partialclone") != ""}
		if main.git.Program, err = Program(r.Top); err != nil {
			return nil, err
		}
	}
	worktrees := options.Nested
	if r.Dir == r.Common {
		main.top, main.sub = r.Top, r.Sub
	} else {
		worktrees = append([]Worktree{r.Worktree}, worktrees...)
	}
	if err := c.add(main, r.Common); err != nil {
		return nil, err
	} else if err := c.prepareShared(main); err != nil {
		return nil, err
	}
	for _, w := range worktrees {
		f := &folder{hashSize: hashSize, top: w.Top}
		if w == r.Worktree {
			f.sub = r.Sub
		}
		if err := cmp.Or(c.add(f, w.Dir), main.copy.mkdirs(filepath.Join("worktrees", filepath.Base(w.Dir)))); err != nil {
			return nil, err
		}
	}
	if config.Inside(r.Top, r.Common) { // A bare repository may hold its worktrees, and a mount needs a folder to go on.
		name, _ := filepath.Rel(r.Common, r.Top)
		if err := main.copy.mkdirs(filepath.Join(name, r.Sub)); err != nil {
			return nil, err
		}
	}
	if _, err := c.sync(); err != nil {
		return nil, err
	} else if !options.Writable {
		return c, nil
	}
	for _, f := range c.checkouts() {
		if _, err := parseIndex(f.index, hashSize); err != nil {
			return nil, err
		}
	}
	if err := c.writeOrigin(); err != nil {
		return nil, err
	}
	for _, f := range c.checkouts() {
		if kept := c.keptFor(f); files.ReadGitFile(filepath.Join(kept, "HEAD"), maxLine) == f.host.line("HEAD") {
			moveUnfinished(kept, f.copy.dir)
		}
	}
	return c, nil
}

// add makes the empty copy of one git folder.
func (c *Copy) add(f *folder, dir string) error {
	made, err := os.MkdirTemp(c.options.Parent, "git")
	if err != nil {
		return err
	}
	c.folders = append(c.folders, f)
	f.copy.dir, f.main, f.writable, f.guarded = made, c.folders[0], c.options.Writable, c.options.NoCredentials
	c.Mounts = append(c.Mounts, Mount{made, dir, f.writable})
	if err := cmp.Or(f.host.open(dir, c.options), f.copy.open(made, c.options)); err != nil {
		return err
	}
	return f.copy.own(".")
}

// checkouts returns the folders whose HEAD and index commands can change.
func (c *Copy) checkouts() []*folder {
	return slices.DeleteFunc(slices.Clone(c.folders), func(f *folder) bool { return !f.writable || f.top == "" })
}

// prepareShared gives the copy objects and refs of its own, and mounts the host's folders in it. No such mount is writable.
func (c *Copy) prepareShared(f *folder) error {
	if err := cmp.Or(f.copy.mkdirs("objects/info"), f.copy.mkdirs("objects/pack"), f.copy.mkdirs("refs/heads"), f.copy.mkdirs("refs/tags"),
		f.copy.root.WriteFile(alternates, []byte(path.Join(c.options.At, "host/objects")+"\n"), 0o666), f.copy.own(alternates), f.copyIn("packed-refs")); err != nil {
		return err
	}
	packed, err := f.copy.packedRefs()
	if err != nil {
		return err
	}
	f.agreed = refs{}
	maps.Copy(f.agreed, packed)

	places := []string{"host/objects", "host/lfs"} // Git LFS looks for its files beside an alternate.
	if !f.guarded {
		places = append(places, "hooks", "modules", "worktrees")
	}
	for _, place := range places {
		source, at := filepath.Join(c.common, path.Base(place)), filepath.Join(c.common, place)
		var err error
		if target, linkErr := os.Readlink(source); linkErr == nil && place == "hooks" {
			err = f.copy.root.Symlink(target, place)
		} else if info, statErr := os.Lstat(source); statErr == nil && info.IsDir() {
			c.Mounts, err = append(c.Mounts, Mount{Source: source, At: at}), f.copy.mkdirs(place)
		} else if place == "worktrees" && f.writable { // A worktree that a command added would end with the copy.
			c.Mounts, err = append(c.Mounts, Mount{At: at}), f.copy.mkdirs(place)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Sync carries the changes of each side to the other. It returns a sentence for each change of a command's that did
// not reach the host, and notes on those that did. It does nothing on a nil or closed copy.
func (c *Copy) Sync() (problems, notes []string) {
	if c == nil {
		return nil, nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	problems, err := c.sync()
	if len(c.folders) > 0 {
		main := c.folders[0]
		if main.dropped != "" {
			problems = slices.Insert(problems, 0, main.dropped)
		}
		notes, main.notes, main.dropped = main.notes, nil, ""
	}
	if err != nil {
		problems = append(problems, "Git's state in the sandbox and on the host may differ until a later command, since "+err.Error()+".")
	}
	return problems, notes
}

// Deleted reports whether a command has deleted the copy, which then carries nothing more. It is false for nil.
func (c *Copy) Deleted() bool {
	if c == nil {
		return false
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.deleted
}

// sync carries the objects, the indexes, the refs and the rest, in that order. Wherever it stops, the host has the
// objects that its refs name, and no branch has moved without its index.
func (c *Copy) sync() (refusals []string, failed error) {
	if len(c.folders) == 0 {
		return nil, nil
	}
	main := c.folders[0]
	// After `rm -rf .git; git init`, every branch would seem to have been deleted on purpose.
	if c.deleted = c.deleted || main.copy.stat(alternates) == nil; c.deleted {
		return nil, errDeleted
	}
	wasPacked := main.copy.packedInfo != nil
	ours, err := main.copy.readRefs()
	if err := cmp.Or(err, main.returnObjects()); err != nil {
		return nil, err
	}
	if wasPacked && main.copy.packedInfo == nil { // Git never deletes packed-refs, so the missing refs are restored.
		maps.DeleteFunc(main.agreed, func(name, _ string) bool { return ours[name] == "" })
	}
	if refusals, err = main.syncEach([]string{"shallow"}, true); err != nil { // It says which objects a ref needs.
		return refusals, err
	}
	for _, f := range c.checkouts() {
		err := f.syncFile("index", true)
		if why, refused := errors.AsType[refusal](err); refused {
			var sentences string
			if sentences, err = f.undo(why, ours); err == nil {
				refusals = append(refusals, sentences)
			}
		}
		if err != nil {
			return refusals, err
		}
	}
	moved, more, failed := main.syncRefs(ours, sync.OnceValue(c.checkedOutElsewhere))
	refusals = append(refusals, more...)
	logged := moved || slices.ContainsFunc(c.folders, (*folder).logged)
	for _, f := range c.folders {
		more, err := f.syncFiles(logged)
		refusals, failed = append(refusals, more...), cmp.Or(failed, err)
	}
	return refusals, failed
}

// checkedOutElsewhere returns the branches of the worktrees whose files commands cannot change.
func (c *Copy) checkedOutElsewhere() map[string]bool {
	host, branches := &c.folders[0].host, map[string]bool{}
	if !c.bare {
		branches[host.checkedOut("HEAD")] = true
	}
	linked, _ := os.ReadDir(filepath.Join(c.common, "worktrees")) // Most repositories have none.
	for _, w := range linked {
		branches[host.checkedOut("worktrees/"+w.Name()+"/HEAD")] = true
	}
	for _, f := range c.checkouts() {
		delete(branches, f.host.checkedOut("HEAD"))
	}
	return branches
}

// HandOver carries the changes to the host, and sets an unfinished rebase aside for the next copy.
func (c *Copy) HandOver() {
	if c == nil {
		return
	}
	c.Sync()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, f := range c.checkouts() {
		if f.saveAll(f.autostashes()) != nil { // The next copy drops the rebase if HEAD has moved.
			continue
		}
		kept := c.keptFor(f)
		_ = files.RemoveAll(kept)
		if moveUnfinished(f.copy.dir, kept) {
			_ = os.WriteFile(filepath.Join(kept, "HEAD"), []byte(f.host.line("HEAD")), 0o600)
		}
	}
}

// Close carries the last changes to the host, and deletes the copy. No command may be running. After an error, the copy
// is left for [Rescue].
func (c *Copy) Close() error {
	if c == nil {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	_, err := c.sync()
	for _, f := range c.checkouts() {
		err = cmp.Or(err, f.saveAll(f.autostashes()))
	}
	if err != nil {
		if err := Rescue(c.options.Parent); err != nil {
			c.release()
			return err
		}
	}
	_ = os.Remove(filepath.Join(c.options.Parent, originFile))
	c.discard()
	return nil
}

func (c *Copy) discard() {
	folders := c.folders
	c.release()
	for _, f := range folders {
		_ = files.RemoveAll(f.copy.dir)
	}
}

func (c *Copy) release() {
	for _, f := range c.folders {
		f.host.close()
		f.copy.close()
	}
	c.folders = nil
}

func (c *Copy) keptFor(f *folder) string {
	return filepath.Join(c.options.Unfinished, filepath.Base(f.host.dir))
}

// moveUnfinished only renames, so it follows no link that a command made.
func moveUnfinished(from, to string) (moved bool) {
	for _, name := range unfinished {
		if _, err := os.Lstat(filepath.Join(from, name)); err == nil && os.MkdirAll(to, 0o700) == nil {
			moved = os.Rename(filepath.Join(from, name), filepath.Join(to, name)) == nil || moved
		}
	}
	return moved
}
