package sandbox

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
)

// Clear ends every sandbox of a [Spec.Place], also those of other processes, and deletes their home
// folders and saved output.
func (p *Pool) Clear(ctx context.Context, place string) error {
	if err := p.endOwn(ctx, place); err != nil {
		return err
	}
	all, err := p.List(ctx)
	for _, info := range all {
		if info.Workspace == place {
			err = errors.Join(err, p.remove(ctx, info))
		}
	}
	if err != nil {
		return err
	}
	for _, kind := range []string{"homes", "outputs"} {
		parent := filepath.Join(p.options.Dir, kind)
		entries, _ := os.ReadDir(parent) // it is made at first use
		for _, entry := range entries {
			if strings.HasPrefix(entry.Name(), shortHash(place)) {
				err = errors.Join(err, RemoveAll(filepath.Join(parent, entry.Name())))
			}
		}
	}
	return err
}

func (p *Pool) endOwn(ctx context.Context, place string) error {
	for {
		left := false
		p.mu.Lock()
		for in := range p.instances {
			if in.spec.Place == place {
				in.end(errors.New("the workspace was removed"))
				left = true
			}
		}
		if p.changed == nil {
			p.changed = make(chan struct{})
		}
		changed := p.changed
		p.mu.Unlock()
		if !left {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

// RemoveAll deletes a folder that commands have written to. They leave read-only folders, as Go's
// module cache is, at which os.RemoveAll gives up.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = os.Chmod(dir, 0o700)
	if root, err := os.OpenRoot(dir); err == nil {
		_ = fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, err error) error {
			if err == nil && entry.IsDir() {
				_ = root.Chmod(name, 0o700)
			}
			return nil
		})
		root.Close()
	}
	return os.RemoveAll(dir)
}
