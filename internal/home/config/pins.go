package config

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/yamlfile"
)

// ManagedSandbox pins what every sandbox runs on. A profile that leaves a key out gets the pinned value.
type ManagedSandbox struct {
	Engine  string `json:"engine,omitempty"`
	Image   string `json:"image,omitempty"`
	Runtime string `json:"runtime,omitempty"`
	// OtherImages are those that a profile or a package may name instead of Image.
	OtherImages []string `json:"other_images,omitempty"`
}

const (
	autoEngine = "auto"
	hostEngine = "bwrap" // runs the host's own programs, and no image
)

func (s ManagedSandbox) check() error {
	switch {
	case s.Image == "" && len(s.OtherImages) > 0:
		return yamlfile.At(errors.New("it needs the key image, for the profiles that name none"), "other_images")
	case s.Engine == hostEngine && s.Image+s.Runtime != "":
		return yamlfile.At(errors.New("bwrap has neither an image nor a runtime"), "engine")
	}
	return oneOf("engine", s.Engine, EngineNames()[1:]...)
}

// Fill gives a profile the pinned values for what it leaves open.
func (s ManagedSandbox) Fill(profile Sandbox) Sandbox {
	if profile.Engine == "" || profile.Engine == autoEngine {
		profile.Engine = cmp.Or(s.Engine, profile.Engine)
	}
	profile.Image, profile.Runtime = cmp.Or(profile.Image, s.Image), cmp.Or(profile.Runtime, s.Runtime)
	return profile
}

// CheckPins refuses a profile that names another engine, image or runtime than the file pins.
func (m *Managed) CheckPins(profile Sandbox) error {
	switch pin, p := m.Sandbox, m.Sandbox.Fill(profile); {
	case pin.Engine != "" && p.Engine != pin.Engine:
		return m.Refuse("the engine %s; sandboxes run on %s", p.Engine, pin.Engine)
	case p.Engine == hostEngine && pin.Image+pin.Runtime != "":
		return m.Refuse("the engine %s; sandboxes run in a container", p.Engine)
	case pin.Image != "" && p.Image != pin.Image && !slices.Contains(pin.OtherImages, p.Image):
		return m.Refuse("the image %s; sandboxes run in %s", p.Image, strings.Join(append([]string{pin.Image}, pin.OtherImages...), " or "))
	case pin.Runtime != "" && p.Runtime != pin.Runtime:
		return m.Refuse("the runtime %s; sandboxes run with %s", p.Runtime, pin.Runtime)
	}
	return nil
}

// Impose returns a home's state with the file's settings for sandboxes and the audit trail. The result is for use, and
// must not be written to the home. A profile that contradicts the pins stays as it is, and [Managed.CheckPins] refuses it.
func (m *Managed) Impose(state *State) *State {
	if !m.InForce() {
		return state
	}
	c, lock := *state.Config, *state.Lock
	c.Audit, c.Sandboxes = m.Audit.auditFor(c.Audit), map[string]Sandbox{}
	for _, name := range state.Config.ProfileNames() {
		c.Sandboxes[name] = m.Sandbox.Fill(state.Config.Sandboxes[name])
	}
	if m.Sandbox.Image != "" { // A home's lock could give the pinned name to any image.
		lock.Images = maps.Clone(m.ledger.Images)
	}
	return &State{Config: &c, Lock: &lock}
}
