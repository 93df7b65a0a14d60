package project

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
	"github.com/moby/patternmatcher/ignorefile"

	"github.com/halter/halter/internal/format/textfile"
)

const (
	packedDockerfile = ".halter.Dockerfile"
	// Limits on a build's context.
	maxContextBytes = 2 << 30
	maxContextFiles = 200_000
)

// pack writes the build's context as a tar archive. Links stay links, and the hidden paths are left out.
func (s *ImageSource) pack(w io.Writer, hidden []string) error {
	archive := tar.NewWriter(w)
	if s.Context != "" {
		if err := s.packContext(archive, hidden); err != nil {
			return err
		}
	}
	if err := archive.WriteHeader(&tar.Header{Name: packedDockerfile, Mode: 0o644, Size: int64(len(s.Dockerfile))}); err != nil {
		return err
	} else if _, err := io.WriteString(archive, s.Dockerfile); err != nil {
		return err
	}
	return archive.Close()
}

func (s *ImageSource) packContext(archive *tar.Writer, hidden []string) error {
	// A command may be running, and could have replaced the context with a link since it was checked.
	top, err := os.OpenRoot(s.top)
	if err != nil {
		return err
	}
	defer top.Close()
	relative, _ := filepath.Rel(s.top, s.Context)
	root, err := top.OpenRoot(relative)
	if err != nil {
		return err
	}
	defer root.Close()
	ignored, err := readIgnored(root)
	if err != nil {
		return fmt.Errorf(".dockerignore: %w", err)
	}
	for i := range hidden {
		hidden[i] = realPath(hidden[i])
	}
	var bytes, count int64
	return fs.WalkDir(root.FS(), ".", func(name string, entry fs.DirEntry, walkErr error) error {
		if name == "." {
			return walkErr
		}
		isHidden := slices.Contains(hidden, filepath.Join(s.Context, name)) || name == packedDockerfile
		isIgnored, err := ignored.MatchesOrParentMatches(name)
		switch {
		case err != nil:
			return err
		case entry.IsDir() && (isHidden || isIgnored && !ignored.Exclusions()):
			return fs.SkipDir
		case isHidden || isIgnored || entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0:
			return nil
		}
		info, err := entry.Info()
		if err = errors.Join(walkErr, err); err != nil {
			return err
		} else if bytes, count = bytes+info.Size(), count+1; bytes > maxContextBytes || count > maxContextFiles {
			return fmt.Errorf("it has more than %d GiB or %d files", maxContextBytes>>30, maxContextFiles)
		}
		return packFile(archive, root, name, info)
	})
}

func readIgnored(root *os.Root) (*patternmatcher.PatternMatcher, error) {
	var data []byte
	if info, err := root.Stat(".dockerignore"); err == nil && (!info.Mode().IsRegular() || info.Size() > maxRecipe) {
		return nil, fmt.Errorf("it is not a file of up to %d KiB", maxRecipe>>10)
	} else if data, err = root.ReadFile(".dockerignore"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	patterns, err := ignorefile.ReadAll(strings.NewReader(textfile.DecodeLossy(data)))
	if err != nil {
		return nil, err
	}
	return patternmatcher.New(patterns)
}

func packFile(archive *tar.Writer, root *os.Root, name string, info fs.FileInfo) (err error) {
	header := &tar.Header{Name: name, Mode: int64(info.Mode().Perm()), ModTime: info.ModTime()}
	switch {
	case info.IsDir():
		header.Typeflag = tar.TypeDir
		return archive.WriteHeader(header)
	case info.Mode()&fs.ModeSymlink != 0:
		if header.Linkname, err = root.Readlink(name); err != nil {
			return err
		}
		header.Typeflag = tar.TypeSymlink
		return archive.WriteHeader(header)
	}
	file, err := root.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	header.Size = info.Size()
	if err = archive.WriteHeader(header); err == nil {
		_, err = io.CopyN(archive, file, header.Size)
	}
	return err
}
