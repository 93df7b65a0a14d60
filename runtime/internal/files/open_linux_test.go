package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	wasi "github.com/tetratelabs/wazero/sys"

	"github.com/halter/halter/internal/test/testenv"
)

func TestLstatAgreesWithPackageOS(t *testing.T) {
	folder := t.TempDir()
	at := func(name string) string { return filepath.Join(folder, name) }
	testenv.Must(t, errors.Join(
		os.Mkdir(at("dir"), 0o700), os.Chmod(at("dir"), 0o750|fs.ModeSticky|fs.ModeSetgid),
		os.WriteFile(at("dir/file"), []byte("text"), 0o600), os.Chmod(at("dir/file"), 0o700|fs.ModeSetuid), os.Link(at("dir/file"), at("same")),
		os.Symlink("dir", at("link")), syscall.Mkfifo(at("pipe"), 0o600), syscall.Mknod(at("socket"), syscall.S_IFSOCK|0o600, 0)))
	dir, err := OpenUnguarded(folder)
	testenv.Must(t, err)
	defer dir.Close()
	for _, name := range []string{"dir", "dir/file", "link", "pipe", "socket"} {
		got, err := dir.Lstat(t.Context(), name)
		testenv.Must(t, err)
		want, err := os.Lstat(at(name))
		if testenv.Must(t, err); got.Name() != want.Name() || wasi.NewStat_t(got) != wasi.NewStat_t(want) {
			t.Errorf("%s is %s %v, want %v", name, got.Name(), wasi.NewStat_t(got), wasi.NewStat_t(want))
		}
	}
}
