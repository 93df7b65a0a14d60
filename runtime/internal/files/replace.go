package files

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
)

// Replace implements [FS]. It keeps the file's mode and owner. Other halter processes are locked out
// between the comparison and the change; an editor or a shell takes no such lock.
func (d *Dir) Replace(ctx context.Context, name string, data []byte, old Version) error {
	if err := d.check(name, changing); err != nil {
		return err
	}
	if old == (Version{}) {
		if err := d.makeParents(ctx, name); err != nil {
			return err
		}
	}
	return descend(d.root, name, func(parent *os.Root, base string) error {
		draftName := ".halter-" + rand.Text()
		draft, err := openOrCreate(parent, draftName, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
		if err != nil {
			return err
		}
		defer func() { _ = parent.Remove(draftName) }() // it is gone after the rename
		keptOwner, err := fillDraft(draft, parent, base, data)
		if err = errors.Join(err, draft.Close()); err != nil {
			return err
		}
		unlock, err := lock(ctx, parent)
		if err != nil {
			return err
		}
		defer unlock()
		d.replacing.Lock()
		defer d.replacing.Unlock()
		if err := expect(parent, base, old); err != nil {
			return err
		}
		if !keptOwner {
			return overwrite(parent, base, data)
		}
		return parent.Rename(draftName, base)
	})
}

func (d *Dir) makeParents(ctx context.Context, name string) error {
	parent := path.Dir(name)
	if _, err := d.Lstat(ctx, parent); parent == "." || !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := d.makeParents(ctx, parent); err != nil {
		return err
	}
	if err := d.Mkdir(ctx, parent); !errors.Is(err, fs.ErrExist) {
		return err
	}
	return nil
}

// fillDraft sets the mode before the content, so that a private file's text is never open to others.
func fillDraft(draft *os.File, parent *os.Root, base string, data []byte) (keptOwner bool, err error) {
	if info, err := parent.Lstat(base); err == nil && info.Mode().IsRegular() {
		if !copyOwner(draft, info) {
			return false, nil
		}
		// As with any write, set-user-ID and set-group-ID are dropped.
		if err := draft.Chmod(info.Mode().Perm()); err != nil {
			return false, err
		}
	}
	if _, err := draft.Write(data); err != nil {
		return false, err
	}
	return true, draft.Sync()
}

// expect opens the file for writing, so that a mode which forbids that is respected.
func expect(parent *os.Root, base string, want Version) error {
	var have Version
	f, err := openExisting(parent, base, os.O_RDWR)
	if err == nil {
		defer f.Close()
		hash := sha256.New()
		if err := checkRegular(f); err != nil {
			return err
		}
		if _, err := io.Copy(hash, f); err != nil {
			return err
		}
		have = Version(hash.Sum(nil))
	} else if !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if have != want {
		return ErrChanged
	}
	return nil
}

// overwrite is for another user's file, whose owner a new file could not be given.
func overwrite(parent *os.Root, base string, data []byte) error {
	f, err := openExisting(parent, base, os.O_WRONLY)
	if err != nil {
		return err
	}
	if _, err = f.Write(data); err == nil {
		err = f.Truncate(int64(len(data)))
	}
	return errors.Join(err, f.Close())
}
