package install

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strconv"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

// PlanRollback plans to return a plugin to the package that it had before, with the grants and settings that it had then. It
// uses no network. The package must pass the same checks as at an install, and the number of the last bundle stays as it is.
func (i *Installer) PlanRollback(ctx context.Context, name string) (*Plan, error) {
	if _, err := i.entry(i.state, name); err != nil {
		return nil, err
	}
	const next = "install that version from its source, or have the vetter put it in a new bundle"
	current := i.state.Lock.Plugins[name]
	if current.Previous == "" {
		return nil, hint.With(fmt.Errorf("%s has no previous version; halter keeps only the one that the last update replaced", name), next)
	}
	previous, c, err := i.previous(current)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, hint.With(fmt.Errorf("the previous version of %s is not on this machine", name), next)
	} else if err != nil {
		return nil, err
	}
	was := previous.Locked
	if err := i.admit(name, was, c.signatures); err != nil {
		return nil, hint.With(fmt.Errorf("cannot return to the previous version of %s: %w", name, err), "stay on this version, or ask for one that is allowed")
	} else if len(was.Signers) > 0 && len(c.Signers) == 0 && !slices.Contains(i.managed.Digests, was.Digest) {
		return nil, hint.With(fmt.Errorf("the previous version of %s was signed by %s, which is no longer trusted", name, was.Signers[0]), "trust that signer again, or "+next)
	}
	c.git = was.Git
	p, err := i.planStored(ctx, i.state.Config, name, vettedPlugin{previous.Entry, was.Digest, was.Metadata}, nil, c)
	if err != nil {
		return nil, err
	}
	p.rollsBack, p.Changes = true, append(p.Changes, settingChanges(p.entryBefore.Settings, p.Entry.Settings)...)
	return p, nil
}

// settingChanges compares the values that two entries give to their settings.
func settingChanges(before, after map[string]string) (changes []Change) {
	shown := func(settings map[string]string, name string) string {
		if value, ok := settings[name]; ok {
			return strconv.Quote(value)
		}
		return "(not set)"
	}
	for _, name := range keysOf(before, after) {
		if was, now := shown(before, name), shown(after, name); was != now {
			changes = append(changes, Change{"value of the setting " + name, was, now})
		}
	}
	return changes
}

func (i *Installer) previous(current plugins.Locked) (previous config.Previous, c *Candidate, err error) {
	record, err := i.packages.Blob(current.Previous)
	if err != nil {
		return previous, nil, err
	} else if previous, err = config.ParsePrevious(record); err != nil {
		return previous, nil, err
	}
	c, err = i.stored(previous.Locked)
	return previous, c, err
}

// rememberPrevious makes a plan that replaces a package store what a rollback needs. A rollback itself stores nothing,
// so that a second one cannot bring back the version that the person has just left.
func (p *Plan) rememberPrevious() {
	if p.Previous != nil && p.Previous.Digest != p.Artifact.Digest && !p.rollsBack {
		entry := p.entryBefore
		entry.Source = p.Previous.Source // The person may have edited halter.yaml, to ask for this update.
		p.previous = config.Previous{Entry: entry, Locked: *p.Previous}.Marshal()
	}
}

// pinned returns the plan's entry in the lock.
func (p *Plan) pinned() plugins.Locked {
	locked := p.locked()
	if p.previous != nil {
		locked.Previous = registry.Digest(p.previous)
	} else if p.Previous != nil && p.Previous.Digest == locked.Digest {
		locked.Previous = p.Previous.Previous
	}
	return locked
}

// isRollback tells a rollback from an update, which always leaves a previous version behind.
func isRollback(before, after plugins.Locked) bool {
	return before.Previous != "" && after.Previous == "" && before.Digest != after.Digest
}
