package project

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	goruntime "runtime"
	"strings"

	"github.com/halter/halter/internal/format/devcontainer"
	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime"
)

// maxRecipe is the limit on a Dockerfile and a devcontainer.json, in bytes.
const maxRecipe = 256 << 10

// An ImageSource is what a project's file says about its image. The engine gets the text that was read here, whatever
// happens to the files while a person decides.
type ImageSource struct {
	File string
	// Image is the name of an image that needs no build. The other fields are then empty.
	Image string
	// Dockerfile is the text to build, and Context the folder that it can copy from. Context is "" if it copies nothing.
	Dockerfile, Context string
	Target              string
	Args                map[string]string
	// Ignored names what a devcontainer.json asks for and does not get.
	Ignored []string

	top string // the folder that Context may not leave
}

func isProjectImage(name string) bool { return strings.HasPrefix(name, config.ProjectImages) }

// chooseImage applies the person's choice of engine and image. A project's own image runs the project's commands when it
// is built, so it is never taken unless the person names the file or reads the proposal.
func (p *Proposal) chooseImage() (err error) {
	c, s := p.choices, &p.profile
	switch {
	case c.Engine != "":
		if s.Engine = c.Engine; c.Engine == "bwrap" {
			s.Image, s.Runtime = "", ""
		}
	case c.Image+c.ImageFrom != "" && s.Engine == "bwrap":
		s.Engine = ""
	}
	if config.EngineNamed(p.managed.Sandbox.Fill(*s).Engine).UsesVolumes {
		return hint.With(errors.New("a sandbox on Kubernetes cannot work in a folder of this machine"), "choose another engine with --engine")
	}
	s.Image = cmp.Or(c.Image, s.Image)
	pinned := p.managed.Sandbox.Image
	if c.ImageFrom != "" && pinned != "" {
		return p.managed.Refuse("a project's own image; sandboxes run in %s", pinned)
	} else if err := p.managed.CheckPins(*s); err != nil {
		return err
	} else if c.ImageFrom != "" {
		p.Source, err = readSource(c.ImageFrom, p.Dir)
		return err
	}
	found := p.files.named("devcontainer.json", ".devcontainer.json")
	if len(found) == 0 || s.Image != "" || pinned != "" {
		return nil
	}
	file := filepath.Join(p.Dir, found[0])
	// On Linux the user's own toolchains serve without a build, unless the person wants a container.
	wanted := goruntime.GOOS != "linux" || s.Engine == "docker" || s.Engine == "podman"
	if source, err := readSource(file, p.Dir); err != nil {
		p.note("the project's image cannot be used: %v", err)
	} else if wanted && !c.Unread {
		p.Source = source
	} else {
		p.note("to use the project's own image instead: halter init %s --image-from %s", printable.Path(p.Dir), printable.Path(file))
	}
	return nil
}

// copies matches an instruction that reads the build's context.
var copies = lazyregexp.New(`(?mi)^\s*(?:COPY|ADD)\b`)

// readSource reads a devcontainer.json or a Dockerfile. All that it names must lie in the project, or else, for a file
// that the person keeps elsewhere, in that file's folder.
func readSource(file, project string) (*ImageSource, error) {
	file, err := config.Absolute(file, "")
	if err != nil {
		return nil, err
	}
	s := &ImageSource{File: file, top: project}
	if !leadsInto(file, project) {
		s.top = realPath(filepath.Dir(file))
	}
	text, err := s.read(file)
	if err != nil {
		return nil, hint.Default(err, "name a devcontainer.json or a Dockerfile")
	}
	folder := realPath(filepath.Dir(file))
	if s.Dockerfile, s.Context = text, folder; strings.HasSuffix(file, ".json") {
		parsed, err := devcontainer.Parse(text, project)
		if err != nil {
			return nil, hint.Default(fmt.Errorf("%s: %w", file, err), "correct the file")
		} else if parsed.Image != "" {
			return &ImageSource{File: file, Image: parsed.Image, Ignored: parsed.Ignored}, nil
		}
		fromFolder := func(path string) string {
			if filepath.IsAbs(path) {
				return path
			}
			return filepath.Join(folder, path)
		}
		s.Context, s.Target, s.Args, s.Ignored = realPath(fromFolder(parsed.Context)), parsed.Target, parsed.Args, parsed.Ignored
		if s.Dockerfile, err = s.read(fromFolder(parsed.Dockerfile)); err != nil {
			return nil, hint.Default(err, "correct build.dockerfile in %s", file)
		}
	}
	if !copies.MatchString(s.Dockerfile) {
		s.Context = ""
	} else if !config.Inside(s.Context, s.top) || config.HoldsUserHome(s.Context) {
		return nil, hint.With(fmt.Errorf("the build would read %s, which is not a folder of the project", s.Context), "build the image yourself, and name it with --image")
	}
	return s, nil
}

func (s *ImageSource) read(file string) (string, error) {
	if info, err := os.Stat(file); err != nil {
		return "", err
	} else if !info.Mode().IsRegular() {
		return "", fmt.Errorf("%s is not a file", file)
	} else if !config.Inside(realPath(file), s.top) {
		return "", fmt.Errorf("%s lies outside %s", realPath(file), s.top)
	}
	data, err := textfile.ReadAtMost(realPath(file), maxRecipe)
	if err != nil {
		return "", err
	}
	text, _, err := textfile.Decode(data)
	if err != nil {
		return "", fmt.Errorf("%s: %w", file, err)
	}
	return text, nil
}

func (s *ImageSource) build(ctx context.Context, p *Proposal, log io.Writer) (name, id string, err error) {
	if s.Image != "" {
		_, end := p.installer.Progress("fetching " + s.Image)
		defer end()
		return p.installer.BuildImage(ctx, p.managed.Sandbox.Fill(p.profile).Engine, runtime.ImageRecipe{Image: s.Image})
	}
	archive, writer := io.Pipe()
	packed := make(chan error, 1)
	go func() {
		err := s.pack(writer, p.home.Private(p.state.Config))
		writer.CloseWithError(err)
		packed <- err
	}()
	name, id, err = p.installer.BuildImage(ctx, p.managed.Sandbox.Fill(p.profile).Engine,
		runtime.ImageRecipe{Context: archive, Dockerfile: packedDockerfile, Target: s.Target, Args: s.Args, Log: log})
	archive.Close()
	if failure := <-packed; failure != nil && !errors.Is(failure, io.ErrClosedPipe) {
		return "", "", hint.Default(fmt.Errorf("cannot send %s to the build: %w", s.Context, failure), "list what the image does not need in .dockerignore")
	}
	return name, id, err
}
