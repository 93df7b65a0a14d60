package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
)

// A step writes something other than the config and the lock file, while the home is locked. If the change fails,
// in that step or later, undo is called. Calling undo twice must be harmless.
type step struct {
	do   func() error
	undo func()
}

// change reloads the config and the lock file, which another process may have changed, and lets edit change them.
// It then records the differences in the audit trail, runs the steps, and writes the two files, in that order.
func (i *Installer) change(ctx context.Context, edit func(*config.State) error, steps ...step) error {
	var after *config.State
	var begun []store.Record
	var tried []step
	err := i.home.Update(ctx, func(state *config.State) error {
		before, err := i.home.Load()
		if after = state; err != nil {
			return err
		} else if err := cmp.Or(edit(state), state.Config.Check()); err != nil {
			return err
		}
		records := differences(before, state)
		if err := i.record(ctx, records, store.Started); err != nil {
			return fmt.Errorf("nothing was changed, since it could not be recorded: %w", err)
		}
		begun = records
		for _, s := range steps {
			tried = append(tried, s)
			if err := s.do(); err != nil {
				return err
			}
		}
		return nil
	}, func() {
		for _, s := range slices.Backward(tried) {
			s.undo()
		}
	})
	outcome := store.Failed
	if err == nil {
		i.state, outcome = after, store.OK
	} else {
		for n := range begun {
			begun[n].Error = fmt.Sprintf("%.1000s", err)
		}
	}
	if err := i.record(context.WithoutCancel(ctx), begun, outcome); err != nil {
		i.log.Warn("the audit trail shows this change only as started", "error", hint.Text(err))
	}
	return err
}

// stage writes candidates to the store's staging area. That can take long, so it does not lock the home. The returned
// step commits the candidates and keeps their signatures. A caller that does not run the step must call its undo.
func (i *Installer) stage(candidates ...*Candidate) (step, error) {
	stage, err := i.packages.Stage()
	if err != nil {
		return step{}, err
	}
	for _, c := range candidates {
		_, err := stage.Put(c.metadata)
		if err == nil && c.previous != nil {
			_, err = stage.Put(c.previous)
		}
		if err := errors.Join(err, stage.PutArtifact(c.Artifact)); err != nil {
			stage.Discard()
			return step{}, fmt.Errorf("cannot store %s: %w", c.Source, err)
		}
	}
	var forget []func()
	return step{
		do: func() error {
			for _, c := range candidates {
				undo, err := trust.Keep(i.home, i.trusted(), c.Artifact.Digest, c.signatures)
				if forget = append(forget, undo); err != nil {
					return err
				}
			}
			return stage.Commit()
		},
		undo: func() {
			stage.Discard()
			for _, undo := range slices.Backward(forget) {
				undo()
			}
			forget = nil
		},
	}, nil
}

// Apply carries out all of the plans, or none of them.
func (i *Installer) Apply(ctx context.Context, plans ...*Plan) error {
	return i.apply(ctx, plans, func(*config.State) error { return nil })
}

// apply is Apply with a further edit of the state and further steps, all in the same change.
func (i *Installer) apply(ctx context.Context, plans []*Plan, edit func(*config.State) error, steps ...step) error {
	candidates := make([]*Candidate, len(plans))
	for n, p := range plans {
		p.rememberPrevious()
		candidates[n], steps = p.Candidate, append(steps, i.storeAnswers(ctx, p.answers)...)
	}
	staged, err := i.stage(candidates...)
	if err != nil {
		return err
	}
	err = i.change(ctx, func(state *config.State) error {
		for _, p := range plans {
			if now := state.Config.Plugins[p.Name]; !reflect.DeepEqual(now, p.entryBefore) && plainjson.Of(now) != plainjson.Of(p.Entry) {
				return hint.With(fmt.Errorf("something else changed the plugin %s meanwhile", p.Name), "run the command again")
			}
			state.Config.Plugins[p.Name], state.Lock.Plugins[p.Name] = p.Entry, p.pinned()
		}
		return edit(state)
	}, append([]step{staged}, steps...)...)
	if err != nil {
		staged.undo()
		return err
	}
	return i.keepLogins(ctx, plans)
}

// Remove uninstalls all of the named plugins, or none of them. Their packages stay in the store, and their
// private folders stay too. Every user's logins for them are deleted.
func (i *Installer) Remove(ctx context.Context, names ...string) error {
	accounts, err := i.accountsOfAll(ctx, names)
	if err != nil {
		return err
	}
	err = i.change(ctx, func(state *config.State) error {
		for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
			_, locked := state.Lock.Plugins[name]
			if _, err := i.entry(state, name); err != nil && !locked {
				return err
			}
			delete(state.Config.Plugins, name)
			delete(state.Lock.Plugins, name)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return i.discard(ctx, accounts)
}

// KeptFiles returns the folder that holds what a plugin has saved for its users, or "" if it has saved nothing.
func (i *Installer) KeptFiles(name string) (folder string) {
	_ = filepath.WalkDir(i.home.PluginHomes(name), func(_ string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return nil //nolint:nilerr // most plugins have no such folder
		}
		folder = i.home.PluginHomes(name)
		return fs.SkipAll
	})
	return folder
}
