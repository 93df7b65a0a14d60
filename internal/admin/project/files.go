package project

import (
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/textfile"
)

// Limits on what is read of a project.
const (
	maxDepth   = 2 // folders below the top, which reaches packages/web and cmd/server
	maxEntries = 5000
	maxRead    = 4 << 20 // of one file; the rest is ignored
	maxMatches = 50      // files for one set of patterns
)

// notOwnCode lists the folders whose files say nothing about what the project itself needs.
var notOwnCode = []string{"node_modules", "vendor", "third_party", "testdata", "fixtures", "examples", "docs", "venv", "target", "dist", "build"}

// projectFiles are the regular files near the top of a project. No link leads out of the project.
type projectFiles struct {
	*os.Root
	paths []string // with slashes, shallowest first
}

func openFiles(dir string) (*projectFiles, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	f, seen := &projectFiles{Root: root}, 0
	for queue := []string{"."}; len(queue) > 0 && seen < maxEntries; queue = queue[1:] {
		entries, _ := fs.ReadDir(root.FS(), queue[0]) // A folder that cannot be read needs nothing.
		seen += len(entries)
		for _, entry := range entries {
			name := path.Join(queue[0], entry.Name())
			skipped := strings.ContainsAny(entry.Name()[:1], "._") && entry.Name() != ".devcontainer" && entry.Name() != ".cargo" || slices.Contains(notOwnCode, entry.Name())
			if entry.IsDir() && !skipped && strings.Count(name, "/") < maxDepth {
				queue = append(queue, name)
			} else if info, err := root.Stat(name); err == nil && info.Mode().IsRegular() {
				f.paths = append(f.paths, name)
			}
		}
	}
	return f, nil
}

// named returns the files whose base name matches one of the patterns.
func (f *projectFiles) named(patterns ...string) (found []string) {
	for _, name := range f.paths {
		matches := func(pattern string) bool { ok, _ := path.Match(pattern, path.Base(name)); return ok }
		if len(found) < maxMatches && slices.ContainsFunc(patterns, matches) {
			found = append(found, name)
		}
	}
	return found
}

// text returns the start of a file, or "" if it cannot be read.
func (f *projectFiles) text(name string) string {
	file, err := f.Open(name)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, maxRead))
	return textfile.DecodeLossy(data)
}
