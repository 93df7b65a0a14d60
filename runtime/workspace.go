package runtime

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"

	"github.com/halter/halter/internal/config"
	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/runtime/internal/files"
)

// RemoveWorkspace deletes the private workspace that a session with these options would work in,
// with its sandboxes, their home folders and their saved output. Commands in flight are cut off.
// On Kubernetes that is its claim. One that does not exist is no error, and a later call in it starts with an empty one.
func (h *Harness) RemoveWorkspace(ctx context.Context, options SessionOptions) error {
	if options.Folder != "" {
		return hint.With(errors.New("halter removes only its private workspaces, not a folder of the host"), "delete the folder yourself")
	}
	c, err := h.current()
	if err != nil {
		return err
	}
	defer c.release()
	// Every profile's sandboxes go, so it does not matter that the session's own may be gone.
	options.Tenant, options.User, options.Sandbox = cmp.Or(options.Tenant, "default"), cmp.Or(options.User, "local"), config.DefaultSandbox
	p, err := h.placeFor(c, options)
	if err != nil {
		return err
	}
	h.shells.closeIn(p.folder)
	if err = h.pool.Clear(ctx, p.folder); err == nil {
		err = files.RemoveAll(p.folder)
	}
	if err = errors.Join(err, h.removeVolumes(ctx, c, p)); err != nil {
		return fmt.Errorf("remove the workspace %s: %w", cmp.Or(options.Workspace, "default"), err)
	}
	return nil
}

func (s *shells) closeIn(folder string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.all, func(id shellID, sh *shell) bool {
		if id.folder == folder {
			sh.Close()
		}
		return id.folder == folder
	})
}

// Suspend stops the processes in the session's sandboxes until their next command, and does not wait
// for that. It leaves alone a sandbox with a command or a background job running.
func (s *Session) Suspend() {
	shells, u := &s.harness.shells, s.user()
	shells.mu.Lock()
	defer shells.mu.Unlock()
	for id, sh := range shells.all {
		if id.user == u && id.folder == s.folder {
			sh.Suspend()
		}
	}
}
