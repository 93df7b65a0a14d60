package testenv

import (
	"os"
	"path/filepath"
	"testing"
)

// WriteFile writes a file that only its owner can read, and makes the folders above it.
func WriteFile(t testing.TB, path, text string) {
	t.Helper()
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	Must(t, os.WriteFile(path, []byte(text), 0o600))
}

// ReadFile returns the text of a file that must exist.
func ReadFile(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	Must(t, err)
	return string(data)
}

// Installed returns a folder that scripts/clients has filled, such as "node" or "npm/pg".
func Installed(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(Root(), ".cache", "clients", name)
	if _, err := os.Stat(filepath.Join(dir, "installed")); err != nil {
		Missing(t, "the packages for "+name+" that scripts/clients installs")
	}
	return dir
}
