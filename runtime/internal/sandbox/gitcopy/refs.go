package gitcopy

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
)

// Refs are compared by their values, so it makes no difference which of them either side has packed.

// refs maps the name of a ref to an object's id, to "ref: " and another name, or to broken. A missing ref is "".
type refs map[string]string

// broken is the value of a file that git would not have written.
const broken = "?"

// notInRef matches what git-check-ref-format(1) forbids.
var notInRef = lazyregexp.New(`[\x00-\x20\x7f~^:?*[\\]|\.\.|@\{|/[./]|[./]$|\.lock(/|$)`)

func isRef(name string) bool {
	return strings.HasPrefix(name, "refs/") && len(name) < maxName && !notInRef.MatchString(name)
}

func isBranch(name string) bool { return strings.HasPrefix(name, "refs/heads/") && isRef(name) }

func refValue(text string) string {
	text = strings.TrimSpace(text)
	if target, symbolic := strings.CutPrefix(text, "ref: "); symbolic && isRef(target) || commitID.MatchString(text) {
		return text
	}
	return broken
}

func parsePacked(text string) refs {
	all := refs{}
	for line := range strings.Lines(text) {
		if id, name, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " "); isRef(name) && line[0] != '^' {
			all[name] = refValue(id)
		}
	}
	return all
}

// withoutPacked takes a ref out of packed-refs, along with the line that says what a tag points to.
func withoutPacked(text, name string) (rest []byte) {
	dropped := false
	for line := range strings.Lines(text) {
		_, named, _ := strings.Cut(strings.TrimSuffix(line, "\n"), " ")
		if dropped = named == name || dropped && line[0] == '^'; !dropped {
			rest = append(rest, line...)
		}
	}
	return rest
}

// packedRefs parses packed-refs only if it has changed. The caller must not change the result.
func (s *side) packedRefs() (refs, error) {
	if !same(s.packedInfo, s.stat("packed-refs")) {
		v, err := s.read("packed-refs", maxFile)
		if err != nil {
			return nil, err
		}
		s.packed, s.packedInfo = parsePacked(string(v.data)), v.info
	}
	return s.packed, nil
}

func (s *side) looseRef(name string) (string, error) {
	info, err := s.root.Lstat(name)
	switch {
	case isMissing(err) || err == nil && info.IsDir():
		return "", nil
	case err != nil:
		return "", err
	case !info.Mode().IsRegular() || info.Size() > maxLine:
		return broken, nil
	}
	v, err := s.read(name, maxLine)
	if err != nil || v.info == nil {
		return "", err
	}
	return refValue(string(v.data)), nil
}

// readRefs reads the loose refs first, as git does, so that it misses none that is being packed.
func (s *side) readRefs() (refs, error) {
	if info, err := s.root.Lstat("refs"); err != nil || !info.IsDir() {
		return nil, errors.New("the folder of git's refs is gone")
	}
	loose := refs{}
	err := s.walk("refs", isRef, func(name string, _ fs.DirEntry) error {
		if !isRef(name) {
			return nil
		}
		value, err := s.looseRef(name)
		if value != "" {
			loose[name] = value
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	packed, err := s.packedRefs()
	all := make(refs, len(packed)+len(loose))
	maps.Copy(all, packed)
	maps.Copy(all, loose)
	return all, err
}

// swapRef sets or deletes a ref under git's own lock. It fails unless the ref still has the value old.
func (s *side) swapRef(name, old, value string) error {
	if err := s.mkdirs(path.Dir(name)); err != nil {
		return err
	}
	lock := name + ".lock"
	f, err := s.lock(lock, 0o666)
	if err != nil {
		return err
	}
	_, err = f.WriteString(value + "\n")
	loose, looseErr := s.looseRef(name)
	packed, packedErr := s.packedRefs()
	switch err = cmp.Or(err, f.Close(), s.own(lock), looseErr, packedErr); {
	case err != nil:
	case cmp.Or(loose, packed[name]) != old:
		err = fmt.Errorf("another git command has just changed %.200q", name)
	case value == "":
		err = s.deleteRef(name)
	default:
		if err = s.replace(lock, name); err == nil {
			return nil
		}
	}
	_ = s.root.Remove(lock)
	s.removeEmptyParents(name)
	return err
}

// deleteRef holds the lock of packed-refs until the loose ref is gone too, so that git cannot pack it meanwhile.
func (s *side) deleteRef(name string) error {
	lock, err := s.lock("packed-refs.lock", 0o666)
	if err != nil {
		return err
	}
	defer func() { _ = s.root.Remove("packed-refs.lock") }()
	v, err := s.read("packed-refs", maxFile)
	if err := cmp.Or(lock.Close(), err); err != nil {
		return err
	}
	if rest := withoutPacked(string(v.data), name); len(rest) != len(v.data) {
		const next = "packed-refs.new"
		_ = s.root.Remove(next)
		f, err := s.create(next, v.info.Mode().Perm())
		if err != nil {
			return err
		}
		_, err = f.Write(rest)
		if err = cmp.Or(err, f.Sync(), f.Close(), s.own(next)); err == nil {
			err = s.root.Rename(next, "packed-refs")
		}
		if err != nil {
			_ = s.root.Remove(next)
			return err
		}
	}
	if err := s.root.Remove(name); !isMissing(err) {
		return err
	}
	return nil
}

// differences returns the names whose values differ. Those that to lacks come first, as a/b can exist only once a is gone.
func differences(from, to refs) []string {
	var gone, set []string
	for name := range from {
		if to[name] == "" {
			gone = append(gone, name)
		}
	}
	for name, value := range to {
		if from[name] != value {
			set = append(set, name)
		}
	}
	slices.Sort(set)
	return append(gone, set...)
}

func (r refs) set(name, value string) {
	if r[name] = value; value == "" {
		delete(r, name)
	}
}

// clashes reports whether one name would be both a ref and a folder of refs.
func (r refs) clashes(name string) bool {
	for other := range r {
		if short, long := min(name, other), max(name, other); len(long) > len(short) && long[len(short)] == '/' && strings.HasPrefix(long, short) {
			return true
		}
	}
	return false
}

// checkRefs refuses refs whose objects the host does not have in full. A branch must name a commit.
func (f *folder) checkRefs(values refs, names ...string) error {
	var objects []string
	for _, name := range names {
		if id := values[name]; commitID.MatchString(id) && isBranch(name) {
			objects = append(objects, id+"^{commit}")
		} else if commitID.MatchString(id) {
			objects = append(objects, id)
		}
	}
	if err := f.git.checkComplete(objects...); err != nil {
		return err
	}
	for _, name := range names {
		f.checked[values[name]] = true
	}
	return nil
}

// syncRefs carries each ref that a command changed to the host. It then gives the copy the
// host's refs. ours is what the copy had before its objects were returned.
func (f *folder) syncRefs(ours refs, checkedOutElsewhere func() map[string]bool) (moved bool, refusals []string, failed error) {
	theirs, err := f.host.readRefs()
	if err != nil {
		return false, nil, err
	}
	waiting, changed := map[string]bool{}, differences(f.agreed, ours)
	f.checked = map[string]bool{}
	allComplete := f.checkRefs(ours, slices.DeleteFunc(slices.Clone(changed), func(name string) bool { return ours[name] == theirs[name] })...) == nil
	for _, name := range changed {
		var why refusal
		switch value := ours[name]; {
		case value == theirs[name]:
		case value == broken:
			why = "it names neither an object nor a ref"
		case theirs[name] != f.agreed[name] || theirs[name] == "" && theirs.clashes(name):
			why, err = errBothChanged, f.save(value)
		case strings.HasPrefix(strings.ToLower(name), "refs/replace/"):
			why, err = "it would make the host's git show and check out one object in place of another", f.save(value)
		case checkedOutElsewhere()[name]:
			why, err = "that branch is checked out in a worktree outside the workspace", f.save(value)
		default:
			if !allComplete {
				err = f.checkRefs(ours, name)
			}
			if errors.As(err, &why) {
				err = nil
			} else if err == nil {
				if err = f.host.swapRef(name, theirs[name], value); err == nil {
					theirs.set(name, value)
				}
			}
		}
		if err != nil {
			waiting[name], failed, err = true, cmp.Or(failed, err), nil
			continue
		}
		f.agreed.set(name, ours[name])
		if moved = true; why != "" {
			refusals = append(refusals, fmt.Sprintf("Git's change to %.200q was undone, since %s.%s", name, why, f.whereSaved(ours[name])))
		}
	}
	maps.DeleteFunc(theirs, func(_, value string) bool { return value == broken })
	for _, name := range differences(ours, theirs) {
		if waiting[name] {
			continue
		} else if err := f.copy.swapRef(name, ours[name], theirs[name]); err != nil {
			failed = cmp.Or(failed, err)
			continue
		}
		f.agreed.set(name, theirs[name])
		moved = true
	}
	return moved, refusals, failed
}
