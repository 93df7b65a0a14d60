package upkeep

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/home/config"
)

// A backup is a zip archive. Unlike tar, zip does not need a file's size before its content, which matters for a
// file that is still changing. Zip also lists all its entries before any is unpacked.
const (
	format       = 1
	manifestName = "halter-backup.json"
	configPart   = "config"
	dataPart     = "data"
	// longestPath bounds an entry's name and a link's target, in bytes.
	longestPath = 4096
)

type manifest struct {
	Format  int       `json:"format"`
	Halter  string    `json:"halter"`
	Created time.Time `json:"created"`
	// Notes say what the backup lacks, which a person must supply separately.
	Notes []string `json:"notes,omitempty"`
}

var (
	// dataFolders are backed up whole.
	dataFolders = []string{"configs", "plugin-homes", "signatures", "store/blobs", "workspaces"}
	dataFiles   = []string{"halter.db", "store/version"}
	// notConfig are the names that a backed-up config file cannot have. With HALTER_HOME, config, data and cache share
	// one folder, and these names belong to the data and the cache.
	notConfig = []string{"cache", "configs", "executors", "git-writable", "halter.db", "halter.db.reserve", "mirrors", "plugin-homes", "sandboxes", "signatures", "store", "workflows.db", "workspaces"}
)

// allowedInBackup reports whether a backup may have an entry of that name.
func allowedInBackup(name string) bool {
	part, rest, _ := strings.Cut(name, "/")
	if len(name) > longestPath || path.Clean(name) != name || !filepath.IsLocal(rest) || filepath.ToSlash(name) != name {
		return false
	}
	if part == configPart {
		first, _, _ := strings.Cut(strings.ToLower(rest), "/")
		return !slices.Contains(notConfig, first) && first != config.WriterLock
	}
	within := func(folder string) bool { return strings.HasPrefix(rest+"/", folder+"/") }
	return part == dataPart && (slices.Contains(dataFiles, rest) || slices.ContainsFunc(dataFolders, within))
}

// inWorkspace reports whether an entry lies in data/workspaces/TENANT/USER/NAME. Symbolic links are allowed only
// there: halter never follows a link out of a workspace, but it would follow a link anywhere else.
func inWorkspace(name string) bool {
	return strings.HasPrefix(name, dataPart+"/workspaces/") && strings.Count(name, "/") >= 5
}
