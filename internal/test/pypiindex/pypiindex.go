// Package pypiindex serves a Python package index on loopback, with the files that a test publishes to it.
package pypiindex

import (
	"archive/zip"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"html"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/halter/halter/internal/test/testenv"
)

// An Index has its pages and its files on two servers, as the public index does.
type Index struct {
	// URL is the value for pip's setting index-url.
	URL string

	t        testing.TB
	filesURL string
	mu       sync.Mutex
	files    []file
}

type file struct {
	name     string
	content  []byte
	uploaded time.Time
}

// New starts an empty index, which ends with the test.
func New(t testing.TB) *Index {
	x := &Index{t: t}
	pages, files := httptest.NewServer(x), httptest.NewServer(http.HandlerFunc(x.serveFile))
	t.Cleanup(pages.Close)
	t.Cleanup(files.Close)
	x.URL, x.filesURL = pages.URL+"/simple", files.URL
	return x
}

// Publish adds a wheel or a source distribution.
func (x *Index) Publish(name string, content []byte, uploaded time.Time) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.files = append(x.files, file{name, content, uploaded})
}

// PublishFetched adds the wheels in a folder of scripts/clients, such as pyserver/mcp-server-git or pip.
func (x *Index) PublishFetched(folder string) {
	x.t.Helper()
	wheels, _ := filepath.Glob(filepath.Join(testenv.Root(), ".cache", "clients", folder, "*.whl"))
	if len(wheels) == 0 {
		testenv.Missing(x.t, "the packages of scripts/clients")
	}
	for _, wheel := range wheels {
		content, err := os.ReadFile(wheel)
		testenv.Must(x.t, err)
		x.Publish(filepath.Base(wheel), content, time.Date(2020, 1, 1, 0, 0, 0, 0, time.UTC))
	}
}

// Wheel returns the wheel of a folder that is named NAME-VERSION. The folder's METADATA and entry_points.txt go where
// a wheel has them, and METADATA needs no name and no version.
func Wheel(t testing.TB, dir string) (name string, content []byte) {
	t.Helper()
	release := filepath.Base(dir)
	project, version, _ := strings.Cut(release, "-")
	info := release + ".dist-info/"
	var packed bytes.Buffer
	var record strings.Builder
	archive := zip.NewWriter(&packed)
	add := func(name, text string) {
		w, err := archive.Create(name)
		testenv.Must(t, err)
		_, err = w.Write([]byte(text))
		testenv.Must(t, err)
		record.WriteString(name + ",,\n")
	}
	metadata := fmt.Sprintf("Metadata-Version: 2.1\nName: %s\nVersion: %s\n", project, version)
	testenv.Must(t, fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := os.ReadFile(filepath.Join(dir, name))
		switch name {
		case "METADATA":
			metadata += string(text)
		case "entry_points.txt":
			add(info+name, string(text))
		default:
			add(name, string(text))
		}
		return err
	}))
	add(info+"METADATA", metadata)
	add(info+"WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
	add(info+"RECORD", record.String()+info+"RECORD,,\n")
	testenv.Must(t, archive.Close())
	return release + "-py3-none-any.whl", packed.Bytes()
}

func (x *Index) published() []file {
	x.mu.Lock()
	defer x.mu.Unlock()
	return slices.Clone(x.files)
}

func (x *Index) serveFile(w http.ResponseWriter, r *http.Request) {
	if r.Header.Get("Authorization") != "" {
		x.t.Error("the index's login was sent to the host of its files")
	}
	for _, f := range x.published() {
		if r.URL.Path == "/"+f.name {
			_, _ = w.Write(f.content)
			return
		}
	}
	http.NotFound(w, r)
}

// ServeHTTP serves a package's page: as JSON to a client that has logged in, and else as HTML.
func (x *Index) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var listed []map[string]any
	var links strings.Builder
	for _, f := range x.published() {
		if project, _, _ := strings.Cut(f.name, "-"); strings.NewReplacer("_", "-", ".", "-").Replace(strings.ToLower(project)) != path.Base(r.URL.Path) {
			continue
		}
		address, sum, uploaded := x.filesURL+"/"+f.name, fmt.Sprintf("%x", sha256.Sum256(f.content)), f.uploaded.Format(time.RFC3339)
		listed = append(listed, map[string]any{"filename": f.name, "url": address, "hashes": map[string]string{"sha256": sum}, "upload-time": uploaded, "yanked": false})
		fmt.Fprintf(&links, "<a href=\"%s#sha256=%s\" data-upload-time=%q>%s</a><br>\n", html.EscapeString(address), sum, uploaded, f.name)
	}
	switch {
	case len(listed) == 0:
		http.NotFound(w, r)
	case r.Header.Get("Authorization") != "":
		w.Header().Set("Content-Type", "application/vnd.pypi.simple.v1+json")
		_ = json.NewEncoder(w).Encode(map[string]any{"meta": map[string]string{"api-version": "1.1"}, "files": listed})
	default:
		fmt.Fprintf(w, "<!DOCTYPE html><html><body>\n%s</body></html>", &links)
	}
}
