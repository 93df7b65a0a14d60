package server

import (
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/robustio"

	"github.com/halter/halter/registry/internal/oci"
)

const maxBlob = 32 << 30

func (s *server) blob(digest string) string { return filepath.Join(s.dir, "blobs", oci.Hex(digest)) }

func (s *server) serveBlob(w http.ResponseWriter, r *http.Request, digest, mediaType string) error {
	if err := checkDigest(digest); err != nil {
		return err
	}
	f, err := os.Open(s.blob(digest))
	if err != nil {
		return unknown(err, "BLOB_UNKNOWN")
	}
	defer f.Close()
	w.Header().Set("Content-Type", mediaType)
	w.Header().Set("Docker-Content-Digest", digest)
	http.ServeContent(w, r, "", time.Time{}, f)
	return nil
}

func (p repository) created(w http.ResponseWriter, kind, digest string) {
	w.Header().Set("Location", "/v2/"+p.name+"/"+kind+"/"+digest)
	w.Header().Set("Docker-Content-Digest", digest)
	w.WriteHeader(http.StatusCreated)
}

func isUploadID(id string) bool {
	return len(id) >= 26 && len(id) <= 64 && strings.Trim(id, "ABCDEFGHIJKLMNOPQRSTUVWXYZ234567") == ""
}

func (p repository) startUpload(w http.ResponseWriter, r *http.Request) error {
	if digest := r.URL.Query().Get("mount"); oci.CheckDigest(digest) == nil {
		if _, err := os.Stat(p.blob(digest)); err == nil {
			p.created(w, "blobs", digest)
			return nil
		}
	}
	id := rand.Text()
	if err := os.WriteFile(filepath.Join(p.dir, "uploads", id), nil, 0o600); err != nil {
		return err
	}
	return p.upload(w, r, id)
}

// upload appends the body to an upload, and finishes it if the request names a digest.
func (p repository) upload(w http.ResponseWriter, r *http.Request, id string) error {
	if !isUploadID(id) {
		return unknown(os.ErrNotExist, "BLOB_UPLOAD_UNKNOWN")
	}
	if _, busy := p.busy.LoadOrStore(id, true); busy {
		return &refusal{http.StatusConflict, "BLOB_UPLOAD_INVALID", "another request is writing this upload"}
	}
	defer p.busy.Delete(id)
	path := filepath.Join(p.dir, "uploads", id)
	info, err := os.Stat(path)
	if err != nil {
		return unknown(err, "BLOB_UPLOAD_UNKNOWN")
	}
	size, status := info.Size(), http.StatusNoContent
	switch r.Method {
	case http.MethodDelete:
		if err := os.Remove(path); err != nil {
			return err
		}
	case http.MethodPost, http.MethodPatch, http.MethodPut:
		if span := r.Header.Get("Content-Range"); span != "" && !strings.HasPrefix(span, fmt.Sprint(size, "-")) {
			return &refusal{http.StatusRequestedRangeNotSatisfiable, "BLOB_UPLOAD_INVALID", fmt.Sprintf("the next chunk starts at %d", size)}
		}
		digest := r.URL.Query().Get("digest")
		last := digest != "" || r.Method == http.MethodPut
		if size, err = receive(path, size, r); err == nil && last {
			err = p.finish(path, digest)
		}
		if err != nil {
			_ = os.Remove(path)
			return err
		}
		if last {
			p.created(w, "blobs", digest)
			return nil
		}
		status = http.StatusAccepted
	}
	w.Header().Set("Location", "/v2/"+p.name+"/blobs/uploads/"+id)
	w.Header().Set("Range", fmt.Sprint("0-", max(size-1, 0)))
	w.WriteHeader(status)
	return nil
}

// receive appends the body to a file of a known size, and returns the new size.
func receive(path string, size int64, r *http.Request) (int64, error) {
	tooLarge := &refusal{http.StatusRequestEntityTooLarge, "SIZE_INVALID", oci.TooLarge("the blob", maxBlob).Error()}
	if r.ContentLength > maxBlob-size {
		return 0, tooLarge
	}
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return 0, err
	}
	n, err := io.Copy(f, io.LimitReader(r.Body, maxBlob-size+1))
	if size+n > maxBlob {
		err = tooLarge
	}
	return size + n, errors.Join(err, f.Close())
}

func (s *server) finish(path, digest string) error {
	f, err := os.OpenFile(path, os.O_RDWR, 0)
	if err != nil {
		return err
	}
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	if err := errors.Join(err, f.Sync(), f.Close()); err != nil {
		return err
	}
	if oci.Format(sum.Sum(nil)) != digest {
		return &refusal{http.StatusBadRequest, "DIGEST_INVALID", "the upload " + oci.ErrMismatch.Error()}
	}
	return robustio.Rename(path, s.blob(digest))
}
