package runtime

import (
	"cmp"
	"context"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/halter/halter/internal/config"
	"github.com/halter/halter/runtime/internal/sandbox"
)

// A Sandbox describes one sandbox of any process that uses the home.
type Sandbox struct {
	ID string `json:"id"`
	// State is "running", "suspended", or "orphaned" if its harness is dead.
	State     string    `json:"state"`
	Owner     string    `json:"owner"`
	Workspace string    `json:"workspace,omitempty"`
	Engine    string    `json:"engine"`
	Image     string    `json:"image,omitempty"`
	PID       int       `json:"pid"` // of its harness
	Started   time.Time `json:"started"`
}

// Sandboxes lists the home's sandboxes, and those of every replica in the namespaces that its profiles
// name on Kubernetes, oldest first.
func (h *Harness) Sandboxes(ctx context.Context) ([]Sandbox, error) {
	found, err := h.pool.List(ctx)
	all := make([]Sandbox, len(found))
	for i, s := range found {
		all[i] = Sandbox{s.ID, s.State, s.Owner, s.Workspace, s.Engine, s.Image, s.PID, s.Started}
	}
	return all, err
}

// RemoveSandbox ends a sandbox and cuts off its commands. The workspace and its home folder stay.
func (h *Harness) RemoveSandbox(ctx context.Context, id string) error { return h.pool.Remove(ctx, id) }

// Images returns the container images that the home's profiles and packages name, sorted. The stock
// image is among them if the default profile would use it on this machine.
func (h *Harness) Images(ctx context.Context) []string {
	c, images := h.shells.newest(), map[string]bool{}
	for _, name := range c.profiles() {
		profile, _ := c.Config.Profile(name)
		if images[profile.Image] = true; profile.Image == "" && profile.Engine != config.Kube {
			report, _ := h.pool.Probe(ctx, sandbox.Spec{Engine: profile.Engine, Runtime: profile.Runtime})
			images[report.Image] = true
		}
	}
	for _, p := range c.plugins {
		images[p.pkg.Manifest.Image] = true
	}
	delete(images, "")
	return slices.Sorted(maps.Keys(images))
}

func (c *catalog) profiles() []string {
	return slices.Compact(slices.Sorted(slices.Values(append(slices.Collect(maps.Keys(c.Config.Sandboxes)), config.DefaultSandbox))))
}

// engineFor returns the engine of the first profile that has an image, or else the default profile's.
func (c *catalog) engineFor(image string) string {
	for _, name := range c.profiles() {
		if profile := c.Config.Sandboxes[name]; cmp.Or(profile.Image, sandbox.DefaultImage) == image && holdsImages(profile.Engine) {
			return profile.Engine
		}
	}
	if engine := c.Config.Sandboxes[config.DefaultSandbox].Engine; holdsImages(engine) {
		return engine
	}
	return ""
}

// holdsImages is false for bubblewrap, which needs none, and for Kubernetes, whose nodes pull their own.
func holdsImages(engine string) bool { return engine != "bwrap" && engine != config.Kube }

// SaveImage writes an image as `docker save` does. The engine pulls it first if need be.
func (h *Harness) SaveImage(ctx context.Context, image string, w io.Writer) error {
	c := h.shells.newest()
	return h.pool.SaveImage(ctx, c.engineFor(image), cmp.Or(c.Lock.Images[image], image), w)
}

// LoadImage gives the engine an archive of an image, and returns the id by which it knows it.
func (h *Harness) LoadImage(ctx context.Context, image string, archive io.Reader) (id string, err error) {
	return h.pool.LoadImage(ctx, h.shells.newest().engineFor(image), image, archive)
}
