package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
)

// A Recipe says how an engine makes an image.
type Recipe = engine.Recipe

// BuildImage has an engine pull or build an image. It gives the image a name that is made from its id, so the name
// never comes to mean another image, and the engine does not prune the image as a leftover.
func (p *Pool) BuildImage(ctx context.Context, engineName string, recipe Recipe) (name, id string, err error) {
	spec := Spec{Engine: cmp.Or(engineName, engine.Auto), Image: recipe.Image}
	var chosen choice
	switch {
	case recipe.Image != "":
		if chosen, err = p.chooseDaemon(ctx, spec); err == nil && chosen.imageID == "" {
			err = p.pull(ctx, &chosen)
		}
	case p.options.Offline():
		err = hint.With(errors.New("halter is offline, and a build may pull images"), "build the image yourself, and name it with --image")
	default:
		if chosen.daemon, err = p.findDaemon(ctx, spec.Engine); err == nil {
			chosen.imageID, err = chosen.daemon.Build(ctx, recipe)
		}
	}
	if err != nil {
		return "", "", err
	}
	name = fmt.Sprintf("%s%.32s", config.ProjectImages, strings.TrimPrefix(chosen.imageID, "sha256:"))
	return name, chosen.imageID, chosen.daemon.Tag(ctx, chosen.imageID, name)
}
