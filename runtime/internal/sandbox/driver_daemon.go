package sandbox

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
)

const pullTimeout = 30 * time.Minute

func init() {
	drivers[engine.Docker] = driver{(*Pool).chooseDaemon, (*Pool).removeContainer}
	drivers[engine.Podman] = drivers[engine.Docker]
}

// daemonAdvice is what to tell a person when no daemon of that name answers.
var daemonAdvice = map[string]struct{ title, hint string }{
	engine.Auto:   {"Docker or Podman", "start Docker or Podman"},
	engine.Docker: {"Docker", "start Docker, or set DOCKER_HOST to its socket"},
	engine.Podman: {"Podman", "start Podman's service (systemctl --user start podman.socket, or podman machine start), or set CONTAINER_HOST to its socket"},
}

// chooseDaemon returns a daemon that has the image or may pull it.
func (p *Pool) chooseDaemon(ctx context.Context, spec Spec) (choice, error) {
	d, err := p.findDaemon(ctx, spec.Engine)
	if err != nil {
		return choice{}, err
	}
	if err := d.CheckRuntime(spec.Runtime); err != nil {
		return choice{}, err
	}
	chosen := choice{engine: d, daemon: d, image: spec.image()}
	image, err := findImage(ctx, d, spec)
	if err != nil {
		return choice{}, err
	}
	switch {
	case image != nil:
		chosen.imageID = image.ID
	case strings.HasPrefix(chosen.image, config.ProjectImages):
		return choice{}, hint.With(fmt.Errorf("%s no longer has the image %s, which was made from a project's file", d.Facts().Name, chosen.image),
			"build it again: in the project's folder, run `halter init --image-from FILE`")
	case p.options.Offline():
		return choice{}, hint.With(fmt.Errorf("%s does not have the image %s, and halter is offline", d.Facts().Name, chosen.image),
			"import a bundle that holds it, or load it with `%s load`", d.Facts().Name)
	}
	return chosen, nil
}

// findImage returns the spec's image, or nil if the daemon does not have it. An image that was never in a registry is
// pinned by its id, so a digest is also tried as an id.
func findImage(ctx context.Context, d *engine.Daemon, spec Spec) (*engine.Image, error) {
	_, digest, _ := strings.Cut(spec.image(), "@")
	for _, ref := range []string{spec.ImageID, spec.image(), digest} {
		if ref == "" {
			continue
		} else if image, err := d.Image(ctx, ref); image != nil || err != nil {
			return image, hint.With(err, "check the image's name, and that %s works", d.Facts().Name)
		}
	}
	return nil, nil
}

// FindImage describes the spec's image, or returns nil if the spec's engine does not have it. It pulls nothing.
func (p *Pool) FindImage(ctx context.Context, spec Spec) (*engine.Image, error) {
	switch spec = spec.withDefaults(); spec.Engine {
	case engine.Kube: // The nodes pull their own images.
		return nil, nil
	case engine.Bwrap:
		return nil, errNoImages
	}
	d, err := p.findDaemon(ctx, spec.Engine)
	if err != nil {
		return nil, err
	}
	return findImage(ctx, d, spec)
}

func (p *Pool) pull(ctx context.Context, chosen *choice) (err error) {
	ctx, cancel := context.WithTimeout(ctx, pullTimeout)
	defer cancel()
	p.options.Log.Info("pulling the sandbox's image", "image", chosen.image)
	if err = chosen.daemon.Pull(ctx, chosen.image); err == nil {
		chosen.imageID, err = chosen.daemon.ImageID(ctx, chosen.image)
	}
	if err == nil && chosen.imageID == "" {
		err = errors.New("the engine still does not have it")
	}
	if err != nil {
		return hint.With(fmt.Errorf("pull the image %s: %w", chosen.image, err),
			"try `%s pull %s`; or name another image in the profile, or engine: bwrap, which needs none", chosen.daemon.Facts().Name, chosen.image)
	}
	return nil
}

// findDaemon returns the first daemon with that name that answers.
func (p *Pool) findDaemon(ctx context.Context, name string) (*engine.Daemon, error) {
	advice, ok := daemonAdvice[name]
	if !ok {
		return nil, hint.With(fmt.Errorf("%q is not a container engine", name), "name auto, docker or podman")
	}
	var failures []string
	for _, address := range engine.Addresses(name, p.options.getenv) {
		d, err := p.daemon(ctx, address)
		if err == nil && name != engine.Auto && d.Facts().Name != name {
			err = fmt.Errorf("it is %s", d.Facts().Name)
		}
		if err == nil {
			return d, nil
		}
		failures = append(failures, fmt.Sprintf("%s: %v", address, err))
	}
	if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	return nil, hint.With(fmt.Errorf("no %s answers (%s)", advice.title, strings.Join(failures, "; ")), "%s", advice.hint)
}

// daemon returns the engine at an address if it answers. The connection and its facts are cached until a ping fails.
func (p *Pool) daemon(ctx context.Context, address string) (d *engine.Daemon, err error) {
	p.mu.Lock()
	d = p.daemons[address]
	p.mu.Unlock()
	if d != nil {
		err = d.Ping(ctx)
	} else {
		d, err = engine.Connect(ctx, address, p.options.Cache)
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if old := p.daemons[address]; old != nil && (old != d || err != nil) {
		old.Close()
		delete(p.daemons, address)
	}
	if err != nil {
		return nil, err
	}
	p.daemons[address] = d
	return d, nil
}

func (p *Pool) removeContainer(ctx context.Context, info Info) error {
	d, err := p.daemon(ctx, info.Address)
	if err == nil {
		return d.Remove(ctx, info.ID)
	} else if info.State == stateOrphaned && ctx.Err() == nil {
		return nil // An orphan's container has exited, and the engine removes it when the engine is back.
	}
	return err
}

// SaveImage writes an image as `docker save` does, pulling it first if need be.
func (p *Pool) SaveImage(ctx context.Context, engineName, ref string, w io.Writer) error {
	chosen, err := p.chooseDaemon(ctx, Spec{Engine: cmp.Or(engineName, engine.Auto), Image: ref})
	if err == nil && chosen.imageID == "" {
		err = p.pull(ctx, &chosen)
	}
	if err == nil {
		err = chosen.daemon.Save(ctx, chosen.imageID, w)
	}
	if err != nil {
		return fmt.Errorf("save the image %s: %w", ref, err)
	}
	return nil
}

// LoadImage loads what SaveImage wrote for ref. The loaded image has no name, so pass its id as Spec.ImageID.
func (p *Pool) LoadImage(ctx context.Context, engineName, ref string, archive io.Reader) (id string, err error) {
	d, err := p.findDaemon(ctx, cmp.Or(engineName, engine.Auto))
	if err == nil {
		id, err = d.Load(ctx, archive)
	}
	if err != nil {
		return "", fmt.Errorf("load the image %s: %w", ref, err)
	}
	return id, nil
}
