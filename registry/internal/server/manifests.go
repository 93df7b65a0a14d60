package server

import (
	"encoding/base32"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"slices"

	"github.com/halter/halter/internal/atomicfile"
	"github.com/halter/halter/registry/internal/oci"
)

type repository struct {
	*server
	name, folder string
}

func (p repository) tag(tag string) string {
	return filepath.Join(p.folder, "tags", base32.HexEncoding.EncodeToString([]byte(tag)))
}

func (p repository) manifest(digest string) string {
	return filepath.Join(p.folder, "manifests", oci.Hex(digest))
}

func (p repository) referrers(subject string) string {
	return filepath.Join(p.folder, "referrers", oci.Hex(subject))
}

// resolve returns the descriptor of the manifest with a tag or a digest.
func (p repository) resolve(id string) (d oci.Descriptor, err error) {
	if oci.IsTag(id) {
		digest, err := os.ReadFile(p.tag(id))
		if err != nil {
			return d, unknown(err, "MANIFEST_UNKNOWN")
		}
		id = string(digest)
	}
	if err := checkDigest(id); err != nil {
		return d, err
	}
	raw, err := os.ReadFile(p.manifest(id))
	if err != nil {
		return d, unknown(err, "MANIFEST_UNKNOWN")
	}
	err = json.Unmarshal(raw, &d)
	return d, err
}

func (p repository) serveManifest(w http.ResponseWriter, r *http.Request, id string) error {
	d, err := p.resolve(id)
	if err != nil {
		return err
	}
	return p.serveBlob(w, r, d.Digest, d.MediaType)
}

func (p repository) putManifest(w http.ResponseWriter, r *http.Request, id string) error {
	raw, err := oci.ReadAll(r.Body, "the manifest", oci.MaxManifest)
	if err != nil {
		return &refusal{http.StatusRequestEntityTooLarge, "MANIFEST_INVALID", err.Error()}
	}
	n, err := oci.NewNode(raw)
	if err != nil {
		return &refusal{http.StatusBadRequest, "MANIFEST_INVALID", err.Error()}
	}
	if !oci.IsTag(id) && id != n.Digest {
		return &refusal{http.StatusBadRequest, "DIGEST_INVALID", fmt.Sprintf("%.200q is neither a tag nor the manifest's digest", id)}
	}
	for _, d := range slices.Concat(n.Blobs(), n.Manifests) {
		if info, err := os.Stat(p.blob(d.Digest)); err != nil || info.Size() != d.Size {
			return &refusal{http.StatusBadRequest, "MANIFEST_BLOB_UNKNOWN", fmt.Sprintf("there is no %s of %d bytes", d.Digest, d.Size)}
		}
	}
	d := n.Descriptor()
	d.ArtifactType, d.Annotations = n.ArtifactType, n.Annotations
	if d.ArtifactType == "" && !n.IsIndex() {
		d.ArtifactType = n.Config.MediaType
	}
	// Files are written in this order so that, after a crash, no file refers to one that is missing.
	if err := atomicfile.WritePrivate(p.blob(d.Digest), raw); err != nil {
		return err
	}
	if err := atomicfile.WritePrivate(p.manifest(d.Digest), oci.JSON(d)); err != nil {
		return err
	}
	if n.Subject != nil {
		if err := atomicfile.WritePrivate(filepath.Join(p.referrers(n.Subject.Digest), oci.Hex(d.Digest)), nil); err != nil {
			return err
		}
		w.Header().Set("Oci-Subject", n.Subject.Digest)
	}
	if oci.IsTag(id) {
		if err := errors.Join(p.recordName(), atomicfile.WritePrivate(p.tag(id), []byte(d.Digest))); err != nil {
			return err
		}
	}
	p.created(w, "manifests", d.Digest)
	return nil
}

// deleteManifest removes a tag, or a manifest with its tags. A referrer's entry stays, and serveReferrers skips it.
func (p repository) deleteManifest(w http.ResponseWriter, id string) error {
	if _, err := p.resolve(id); err != nil {
		return err
	}
	path := p.manifest(id)
	if oci.IsTag(id) {
		path = p.tag(id)
	} else if err := p.untag(id); err != nil {
		return err
	}
	if err := os.Remove(path); err != nil {
		return err
	}
	w.WriteHeader(http.StatusAccepted)
	return nil
}

// untag removes the tags of a manifest. Otherwise they would come back if the manifest were pushed again.
func (p repository) untag(digest string) error {
	tags, err := p.tags()
	for _, tag := range tags {
		if target, _ := os.ReadFile(p.tag(tag)); string(target) == digest {
			err = errors.Join(err, os.Remove(p.tag(tag)))
		}
	}
	return err
}

// tags returns all tags, sorted.
func (p repository) tags() ([]string, error) {
	entries, err := os.ReadDir(filepath.Join(p.folder, "tags"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	tags := []string{}
	for _, e := range entries {
		if tag, err := base32.HexEncoding.DecodeString(e.Name()); err == nil {
			tags = append(tags, string(tag))
		}
	}
	slices.Sort(tags)
	return tags, nil
}

func (p repository) serveReferrers(w http.ResponseWriter, r *http.Request, subject string) error {
	if err := checkDigest(subject); err != nil {
		return err
	}
	entries, err := os.ReadDir(p.referrers(subject))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	only := r.URL.Query().Get("artifactType")
	if only != "" {
		w.Header().Set("Oci-Filters-Applied", "artifactType")
	}
	index := oci.NewIndex()
	for _, e := range entries {
		if d, err := p.resolve("sha256:" + e.Name()); err == nil && (only == "" || d.ArtifactType == only) {
			index.Manifests = append(index.Manifests, d)
		}
	}
	reply(w, http.StatusOK, oci.IndexType, index)
	return nil
}

func (p repository) serveTags(w http.ResponseWriter, r *http.Request) error {
	if _, err := os.Stat(p.folder); err != nil {
		return unknown(err, "NAME_UNKNOWN")
	}
	tags, err := p.tags()
	if err != nil {
		return err
	}
	reply(w, http.StatusOK, "application/json", map[string]any{"name": p.name, "tags": page(w, r, tags)})
	return nil
}
