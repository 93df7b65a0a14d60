package access

import (
	"context"
	"fmt"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/sandbox"
)

// FilesAndHome returns the folders that the plugin was granted, together with its private folder for this user.
func (a *Access) FilesAndHome() (*files.Tree, error) {
	// The folder may hold what the plugin read in an earlier session or in another workspace.
	private, err := files.OpenPrivate(a.privateFolder(), func() { a.NotePrivateRead(context.Background()) })
	if err != nil {
		return nil, hint.With(fmt.Errorf("cannot open the private folder of %s: %w", a.Plugin.Name, err), "halter doctor")
	}
	a.opened, a.private = append(a.opened, private), private
	mounts := private.Mounts()
	for i := range mounts {
		mounts[i].Writable = !a.ReadOnly
	}
	return a.tree(a.Plugin.Grants.Files, mounts...)
}

// HomeFailure says that the call found its private folder full. It is nil if it did not.
func (a *Access) HomeFailure() error {
	if a.private == nil || !a.private.WasFull() {
		return nil
	}
	full := fmt.Errorf("%s could not write to its private folder, which %w", a.Plugin.Name, files.ErrFull)
	if !a.isLocalUser() {
		return hint.With(full, "delete some of its data with its own tools, or ask the server's operator to")
	}
	return hint.With(full, "delete what it no longer needs from %s", printable.Path(a.privateFolder()))
}

func (a *Access) privateFolder() string {
	user := a.Rights.Caller.User
	return filepath.Join(a.Home.PluginHomes(a.Plugin.Name),
		sandbox.FolderName(origin(a.Plugin.Source)), sandbox.FolderName(user.Tenant), sandbox.FolderName(user.Name))
}

// version matches a source, and captures it without the version, tag or digest at its end.
var version = regexp.MustCompile(`^((?:.*/|\w+:)[^/@:]+)[@:][^/]*$`)

// origin returns what all the versions of a source have in common. A private folder belongs to an origin, so that it
// survives an update, but is not shown to another package that is later installed under the same name.
func origin(source string) string {
	if filepath.IsAbs(source) || strings.IndexAny(source, "/.~") == 0 {
		return "local" // The user's own folder may move.
	}
	return version.ReplaceAllString(source, "$1")
}
