package main

import (
	"cmp"
	"errors"
	"io/fs"
	"os"
	"path"
	"strings"
	"syscall"

	"github.com/go-git/go-billy/v5/osfs"
	"github.com/go-git/go-git/v5/plumbing"
	"github.com/go-git/go-git/v5/plumbing/cache"
	"github.com/go-git/go-git/v5/plumbing/format/config"
	"github.com/go-git/go-git/v5/storage/filesystem"
	"github.com/go-git/go-git/v5/storage/filesystem/dotgit"

	"github.com/halter/halter/plugins/std/internal/gitobjects"
	"github.com/halter/halter/plugins/std/internal/workspace"
)

// maxFile is the size above which a file counts as binary and is never held in memory.
const maxFile = 32 << 20

type hash = plumbing.Hash

func short(id hash) string { return id.String()[:10] }

// A repository is opened for one call, and caches what that call reads.
type repository struct {
	root       string              // the working tree; "" in a bare repository
	gitDir     string              // HEAD and the index
	commonDir  string              // the files that linked working trees share
	store      *filesystem.Storage // for refs
	disk       disk
	objects    *gitobjects.Store
	graph      gitobjects.Graph
	config     *config.Config
	shallow    map[hash]bool
	commits    map[hash]*commit
	trees      map[hash][]treeEntry
	lastLookup lookupTrail
	submodules map[string]submodule
	attributes map[string][]attributeLine // by the file that holds them
	// listedFolders holds the tracked folders that a listing has shown to be folders still.
	listedFolders map[string]bool
}

func open(folder string) *repository {
	r := find(workspace.Abs(folder))
	r.commonDir, r.disk.root = r.gitDir, r.root
	if link := readOptional(r.gitDir + "/commondir"); link != "" {
		r.commonDir = followLink(r.gitDir, link, "objects")
	}
	r.config = config.New()
	if err := config.NewDecoder(strings.NewReader(readOptional(r.commonDir + "/config"))).Decode(r.config); err != nil {
		fail("cannot read %s/config: %w", r.commonDir, err)
	}
	for key, readable := range map[string]string{"objectformat": "sha1", "refstorage": "files"} {
		if value := r.config.Section("extensions").Option(key); value != "" && value != readable {
			fail("this repository uses %s, which this plugin cannot read; use git in a shell", value)
		}
	}
	files := dotgit.NewRepositoryFilesystem(osfs.New(r.gitDir), osfs.New(r.commonDir))
	r.store = filesystem.NewStorage(files, cache.NewObjectLRU(0))
	r.shallow, r.commits, r.trees, r.attributes = map[hash]bool{}, map[hash]*commit{}, map[hash][]treeEntry{}, map[string][]attributeLine{}
	r.submodules, r.listedFolders = map[string]submodule{}, map[string]bool{}
	for _, id := range must(r.store.Shallow()) {
		r.shallow[id] = true
	}
	own := r.commonDir + "/objects"
	r.objects = must(gitobjects.Open(append([]string{own}, borrowedFrom(own, 0)...), maxFile))
	if r.config.Section("core").Option("commitGraph") != "false" {
		r.graph = r.objects.Graph()
	}
	return r
}

// borrowedFrom lists the alternates of an objects folder.
func borrowedFrom(objects string, depth int) (dirs []string) {
	const maxDepth = 5 // as in git
	for line := range strings.Lines(readOptional(objects + "/info/alternates")) {
		if strings.TrimSpace(line) != "" && line[0] != '#' && depth <= maxDepth {
			dir := followLink(objects, line, "")
			dirs = append(append(dirs, dir), borrowedFrom(dir, depth+1)...)
		}
	}
	return dirs
}

func (r *repository) close() {
	r.objects.Close()
	r.disk.close()
}

func find(folder string) *repository {
	if _, err := os.Stat(folder); err != nil {
		fail("cannot open %s: %w%s", folder, errors.Unwrap(err), workspace.Hint(folder))
	}
	for dir := folder; dir != path.Dir(dir); dir = path.Dir(dir) {
		switch info, err := os.Stat(dir + "/.git"); {
		case err == nil && info.IsDir():
			return &repository{root: dir, gitDir: dir + "/.git"}
		case err == nil:
			return &repository{root: dir, gitDir: followLink(dir, strings.TrimPrefix(readOptional(dir+"/.git"), "gitdir:"), "HEAD")}
		case exists(dir+"/HEAD") && exists(dir+"/objects"):
			return &repository{gitDir: dir}
		case dir == workspace.Abs(""):
			dir = "/" // stop here, because reading above the workspace would be denied
		}
	}
	fail("%s is in no git repository that this plugin can see; give the repository's folder as repo, "+
		"or if the workspace is only a part of a repository, a person can start halter with the repository's root as --workspace", folder)
	return nil
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func isAbsent(err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR)
}

// readOptional returns a small text file of git's, or "" if there is none.
func readOptional(name string) string {
	info, err := os.Lstat(name)
	if isAbsent(err) || !must(info, err).Mode().IsRegular() || info.Size() > maxFile {
		return ""
	}
	return strings.TrimPrefix(string(must(os.ReadFile(name))), "\uFEFF")
}

// relative converts a path from the model to one relative to the repository's root. The root itself is "".
func (r *repository) relative(name string) string {
	root := cmp.Or(r.root, r.gitDir)
	full := path.Join(root, name)
	if path.IsAbs(name) {
		full = path.Clean(name)
	}
	rest, inside := strings.CutPrefix(full+"/", root+"/")
	if !inside {
		fail("%s is outside the repository; give a path from its root, %s", name, root)
	}
	return strings.TrimSuffix(rest, "/")
}
