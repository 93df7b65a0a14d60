package install

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"deps.dev/util/semver"

	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/build/pypi"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// An Update is something newer that a plugin's source has. No signature of it has been checked.
type Update struct {
	Name      string `json:"name"`
	Source    string `json:"source"`
	Installed string `json:"installed"`
	Newest    string `json:"newest"`
	// To is the source to update to. It is empty if the plugin's own source gives the newest version.
	To string `json:"to,omitempty"`
}

// ErrNoVersions means that only building a plugin again could tell whether its source has changed.
var ErrNoVersions = errors.New("its source has no list of versions")

// Outdated asks a plugin's source for something newer. It returns nil if there is nothing. It downloads no package.
func (i *Installer) Outdated(ctx context.Context, name string) (*Update, error) {
	if _, err := i.entry(i.state, name); err != nil {
		return nil, err
	}
	locked, err := i.locked(name)
	if err != nil {
		return nil, err
	}
	u := &Update{Name: name, Source: locked.Source, Installed: cmp.Or(locked.Version, shortDigest(locked.Digest))}
	switch kindOf(locked.Source) {
	case registrySource, imageSource:
		err = i.newerTag(ctx, u, locked)
	case npmSource:
		err = i.newerOnNPM(ctx, u)
	case pypiSource:
		err = i.newerOnPyPI(ctx, u)
	case standardSource:
		err = i.newerStandard(ctx, u, locked)
	default:
		err = ErrNoVersions
	}
	if err != nil || u.Newest == "" {
		return nil, err
	}
	return u, nil
}

func shortDigest(digest string) string { return digest[:min(len(digest), len("sha256:")+12)] }

func (i *Installer) newerTag(ctx context.Context, u *Update, locked plugins.Locked) error {
	prefix, digest := "", locked.Digest
	ref, err := registry.ParseReference(locked.Source)
	if trust.IsImage(locked.Source) {
		prefix = trust.ImagePrefix
		_, digest, _ = strings.Cut(locked.Image, "@")
		ref, err = parseImageSource(locked.Source)
	}
	if err != nil {
		return err
	}
	newer, err := withClient(i, "looking up", func(client *registry.Client) (*registry.Reference, error) {
		return client.Newer(ctx, ref, digest, locked.Version)
	})
	switch {
	case newer == nil:
	case newer.Tag == ref.Tag && ref.Digest == "":
		u.Newest = newer.Tag + ", now " + shortDigest(newer.Digest)
	default:
		u.Newest, u.To = newer.Tag, prefix+newer.Repository()+":"+newer.Tag
	}
	return err
}

func (i *Installer) newerOnNPM(ctx context.Context, u *Update) error {
	client, err := npm.NewClient(npm.Options{Dir: ".", Offline: i.offline()})
	if err != nil {
		return err
	}
	repository := trust.Repository(u.Source)
	wanted, latest, err := client.Newest(ctx, strings.TrimPrefix(u.Source, npmPrefix))
	u.choose(semver.NPM, wanted, latest, repository+"@"+latest)
	return err
}

func (i *Installer) newerOnPyPI(ctx context.Context, u *Update) error {
	spec, err := pypi.ParseSpec(strings.TrimPrefix(u.Source, pypiPrefix))
	if err != nil {
		return err
	} else if i.offline() {
		return hint.With(errors.New("halter is set to be offline"), "ask on a machine that has a network")
	}
	client, err := i.pypiClient()
	if err != nil {
		return err
	}
	defer client.Close()
	wanted, latest, err := client.Newest(ctx, spec)
	spec.Versions = "==" + latest
	u.choose(semver.PyPI, wanted, latest, pypiPrefix+spec.String())
	return err
}

// choose records the higher of two versions, if it is above the installed one. wanted is what the plugin's own source
// gives, and latest is what the source to gives.
func (u *Update) choose(system semver.System, wanted, latest, to string) {
	above := func(a, b string) bool { return a != "" && (b == "" || system.Compare(a, b) > 0) }
	if above(latest, wanted) && above(latest, u.Installed) {
		u.Newest, u.To = latest, to
	} else if above(wanted, u.Installed) {
		u.Newest = wanted
	}
}

// newerStandard compares a standard plugin with the one in this halter.
func (i *Installer) newerStandard(ctx context.Context, u *Update, locked plugins.Locked) error {
	r, _ := newRecipe(config.Plugin{}, Choices{})
	c, err := i.fetch(ctx, locked.Source, r)
	if err != nil || c.Artifact.Digest == locked.Digest {
		return err
	}
	if u.Newest = c.Package.Manifest.Version; u.Newest == locked.Version {
		u.Newest = strings.TrimPrefix(u.Newest+", now "+shortDigest(c.Artifact.Digest), ", ")
	}
	return nil
}
