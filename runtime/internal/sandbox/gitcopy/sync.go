package gitcopy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/runtime/internal/files"
)

// The files that are kept the same on both sides. Git takes no command and no path of a program from any file that
// goes back to the host.
var (
	// ofWorktree says what one worktree has checked out, and what it is merging.
	ofWorktree = []string{
		"HEAD", "ORIG_HEAD", "MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "SQUASH_MSG", "CHERRY_PICK_HEAD", "REVERT_HEAD",
	}
	ofRepository = []string{"logs/refs/stash", "config"}
	// These go into the copy and never back.
	settingsOfWorktree   = []string{"config.worktree", sparseFile}
	settingsOfLinked     = []string{"commondir", "gitdir"}
	settingsOfRepository = []string{"info/exclude", "info/attributes"}
)

// A folder is one git folder with its copy.
type folder struct {
	host, copy side
	main       *folder // the folder that has the objects and refs, which all worktrees share
	top, sub   string  // top is "" if the sandbox does not see this folder's worktree
	writable   bool
	guarded    bool // See [Options.NoCredentials].
	hashSize   int

	index     []byte          // the host's, as of the last sync
	leftAlone map[string]bool // the protected paths with tracked files; see [Copy.LeaveAlone]

	// These are set in the main folder only.
	git     hostGit
	agreed  refs            // the refs as they were when both sides last agreed
	checked map[string]bool // the objects that the last sync of the refs found to be complete
	sparse  bool            // Some folder leaves files alone.
	// dropped tells of the first object that failed its check. It and notes are for the next result.
	dropped string
	notes   []string
}

// A refusal says why a change is not carried to the host.
type refusal string

func (r refusal) Error() string { return string(r) }

// logged reports whether HEAD has moved on either side. Only then are the branches' reflogs worth listing.
func (f *folder) logged() bool { return f.host.changed("logs/HEAD") || f.copy.changed("logs/HEAD") }

// syncEach carries some files, and undoes the changes that are refused.
func (f *folder) syncEach(names []string, back bool) (refusals []string, failed error) {
	for _, name := range names {
		err := f.syncFile(name, back && f.writable)
		if why, refused := errors.AsType[refusal](err); refused {
			refusals, err = append(refusals, fmt.Sprintf("Git's change to %s was undone, since %s.", name, why)), f.copyIn(name)
		}
		failed = cmp.Or(failed, err)
	}
	return refusals, failed
}

// syncFiles carries all but the objects, the refs and an index that commands can change.
func (f *folder) syncFiles(branchLogs bool) (refusals []string, failed error) {
	each := func(names []string, back bool) {
		more, err := f.syncEach(names, back)
		refusals, failed = append(refusals, more...), cmp.Or(failed, err)
	}
	seen := f.top != ""
	if !seen || !f.writable {
		each([]string{"index"}, false)
	}
	each(ofWorktree, seen)
	if !f.guarded { // These repeat the address that was given to `git pull`.
		each([]string{"FETCH_HEAD", "logs/HEAD"}, seen)
	}
	each(settingsOfWorktree, false)
	if f == f.main {
		each(ofRepository, true)
		each(settingsOfRepository, false)
	} else {
		each(settingsOfLinked, false)
	}
	if f == f.main && branchLogs && f.writable {
		names := f.host.branchLogs()
		for _, name := range f.copy.branchLogs() {
			if branch := strings.TrimPrefix(name, "logs/"); f.host.synced[name] == nil && f.agreed[branch] == "" && f.agreed.clashes(branch) {
				_ = f.copy.write(name, version{}, f.copy.stat(name)) // The branch was refused, and its log is in another's way.
			} else {
				names = append(names, name)
			}
		}
		names = slices.Compact(slices.Sorted(slices.Values(names)))
		// A deleted log goes first, as it may be in the way of a new one.
		each(slices.DeleteFunc(slices.Clone(names), func(name string) bool { return f.host.synced[name] == nil }), true)
		each(names, true)
	}
	return refusals, failed
}

// undo gives the copy the host's HEAD and index, and takes back the move of their branch, also in ours. It first saves
// the commits that this leaves behind.
func (f *folder) undo(why refusal, ours refs) (sentences string, err error) {
	branch, left := f.host.checkedOut("HEAD"), f.autostashes()
	was := f.main.agreed[branch]
	if ours[branch] != was {
		left = append(left, ours[branch])
	}
	if head := f.copy.checkedOut("HEAD"); head != branch {
		left = append(left, head)
	}
	if err := f.saveAll(left); err != nil {
		return "", err
	}
	if ours[branch] != was {
		if err := f.main.copy.swapRef(branch, ours[branch], was); err != nil {
			return "", err
		}
		ours.set(branch, was)
	}
	for _, name := range unfinished {
		_ = f.copy.root.RemoveAll(name)
	}
	for _, name := range append(slices.Clone(ofWorktree), "index") { // Until the index is back, the next sync tries again.
		if err := f.copyIn(name); err != nil {
			return "", err
		}
	}
	return "halter did not carry this command's changes to HEAD, its branch and the index to the host, since " + string(why) +
		". The files in the workspace were left as they are: see `git status`." + f.whereSaved(left...), nil
}

// syncFile carries a file to the side that has not changed it. It carries it to the host only if back is set.
func (f *folder) syncFile(name string, back bool) error {
	if !back || !f.copy.changed(name) {
		if f.host.changed(name) {
			return f.copyIn(name)
		}
		return nil
	}
	ours, err := f.copy.read(name, maxFile)
	if err != nil {
		return refusal(err.Error())
	}
	if err := f.main.returnObjects(); err != nil {
		return err
	}
	theirs, err := f.host.read(name, maxFile)
	if err != nil {
		return err
	}
	onHost := !same(f.host.synced[name], theirs.info) // A later change makes the write fail.
	switch {
	case name == "index":
		return f.returnIndex(ours, theirs, onHost)
	case name == "config":
		return f.returnUpstreams(ours, theirs, onHost)
	case onHost && (name == "FETCH_HEAD" || name == "ORIG_HEAD" || strings.HasPrefix(name, "logs/") && name != "logs/refs/stash"):
		return f.copyIn(name) // These only record what happened, so a conflict is not worth failing a command for.
	case onHost:
		return cmp.Or(f.saveAll(idsIn(name, ours, theirs)), error(errBothChanged))
	case name == "HEAD" && !isHead(string(ours.data)):
		return refusal("it names neither a branch nor a commit")
	case name == "HEAD" && !strings.HasPrefix(string(ours.data), "ref: "):
		err = f.main.git.checkComplete(strings.TrimSpace(string(ours.data)) + "^{commit}")
	case strings.HasPrefix(name, "logs/"):
		err = f.main.checkLog(ours, theirs)
	case name == "shallow":
		err = f.checkShallow(ours, theirs)
	}
	if err != nil {
		return err
	} else if err := f.host.write(name, ours, theirs.info); err != nil {
		return err
	}
	f.copy.synced[name] = ours.info
	return nil
}

const errBothChanged refusal = "the host's git changed it at the same time"

func (f *folder) copyIn(name string) error {
	v, err := f.host.read(name, maxFile)
	if err != nil {
		return err
	}
	original := v.data
	if f.guarded && (name == "config" || name == "config.worktree") {
		v.data = withoutCredentials(v.data)
	}
	if name == "config" && f.sparse {
		v.data = append(v.data, sparseConfig...)
	}
	if name == "index" && f.marksEntries() && v.info != nil {
		entries, err := parseIndex(v.data, f.hashSize)
		if err != nil {
			return err
		}
		for i, e := range entries {
			entries[i] = f.shown(e)
		}
		if v.data = formatIndex(entries, f.hashSize); f.leftAlone != nil {
			if err := f.copy.write(sparseFile, version{f.sparsePatterns(entries), v.info}, f.copy.stat(sparseFile)); err != nil {
				return err
			}
		}
	}
	if err := f.copy.write(name, v, f.copy.stat(name)); err != nil {
		return err
	}
	if f.host.synced[name] = v.info; name == "index" && f.writable && f.top != "" {
		f.index = original
	}
	return nil
}

func (f *folder) marksEntries() bool { return f.sub != "" || f.leftAlone != nil }

// shown returns an entry as the copy has it. Without the mark, git would take a file that it cannot see to be deleted,
// and would try to update a file that it cannot write.
func (f *folder) shown(e entry) entry {
	if (!e.in(f.sub) || f.leavesAlone(e.name)) && e.flags&stageMask == 0 {
		e.more |= skipWorktree
	}
	return e
}

// returnIndex checks the index of the copy, and carries it to the host.
func (f *folder) returnIndex(ours, theirs version, changedOnHost bool) error {
	entries, err := parseIndex(ours.data, f.hashSize)
	if err != nil {
		return refusal(err.Error())
	} else if ours.info == nil {
		return refusal("the index was deleted")
	}
	old, err := parseIndex(f.index, f.hashSize)
	if err != nil {
		return err
	}
	current := old
	if slices.EqualFunc(entries, old, func(a, b entry) bool { return sameContent(a, b) && a.flags == b.flags && a.more == f.shown(b).more }) {
		// Git has only refreshed the index, as `git status` does. The host's index keeps its caches.
		if f.copy.synced["index"] = ours.info; changedOnHost {
			return f.copyIn("index")
		}
		return nil
	} else if changedOnHost {
		if current, err = parseIndex(theirs.data, f.hashSize); err != nil || !slices.EqualFunc(current, old, sameContent) {
			return refusal("the host's git changed the index at the same time")
		}
	}
	if err := checkEntries(entries, current, f.sub); err != nil {
		return err
	} else if err := f.main.git.checkComplete(newBlobs(entries, current)...); err != nil {
		return err
	} else if f.leftAlone != nil {
		f.unmark(entries, current)
	}
	outside := slices.DeleteFunc(slices.Clone(current), func(e entry) bool { return e.in(f.sub) })
	for i, e := range entries {
		if !e.in(f.sub) {
			entries[i], outside = outside[0], outside[1:]
		}
	}
	data := formatIndex(entries, f.hashSize)
	if err := f.host.write("index", version{data, ours.info}, theirs.info); err != nil {
		return err
	}
	if f.index, f.copy.synced["index"] = data, ours.info; f.marksEntries() {
		return f.copyIn("index") // A command may have cleared the marks.
	}
	return nil
}

// checkEntries refuses an index that would make the host's git run or write what a command chose, or that no longer
// matches the files which the sandbox cannot see.
func checkEntries(entries, old []entry, sub string) error {
	wasSubmodule := make(map[string]bool, len(old))
	for _, e := range old {
		wasSubmodule[e.name] = e.isSubmodule()
	}
	for _, e := range entries {
		was, known := wasSubmodule[e.name]
		if e.isSubmodule() && !was {
			return refusal(fmt.Sprintf("%.200q would be a new submodule, whose config the host's git would obey", e.name))
		} else if !known && (!isPath(strings.ReplaceAll(e.name, `\`, "/")) || files.InGitFolder(e.name)) {
			return refusal(fmt.Sprintf("%.200q is not a path that git may check out", e.name))
		}
	}
	inside := func(e entry) bool { return e.in(sub) }
	if !slices.EqualFunc(slices.DeleteFunc(slices.Clone(entries), inside), slices.DeleteFunc(slices.Clone(old), inside), sameContent) {
		return refusal("it changes files of the repository that lie outside the workspace, which only the user can do")
	}
	return nil
}

var (
	commitID = lazyregexp.New(`^([0-9a-f]{40}|[0-9a-f]{64})$`)
	// plainName matches the names that need no quoting in a config file.
	plainName = lazyregexp.New(`^[\pL\pN_.][-\pL\pN_./+@]*$`)
)

func isPath(name string) bool { return name != "." && fs.ValidPath(strings.ToValidUTF8(name, "_")) }

// isHead reports whether git accepts the text as HEAD. With any other, it would not take the folder for a repository.
func isHead(text string) bool {
	text = strings.TrimSuffix(text, "\n")
	ref, symbolic := strings.CutPrefix(text, "ref: ")
	return symbolic && isBranch(ref) || commitID.MatchString(text)
}

// returnUpstreams carries one kind of setting to the host's config: the upstream of a branch that has none, as
// `git push -u` sets it. The remote must be one that the host knows. Other changes stay in the copy.
func (f *folder) returnUpstreams(ours, theirs version, changedOnHost bool) error {
	known, remotes := upstreams(theirs.data)
	wanted, _ := upstreams(ours.data)
	var added []byte
	for _, branch := range slices.Sorted(maps.Keys(wanted)) {
		u := wanted[branch]
		if known[branch] == (upstream{}) && remotes[u.remote] && isBranch(u.merge) &&
			plainName.MatchString(branch) && plainName.MatchString(u.remote) && plainName.MatchString(u.merge) {
			added = fmt.Appendf(added, "[branch \"%s\"]\n\tremote = %s\n\tmerge = %s\n", branch, u.remote, u.merge)
		}
	}
	if added != nil && len(theirs.data)+len(added) < files.MaxGitConfig {
		text := strings.TrimSuffix(string(theirs.data), "\n") + "\n" + string(added)
		if err := f.host.write("config", version{[]byte(text), ours.info}, theirs.info); err != nil {
			return err
		}
	}
	if f.copy.synced["config"] = ours.info; changedOnHost {
		return f.copyIn("config")
	}
	return nil
}

type upstream struct{ remote, merge string }

func upstreams(config []byte) (byBranch map[string]upstream, remotes map[string]bool) {
	byBranch, remotes = map[string]upstream{}, map[string]bool{".": true}
	for s := range files.GitSettings(string(config[:min(len(config), files.MaxGitConfig)])) {
		switch u := byBranch[s.Subsection]; s.Section + "." + s.Key {
		case "remote.url":
			remotes[s.Subsection] = true
		case "branch.remote":
			byBranch[s.Subsection] = upstream{s.Value, u.merge}
		case "branch.merge":
			byBranch[s.Subsection] = upstream{u.remote, s.Value}
		}
	}
	return byBranch, remotes
}
