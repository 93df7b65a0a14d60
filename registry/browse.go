package registry

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/transfer"
	"github.com/halter/halter/registry/internal/wasmartifact"
)

// Repositories lists the repositories at or below prefix, which is REGISTRY or REGISTRY/PATH. It reads up to 100 pages of
// the registry's list, and uses no mirror.
func (c *Client) Repositories(ctx context.Context, prefix string) (found []string, err error) {
	prefix = strings.TrimSuffix(strings.TrimPrefix(prefix, "oci://"), "/")
	r, err := parseRepository(prefix + "/catalog")
	if err != nil {
		return nil, err
	}
	defer addOperation(&err, "listing", prefix)
	repo, err := transfer.Connect(ctx, r.Registry, r.Path, transfer.List, c.options())
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	paths, hasAPI, err := repo.Repositories(ctx)
	if err != nil {
		return nil, err
	} else if !hasAPI {
		return nil, hint.With(errors.New("the registry does not list its repositories"), "name them under the catalog's key repositories")
	}
	for _, path := range paths {
		if oci.IsRepository(path) && strings.HasPrefix(path+"/", strings.TrimSuffix(r.Path, "catalog")) {
			found = append(found, r.Registry+"/"+path)
		}
	}
	return found, nil
}

// A Summary is what a package's manifest says of it. No signature was checked, so its texts are not to be trusted.
type Summary struct {
	Reference          Reference
	Title, Description string
}

// Newest describes the newest package in a repository: that of the highest released version, else the one tagged latest,
// else that of the last tag. It returns nil if the repository has no tag, or holds something other than a plugin.
func (c *Client) Newest(ctx context.Context, repository string) (s *Summary, err error) {
	r, err := parseRepository(repository)
	if err != nil {
		return nil, err
	}
	defer addOperation(&err, "reading", repository)
	repo, err := c.connect(ctx, r, transfer.Pull)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	tags, err := repo.Tags(ctx)
	if r.Tag = newestTag(tags); err != nil || r.Tag == "" {
		return nil, err
	}
	n, err := repo.Manifests(ctx).Node(r.Tag)
	if err != nil || !slices.ContainsFunc(n.Layers, wasmartifact.IsPlugin) {
		return nil, err
	}
	return &Summary{r, n.Annotations[oci.Title], n.Annotations["org.opencontainers.image.description"]}, nil
}

func newestTag(tags []string) (newest string) {
	var highest *semver.Version
	for _, tag := range tags {
		version, err := semver.NewVersion(tag)
		switch {
		case !oci.IsTag(tag), strings.HasPrefix(tag, "sha256-"): // Signatures are kept under such tags.
		case err == nil && version.Prerelease() == "":
			if highest == nil || !version.LessThan(highest) {
				highest, newest = version, tag
			}
		case highest == nil && newest != "latest":
			newest = tag
		}
	}
	return newest
}
