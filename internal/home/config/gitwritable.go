package config

import (
	"crypto/sha256"
	"fmt"
	"os"
	"path/filepath"
)

// gitWritableMark returns the path of the empty file that stands for a folder.
func (h Home) gitWritableMark(realPath string) string {
	return filepath.Join(h.Data, "git-writable", fmt.Sprintf("%x", sha256.Sum256([]byte(realPath))))
}

// MarkGitWritable records that commands can make or change the git folders in a folder.
func (h Home) MarkGitWritable(realPath string) error {
	mark := h.gitWritableMark(realPath)
	if _, err := os.Stat(mark); err == nil {
		return nil
	} else if err := os.MkdirAll(filepath.Dir(mark), 0o700); err != nil {
		return err
	}
	return os.WriteFile(mark, nil, 0o600)
}

// GitWasWritable reports whether [Home.MarkGitWritable] was ever called for a folder, or for one above it.
func (h Home) GitWasWritable(realPath string) bool {
	for dir := realPath; ; dir = filepath.Dir(dir) {
		if _, err := os.Stat(h.gitWritableMark(dir)); err == nil {
			return true
		} else if dir == filepath.Dir(dir) {
			return false
		}
	}
}
