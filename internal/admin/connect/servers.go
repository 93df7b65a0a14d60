package connect

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"

	"github.com/halter/halter/internal/message/hint"
)

// A ServerList says where a client keeps some of its servers.
type ServerList struct {
	File string
	// Path holds the keys that lead to the servers.
	Path []string
	// Project is the repository that they belong to, if any.
	Project string
	// BareVariables is set if the client reads $NAME as a variable.
	BareVariables bool
}

// ServerLists returns the lists in a client's files for the user or, with o.Project, for the repository around the
// current folder. It fails if none of those files exists.
func ServerLists(o Options) ([]ServerList, error) {
	c, err := clientNamed(o.Client)
	if err != nil {
		return nil, err
	}
	t, err := locate(c, o)
	if err != nil {
		return nil, err
	}
	list := ServerList{File: t.file, Path: []string{c.key}, Project: t.project, BareVariables: c.passing == byReference || slices.Contains(c.expands, "$")}
	lists := []ServerList{list}
	switch home, _ := os.UserHomeDir(); {
	case c.name == "claude-code" && o.Project: // It keeps a user's own servers for a project in the user's file.
		list.File, list.Path = c.userFile(folders{runtime.GOOS, home}), []string{"projects", filepath.ToSlash(t.project), c.key}
		lists = append(lists, list)
	case c.name == "continue": // It reads every file in the folder.
		folder := filepath.Dir(t.file)
		entries, _ := os.ReadDir(folder) // The folder need not exist.
		lists[0].File = filepath.Join(filepath.Dir(folder), "config.yaml")
		for _, entry := range entries {
			if list.File = filepath.Join(folder, entry.Name()); slices.Contains([]string{".json", ".yaml", ".yml"}, filepath.Ext(list.File)) {
				lists = append(lists, list)
			}
		}
	}
	if lists = slices.DeleteFunc(lists, func(l ServerList) bool { _, err := os.Stat(l.File); return os.IsNotExist(err) }); len(lists) == 0 {
		return nil, hint.With(fmt.Errorf("%s has no servers, since there is no file %s", c.title, t.file), "if its config is elsewhere, name that file; for a project's servers, use --project")
	}
	return lists, nil
}

// ClientOf returns the client whose file this is, judging by its path. For another file it returns the first client that
// keeps its servers under key, or "" if there is none.
func ClientOf(file, key string) string {
	home, _ := os.UserHomeDir()
	for _, c := range clients {
		inProject := func(name string) bool { return strings.HasSuffix(filepath.ToSlash(file), "/"+name) }
		if c.key == key && (sameFile(file, c.userFile(folders{runtime.GOOS, home})) || slices.ContainsFunc(c.projectFiles, inProject)) {
			return c.name
		}
	}
	for _, c := range clients {
		if c.key == key && (key != plainJSON.key || c.name == "claude-desktop") { // That one gives a new entry no variable.
			return c.name
		}
	}
	return ""
}
