package main

import (
	"os"
	"path/filepath"
)

// writeDotfiles puts a profile's files in the home folder. The shim does this, and not the harness, because an earlier
// command may have left a link at such a path. A file that cannot be written must not keep the sandbox from starting,
// since only a command can clear what is in its way.
func writeDotfiles(texts map[string]string) {
	for path, text := range texts {
		_ = os.MkdirAll(filepath.Dir(path), 0o755)
		_ = os.Remove(path)
		_ = os.WriteFile(path, []byte(text), 0o644)
	}
}
