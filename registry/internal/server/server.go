// Package server is the embedded registry: the OCI distribution API over a folder.
//
//	blobs/HEX                                  blobs and manifests, of all repositories
//	uploads/ID                                 unfinished blobs
//	repositories/HASH/name                     the repository's name
//	repositories/HASH/manifests/HEX            the manifest's descriptor
//	repositories/HASH/referrers/SUBJECT/HEX    empty
//	repositories/HASH/tags/BASE32              a digest
//
// Repository names are hashed and tags are encoded, because a file system may ignore case or reserve some names.
package server

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/halter/halter/registry/internal/formatversion"
	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/transfer"
)

const version = 1

type server struct {
	dir  string
	busy sync.Map // the uploads that a request is working on
}

// New returns the registry in dir.
func New(dir string) (http.Handler, error) {
	uploads := filepath.Join(dir, "uploads")
	if err := formatversion.CheckOrRecord(dir, version); err != nil {
		return nil, err
	}
	if err := errors.Join(os.MkdirAll(uploads, 0o700), os.MkdirAll(filepath.Join(dir, "blobs"), 0o700)); err != nil {
		return nil, err
	}
	entries, err := os.ReadDir(uploads)
	if err != nil {
		return nil, err
	}
	for _, e := range entries {
		if info, err := e.Info(); err == nil && isUploadID(e.Name()) && time.Since(info.ModTime()) > time.Hour {
			_ = os.Remove(filepath.Join(uploads, e.Name()))
		}
	}
	return &server{dir: dir}, nil
}

// A refusal is an error with the status and the code that the distribution API defines for it.
type refusal struct {
	status  int
	Code    string `json:"code"`
	Message string `json:"message"`
}

func (r *refusal) Error() string { return r.Message }

var errUnsupported = &refusal{http.StatusMethodNotAllowed, "UNSUPPORTED", "this registry does not support that request"}

// unknown turns the error for a missing file into a 404 with the given code.
func unknown(err error, code string) error {
	if errors.Is(err, fs.ErrNotExist) {
		return &refusal{http.StatusNotFound, code, "not found"}
	}
	return err
}

func checkDigest(digest string) error {
	if err := oci.CheckDigest(digest); err != nil {
		return &refusal{http.StatusBadRequest, "DIGEST_INVALID", err.Error()}
	}
	return nil
}

func (s *server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Docker-Distribution-Api-Version", "registry/2.0")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if err := s.route(w, r); err != nil {
		e, ok := errors.AsType[*refusal](err)
		if !ok {
			e = &refusal{http.StatusInternalServerError, "UNKNOWN", err.Error()}
		}
		reply(w, e.status, "application/json", map[string]any{"errors": []*refusal{e}})
	}
}

func reply(w http.ResponseWriter, status int, mediaType string, body any) {
	w.Header().Set("Content-Type", mediaType)
	w.WriteHeader(status)
	_, _ = w.Write(oci.JSON(body))
}

func (s *server) route(w http.ResponseWriter, r *http.Request) error {
	if !transfer.IsLoopback(r.Host) {
		return &refusal{http.StatusForbidden, "DENIED", "this registry answers only as localhost or a loopback address"}
	}
	// The registry serves no web pages, so any request that a page caused comes from another site.
	if site := r.Header.Get("Sec-Fetch-Site"); r.Header.Get("Origin") != "" || site != "" && site != "none" {
		return &refusal{http.StatusForbidden, "DENIED", "this registry does not answer web pages"}
	}
	if r.URL.Path == "/v2/" || r.URL.Path == "/v2" {
		reply(w, http.StatusOK, "application/json", struct{}{})
		return nil
	}
	if r.URL.Path == "/v2/_catalog" && r.Method == http.MethodGet {
		return s.serveCatalog(w, r)
	}
	path, ok := strings.CutPrefix(r.URL.Path, "/v2/")
	if strings.HasSuffix(path, "/blobs/uploads") {
		path += "/"
	}
	path, id := cutLast(path)
	name, kind := cutLast(path)
	if kind == "uploads" {
		name, kind = cutLast(name)
		kind += "/uploads"
	}
	if !ok || !oci.IsRepository(name) {
		return &refusal{http.StatusNotFound, "NAME_INVALID", fmt.Sprintf("%.300q names no repository", r.URL.Path)}
	}
	repo := repository{s, name, filepath.Join(s.dir, "repositories", oci.Hex(oci.Digest([]byte(name))))}
	switch r.Method + " " + kind {
	case "GET blobs", "HEAD blobs":
		return s.serveBlob(w, r, id, "application/octet-stream")
	case "POST blobs/uploads":
		return repo.startUpload(w, r)
	case "GET blobs/uploads", "PATCH blobs/uploads", "PUT blobs/uploads", "DELETE blobs/uploads":
		return repo.upload(w, r, id)
	case "GET manifests", "HEAD manifests":
		return repo.serveManifest(w, r, id)
	case "PUT manifests":
		return repo.putManifest(w, r, id)
	case "DELETE manifests":
		return repo.deleteManifest(w, id)
	case "GET referrers":
		return repo.serveReferrers(w, r, id)
	case "GET tags":
		return repo.serveTags(w, r)
	}
	return errUnsupported
}

func cutLast(path string) (before, last string) {
	i := strings.LastIndexByte(path, '/')
	return path[:max(i, 0)], path[i+1:]
}
