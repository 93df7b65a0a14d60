package console

import (
	"bytes"
	"context"
	"strings"
	"unicode/utf8"

	"github.com/halter/halter/runtime"
)

// memoryPage is the most files or versions that a session returns at once.
const memoryPage = 1000

func showMemories(ctx context.Context, r request) (err error) {
	var page struct {
		Files   []runtime.Memory
		Folder  string
		Removed bool
		// After is the last path on this page. It is set only if another page may follow.
		After string
	}
	list := r.session.Memories
	if page.Folder, page.Removed = strings.TrimSpace(r.QueryParam("path")), r.QueryParam("removed") != ""; page.Removed {
		list = r.session.RemovedMemories
	}
	if page.Files, err = list(ctx, page.Folder, r.QueryParam("after")); len(page.Files) == memoryPage {
		page.After = page.Files[memoryPage-1].Path
	}
	return r.show(ctx, "memories", "Memories", page, err)
}

func showMemory(ctx context.Context, r request) error {
	var page struct {
		Shown    *runtime.Memory
		Binary   bool
		Text     string
		Versions []runtime.Memory
		// Older is the version at which the next page starts. It is set only if another page may follow.
		Older int64
	}
	version, err := r.number("version")
	if err != nil {
		return err
	}
	if page.Versions, err = r.session.MemoryHistory(ctx, r.QueryParam("path"), 0); err != nil {
		return err
	} else if version == 0 {
		version = page.Versions[0].Version
	}
	if page.Shown, err = r.session.MemoryVersion(ctx, r.QueryParam("path"), version); err != nil {
		return err
	}
	if version < page.Versions[len(page.Versions)-1].Version {
		if page.Versions, err = r.session.MemoryHistory(ctx, r.QueryParam("path"), version+1); err != nil {
			return err
		}
	}
	if len(page.Versions) == memoryPage {
		page.Older = page.Versions[memoryPage-1].Version - 1
	}
	page.Text, page.Binary = string(page.Shown.Content), !utf8.Valid(page.Shown.Content) || bytes.Contains(page.Shown.Content, []byte{0})
	return r.show(ctx, "memory", page.Shown.Path, page, nil)
}
