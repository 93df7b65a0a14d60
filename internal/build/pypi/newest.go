package pypi

import (
	"context"
	"strings"

	"deps.dev/util/semver"
)

// Newest returns the highest released version that fits a spec, and the highest of all. Either may be empty. Unlike pip,
// it does not ask which Python a version needs.
func (c *Client) Newest(ctx context.Context, spec Spec) (wanted, latest string, err error) {
	p, err := c.page(ctx, spec.Name)
	if err != nil {
		return "", "", err
	}
	fits, _ := semver.PyPI.ParseConstraint(spec.Versions)
	for _, f := range p.files {
		version := f.version()
		parsed, err := semver.PyPI.Parse(version)
		if err != nil || parsed.IsPrerelease() || f.Yanked != nil && f.Yanked != false || !c.before.IsZero() && f.uploaded().After(c.before) {
			continue
		}
		if latest == "" || semver.PyPI.Compare(version, latest) > 0 {
			latest = version
		}
		if (spec.Versions == "" || fits != nil && fits.Match(version)) && (wanted == "" || semver.PyPI.Compare(version, wanted) > 0) {
			wanted = version
		}
	}
	return wanted, latest, nil
}

// version returns the version in the name of a wheel or a source distribution, or "".
func (f file) version() string {
	if parts := strings.Split(f.Name, "-"); strings.HasSuffix(f.Name, ".whl") && len(parts) > 2 {
		return parts[1]
	}
	for _, suffix := range []string{".tar.gz", ".zip"} {
		if name, ok := strings.CutSuffix(f.Name, suffix); ok {
			return name[strings.LastIndex(name, "-")+1:]
		}
	}
	return ""
}
