package files

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync/atomic"

	"golang.org/x/sync/errgroup"
)

// Limits on what Copy copies.
const (
	maxCopiedBytes = 4 << 30
	maxCopiedFiles = 500_000
)

// A Target is a back end that Copy can fill.
type Target interface {
	LinkFS
	Permit(ctx context.Context, name string, perm fs.FileMode) error
}

// Copy copies all folders, files and symbolic links into an empty back end. Of a file's mode it keeps only whether the
// owner may execute it. It copies several files at a time, since each takes a few round trips to a [Remote].
func Copy(ctx context.Context, to Target, from LinkFS) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(32)
	c := &copier{to: to, from: from, group: group}
	err := c.folder(ctx, ".")
	return cmp.Or(group.Wait(), err)
}

type copier struct {
	to    Target
	from  LinkFS
	group *errgroup.Group
	files int
	bytes atomic.Int64
}

func (c *copier) folder(ctx context.Context, folder string) error {
	entries, err := c.from.ReadDir(ctx, folder)
	if err != nil {
		return err
	} else if c.files += len(entries); c.files > maxCopiedFiles {
		return fmt.Errorf("it has more than %d files", maxCopiedFiles)
	}
	for _, entry := range entries {
		switch name := join(folder, entry.Name); {
		case entry.Type.IsDir():
			if err = c.to.Mkdir(ctx, name); err == nil {
				err = c.folder(ctx, name)
			}
		case entry.Type&fs.ModeSymlink != 0:
			c.group.Go(func() error { return c.link(ctx, name) })
		default:
			c.group.Go(func() error { return c.file(ctx, name) })
		}
		if err := cmp.Or(err, ctx.Err()); err != nil {
			return err
		}
	}
	return nil
}

func (c *copier) link(ctx context.Context, name string) error {
	target, err := c.from.Readlink(ctx, name)
	if err != nil {
		return err
	}
	return c.to.Symlink(ctx, target, name)
}

func (c *copier) file(ctx context.Context, name string) error {
	source, err := c.from.Open(ctx, name, os.O_RDONLY)
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	defer source.Close()
	info, err := source.Stat()
	if err != nil {
		return err
	} else if info.Size() > maxCopiedBytes || c.bytes.Add(info.Size()) > maxCopiedBytes {
		return fmt.Errorf("it is larger than %d GiB", maxCopiedBytes>>30)
	}
	copied, err := c.to.Open(ctx, name, os.O_WRONLY|os.O_CREATE|os.O_EXCL)
	if err != nil {
		return fmt.Errorf("%q: %w", name, err)
	}
	// The wrapper hides ReadFrom of an os.File, which would use a small buffer of its own.
	_, err = io.CopyBuffer(struct{ io.Writer }{copied}, io.LimitReader(source, info.Size()), make([]byte, min(info.Size()+1, maxChunk)))
	if err := cmp.Or(err, copied.Close()); err != nil || info.Mode()&0o100 == 0 {
		return err
	}
	return c.to.Permit(ctx, name, 0o500)
}
