package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
)

// showPackage mounts the spec's package from the host.
func (l *layout) showPackage(spec Spec) (err error) {
	if spec.Package == "" {
		return nil
	}
	if spec.Installing {
		err = giveTo(l.user, spec.Package)
	} else {
		err = os.Chmod(spec.Package, 0o755) // Sandboxes of several users share the folder.
	}
	if err != nil {
		return err
	}
	l.mounts = append(l.mounts, engine.Mount{Host: spec.Package, Path: plugins.FilesFolder, Writable: spec.Installing})
	info, err := l.lstat(spec.Package)
	l.seen = append(l.seen, pathState{path: spec.Package, info: info}) // It is in the cache, which people delete.
	return err
}

// packageOnVolume returns the folder of the volume that holds the copies of an owner's package, and the name of the
// spec's copy in it.
func (s Spec) packageOnVolume() (parent, name string) {
	return path.Join("packages", s.key()), shortHash(s.Package)
}

// copyPackageIn mounts the spec's package from the volume. If the volume lacks it, it is copied there, in place of
// earlier versions.
func (in *instance) copyPackageIn(l *layout) error {
	if in.spec.Package == "" {
		return nil
	}
	parent, name := in.spec.packageOnVolume()
	l.mounts = append(l.mounts, engine.Mount{Host: path.Join(parent, name), Path: plugins.FilesFolder, Writable: in.spec.Installing})
	copies, draft := in.lease.Folder(parent), in.lease.Folder(path.Join(parent, "draft"))
	if _, err := l.lstat(path.Join(parent, name)); !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	onHost, err := files.OpenUnguarded(in.spec.Package)
	if err != nil {
		return err
	}
	defer onHost.Close()
	if err = cmp.Or(copies.Destroy(in.ctx), draft.Make(in.ctx)); err == nil {
		err = files.Copy(in.ctx, draft, onHost)
	}
	if err != nil {
		return fmt.Errorf("copy the package to the volume: %w", err)
	}
	return copies.Rename(in.ctx, "draft", name)
}

// FetchPackage replaces the content of [Spec.Package] with what commands have left in /package. It has nothing to do
// where that folder is mounted from the host.
func (s *Sandbox) FetchPackage(ctx context.Context) error {
	if s.spec.Volume == nil {
		return nil
	}
	lease := s.lease()
	if lease == nil {
		return errors.New("the sandbox is gone")
	} else if err := cmp.Or(files.RemoveAll(s.spec.Package), os.Mkdir(s.spec.Package, 0o755)); err != nil {
		return err
	}
	onHost, err := files.OpenUnguarded(s.spec.Package)
	if err != nil {
		return err
	}
	defer onHost.Close()
	if err := files.Copy(ctx, onHost, lease.Folder(path.Join(s.spec.packageOnVolume()))); err != nil {
		return fmt.Errorf("copy the package from the volume: %w", err)
	}
	return nil
}

// emptyFolders returns the folders of [Spec.Empty] that can be shown, parents first. It leaves out a path with
// punctuation that an engine could read as an option.
func (s Spec) emptyFolders() (all []engine.Temporary) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(s.Empty))) {
		plain := path.Clean(name) == name && !strings.ContainsFunc(name, func(r rune) bool { return r < ' ' || strings.ContainsRune(`,:="\`, r) })
		if plain && (within(name, workspacePath) || s.canShow(name)) {
			all = append(all, engine.Temporary{Path: name, Size: 64 << 20})
		}
	}
	return all
}
