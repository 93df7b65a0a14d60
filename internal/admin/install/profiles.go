package install

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime"
)

// BuildImage has an engine pull or build an image, as [runtime.Harness.BuildImage] does.
func (i *Installer) BuildImage(ctx context.Context, engine string, recipe runtime.ImageRecipe) (name, id string, err error) {
	return i.harness.BuildImage(ctx, engine, recipe)
}

// ReplaceProfile stores a whole sandbox profile, and pins its image if imageID is set. It fails unless the profile is
// still as the person saw it. A profile that does not exist is the zero value.
func (i *Installer) ReplaceProfile(ctx context.Context, name string, seen, next config.Sandbox, imageID string) error {
	return i.change(ctx, func(state *config.State) error {
		if !reflect.DeepEqual(state.Config.Sandboxes[name], seen) {
			return hint.With(errors.New("the sandbox profile "+name+" has changed meanwhile, so nothing was changed"), "run the command again")
		}
		state.Config.Sandboxes = overlaid(state.Config.Sandboxes, map[string]config.Sandbox{name: next})
		if imageID != "" {
			state.Lock.Images = overlaid(state.Lock.Images, map[string]string{next.Image: imageID})
		}
		return i.managed.CheckProfile(next)
	})
}

// changeProfile lets edit change a sandbox profile that exists.
func (i *Installer) changeProfile(ctx context.Context, name string, edit func(*config.Sandbox) error) error {
	return i.change(ctx, func(state *config.State) error {
		profile, err := state.Config.Profile(name)
		if err != nil {
			return err
		} else if err := edit(&profile); err != nil {
			return err
		}
		state.Config.Sandboxes = overlaid(state.Config.Sandboxes, map[string]config.Sandbox{name: profile})
		return nil
	})
}

// RemoveProfile deletes a sandbox profile.
func (i *Installer) RemoveProfile(ctx context.Context, name string) error {
	return i.change(ctx, func(state *config.State) error {
		for role, entry := range state.Config.Roles {
			if entry.Sandbox == name {
				return hint.With(fmt.Errorf("the role %s uses the sandbox profile %s", role, name), "give that role another profile in halter.yaml")
			}
		}
		delete(state.Config.Sandboxes, name)
		return nil
	})
}
