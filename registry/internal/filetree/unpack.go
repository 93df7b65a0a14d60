package filetree

import (
	"archive/tar"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"strings"

	"github.com/halter/halter/registry/internal/oci"
)

// Unpack writes the files of an archive into dir, which must be empty. Every user can read them, because a sandbox may
// run as another user. It reads packed to its end, so a reader that checks a digest has checked it.
func Unpack(packed io.Reader, dir string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	stream, err := oci.Decompress(packed)
	if err != nil {
		return err
	}
	defer stream.Close()
	// Headers take room that the sizes of the files do not count.
	archive, room, folders := tar.NewReader(io.LimitReader(stream, 2*maxUnpacked)), &allowance{}, map[string]bool{".": true}
	for {
		h, err := archive.Next()
		if errors.Is(err, io.EOF) {
			_, err = io.Copy(io.Discard, packed)
			return errors.Join(err, root.Chmod(".", 0o755))
		} else if err != nil {
			return err
		} else if err := room.take(h); err != nil {
			return err
		}
		name := strings.TrimSuffix(h.Name, "/")
		// An entry's parent must be a folder that the archive made, so that nothing is written through a link.
		if !fs.ValidPath(name) || !folders[path.Dir(name)] {
			return fmt.Errorf("the entry %.200q is not in one of the archive's folders", h.Name)
		}
		if err := create(root, name, h, archive); err != nil {
			return err
		} else if h.Typeflag == tar.TypeDir {
			folders[name] = true
		}
	}
}

// create makes one entry. It fails if the name is taken.
func create(root *os.Root, name string, h *tar.Header, content io.Reader) error {
	switch h.Typeflag {
	case tar.TypeDir:
		if err := root.Mkdir(name, 0o755); err != nil {
			return err
		}
		return root.Chmod(name, 0o755) // whatever the umask is
	case tar.TypeSymlink:
		if !staysInside(name, h.Linkname) {
			return fmt.Errorf("the link %.200q leads outside the archive", name)
		}
		return root.Symlink(h.Linkname, name)
	case tar.TypeReg:
		file, err := root.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
		if err != nil {
			return err
		}
		_, err = io.Copy(file, content)
		return errors.Join(err, file.Chmod(plainMode(h.FileInfo().Mode())), file.Close())
	}
	return fmt.Errorf("the entry %.200q is not a file, a folder or a symbolic link", name)
}
