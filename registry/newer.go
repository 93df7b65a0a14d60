package registry

import (
	"cmp"
	"context"
	"strings"

	"github.com/Masterminds/semver/v3"

	"github.com/halter/halter/registry/internal/oci"
	"github.com/halter/halter/registry/internal/transfer"
)

// Newer returns what a repository has in place of an installed package or image, or nil if it has nothing new. That is
// the tag of a higher version, or else r if its tag has moved away from digest. version is the installed one, and counts
// if r's tag is not a version. The result has a tag and a digest. Newer reads only manifests, and checks no signature.
func (c *Client) Newer(ctx context.Context, r Reference, digest, version string) (_ *Reference, err error) {
	defer addOperation(&err, "reading", r.Repository())
	repo, err := c.connect(ctx, r, transfer.Pull)
	if err != nil {
		return nil, err
	}
	defer repo.Close()
	tags, err := repo.Tags(ctx)
	if err != nil {
		return nil, err
	}
	if _, err := semver.NewVersion(r.Tag); err == nil {
		version = r.Tag
	}
	own := r.Tag
	if r.Digest != "" { // A digest never moves.
		own = ""
	}
	for _, tag := range []string{higherTag(tags, version), own} {
		if tag == "" {
			continue
		}
		raw, err := repo.Manifests(ctx)(tag)
		if err != nil {
			return nil, err
		} else if r.Tag, r.Digest = tag, oci.Digest(raw); r.Digest != digest {
			return &r, nil
		}
	}
	return nil, nil //nolint:nilnil // there is nothing new
}

// higherTag returns the tag of the highest version above the given one, or "". A tag with a suffix, such as -rc1 or
// -alpine, counts only if the version has the same one.
func higherTag(tags []string, version string) (found string) {
	current, err := semver.NewVersion(version)
	if err != nil {
		return ""
	}
	highest := current
	for _, tag := range tags {
		v, err := semver.NewVersion(tag)
		// Beside versions with dots, a plain number is more likely a date or a commit.
		if err != nil || !oci.IsTag(tag) || strings.Contains(version, ".") && !strings.Contains(tag, ".") {
			continue
		}
		if cmp.Or(v.Prerelease(), current.Prerelease()) == current.Prerelease() && v.GreaterThan(highest) {
			highest, found = v, tag
		}
	}
	return found
}
