package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/halter/halter/internal/atomicfile"
)

// recordName makes the repository appear in the catalog.
func (p repository) recordName() error {
	file := filepath.Join(p.folder, "name")
	if _, err := os.Stat(file); err == nil {
		return nil
	}
	return atomicfile.WritePrivate(file, []byte(p.name))
}

func (s *server) serveCatalog(w http.ResponseWriter, r *http.Request) error {
	folders, err := os.ReadDir(filepath.Join(s.dir, "repositories"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	names := []string{}
	for _, folder := range folders {
		if name, err := os.ReadFile(filepath.Join(s.dir, "repositories", folder.Name(), "name")); err == nil {
			names = append(names, string(name))
		}
	}
	slices.Sort(names)
	reply(w, http.StatusOK, "application/json", map[string]any{"repositories": page(w, r, names)})
	return nil
}

// page returns the part of a sorted list that a request asks for, and links to the next part.
func page(w http.ResponseWriter, r *http.Request, names []string) []string {
	last := r.URL.Query().Get("last")
	names = slices.DeleteFunc(names, func(name string) bool { return name <= last })
	if n, err := strconv.Atoi(r.URL.Query().Get("n")); err == nil && n >= 0 && n < len(names) {
		if names = names[:n]; n > 0 {
			w.Header().Set("Link", fmt.Sprintf(`<%s?n=%d&last=%s>; rel="next"`, r.URL.Path, n, names[n-1]))
		}
	}
	return names
}
