package sandbox

import (
	"errors"
	"path"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/runtime/internal/sandbox/engine"
	"github.com/halter/halter/runtime/internal/sandbox/protocol"
)

// visibleMounts returns the mounts for the shim to check. It leaves out those that a later mount covers, and the files
// in /etc, which protect nothing and which an engine may supply itself.
func visibleMounts(mounts []engine.Mount) (visible []protocol.Mount) {
	covered := map[string]bool{"/etc": true}
	for _, m := range slices.Backward(mounts) {
		dir := m.Path
		for !covered[dir] && dir != path.Dir(dir) {
			dir = path.Dir(dir)
		}
		if !covered[dir] {
			visible = append(visible, protocol.Mount{Path: m.Path, Writable: m.Writable})
		}
		covered[m.Path] = true
	}
	return visible
}

// lostMount returns an error if the shim's words say that a mount is missing, and otherwise nil.
func (in *instance) lostMount(said string) error {
	_, which, lost := strings.Cut(said, protocol.MountLost)
	switch {
	case !lost:
		return nil
	case in.lease == nil && !in.layout.intact():
		return errReplacedPath
	}
	return hint.With(errors.New(protocol.MountLost+which+", so the sandbox cannot protect its paths and runs nothing"),
		"update the engine; in Docker Desktop, choose another virtual machine manager or another way of sharing files")
}
