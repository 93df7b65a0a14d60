package shells

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/sandbox"
)

// Images returns the container images that the profiles and packages name, sorted. The stock image is among them if a
// profile would use it on this machine.
func (s *Shells) Images(ctx context.Context) []string {
	c, images := s.Newest(), map[string]bool{}
	for _, name := range c.Profiles() {
		profile, _ := c.Config.Profile(name)
		if images[profile.Image] = true; profile.Image == "" && config.EngineNamed(profile.Engine).KeepsImages {
			report, _ := s.Pool.Probe(ctx, sandbox.Spec{Engine: profile.Engine, Runtime: profile.Runtime})
			images[report.Image] = true
		}
	}
	for _, p := range c.Plugins {
		images[p.Package.Manifest.Image] = true
	}
	delete(images, "")
	return slices.Sorted(maps.Keys(images))
}

// EngineFor returns the engine of the first profile that uses the image, or else the default profile's.
func EngineFor(c *grants.Set, image string) string {
	for _, name := range c.Profiles() {
		if profile := c.Config.Sandboxes[name]; cmp.Or(profile.Image, sandbox.DefaultImage) == image && config.EngineNamed(profile.Engine).KeepsImages {
			return profile.Engine
		}
	}
	if engine := c.Config.Sandboxes[config.DefaultSandbox].Engine; config.EngineNamed(engine).KeepsImages {
		return engine
	}
	return ""
}
