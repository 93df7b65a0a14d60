package gitcopy

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/halter/halter/runtime/internal/files"
)

// Submodules are those that some worktrees had when a sandbox started. It is safe for concurrent use.
type Submodules struct {
	repository Repository
	worktrees  []Worktree
	folders    []string

	mu      sync.Mutex
	indexes []fs.FileInfo // of each worktree, when it was last found to have no other submodule
}

// Submodules lists the submodules of some of the repository's worktrees.
func (r Repository) Submodules(worktrees []Worktree) *Submodules {
	s := &Submodules{repository: r, worktrees: worktrees}
	for _, w := range worktrees {
		s.indexes = append(s.indexes, statIndex(w))
		s.folders = append(s.folders, r.submodulesOf(w)...)
	}
	return s
}

// Empty returns the folders of the submodules that are not checked out. They must be read-only, since the host's git
// would enter a repository that a command made there.
func (s *Submodules) Empty() []string {
	return slices.DeleteFunc(slices.Clone(s.folders), func(folder string) bool {
		_, err := os.Lstat(filepath.Join(folder, ".git"))
		return err == nil
	})
}

// Added reports whether the host has since added a submodule, as a pull may do. It is false for nil.
func (s *Submodules) Added() bool {
	if s == nil {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for i, w := range s.worktrees {
		if now := statIndex(w); !same(s.indexes[i], now) {
			if slices.ContainsFunc(s.repository.submodulesOf(w), func(folder string) bool { return !slices.Contains(s.folders, folder) }) {
				return true
			}
			s.indexes[i] = now
		}
	}
	return false
}

func statIndex(w Worktree) fs.FileInfo {
	info, _ := os.Lstat(filepath.Join(w.Dir, "index")) // A new repository has none.
	return info
}

func (r Repository) submodulesOf(w Worktree) (folders []string) {
	indexes, _ := os.ReadDir(w.Dir)
	for _, index := range indexes {
		if index.Name() != "index" && !strings.HasPrefix(index.Name(), "sharedindex.") {
			continue
		}
		entries, _ := parseIndex([]byte(files.ReadGitFile(filepath.Join(w.Dir, index.Name()), maxFile)), r.hashSize())
		for _, e := range entries {
			if e.isSubmodule() && e.name != "" {
				folders = append(folders, filepath.Join(w.Top, e.name))
			}
		}
	}
	return folders
}
