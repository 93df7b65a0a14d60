package engine

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/moby/moby/api/types/build"
	"github.com/moby/moby/api/types/jsonstream"
	"github.com/moby/moby/client"

	"github.com/halter/halter/internal/message/hint"
)

// A Recipe names an image that exists, or says how to build one.
type Recipe struct {
	// Image, if set, is used as it is, and the other fields are ignored.
	Image string
	// Context is a tar archive, and Dockerfile is a path in it.
	Context    io.Reader
	Dockerfile string
	Target     string
	Args       map[string]string
	// Log gets the output of the build.
	Log io.Writer
}

// Build builds an image and returns its id. The engine gets none of the user's registry credentials, since the
// Dockerfile chooses which images to read.
func (d *Daemon) Build(ctx context.Context, recipe Recipe) (string, error) {
	options := client.ImageBuildOptions{
		Dockerfile: recipe.Dockerfile, Target: recipe.Target, BuildArgs: map[string]*string{},
		Remove: true, ForceRemove: true, Version: build.BuilderV1,
	}
	for name, value := range recipe.Args {
		options.BuildArgs[name] = &value
	}
	reply, err := d.api.ImageBuild(ctx, recipe.Context, options)
	var built build.Result
	if err == nil {
		built, err = followBuild(reply.Body, recipe.Log)
	}
	if err != nil {
		return "", hint.Default(fmt.Errorf("%s could not build the image: %w", d.facts.Name, err),
			"if the Dockerfile needs BuildKit or a login, build the image yourself and name it with --image")
	}
	return d.ImageID(ctx, built.ID)
}

// followBuild copies a build's output to log. The id comes from the engine's own message, which a step cannot print.
func followBuild(reply io.ReadCloser, log io.Writer) (built build.Result, err error) {
	defer reply.Close()
	for messages := json.NewDecoder(reply); ; {
		var message jsonstream.Message
		switch err := messages.Decode(&message); {
		case errors.Is(err, io.EOF) && built.ID == "":
			return built, errors.New("it named no image")
		case errors.Is(err, io.EOF):
			return built, nil
		case err != nil:
			return built, err
		case message.Error != nil:
			return built, message.Error
		case message.Aux != nil:
			_ = json.Unmarshal(*message.Aux, &built) // Other kinds of message have no id.
		}
		_, _ = io.WriteString(log, message.Stream)
	}
}

// Tag gives an image a name.
func (d *Daemon) Tag(ctx context.Context, id, name string) error {
	_, err := d.api.ImageTag(ctx, client.ImageTagOptions{Source: id, Target: name})
	return err
}
