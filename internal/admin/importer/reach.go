package importer

import (
	"cmp"
	"maps"
	"net"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/admin/importer/launcher"
	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/format/memoryfile"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/plugins"
)

// databasePorts holds the usual port for a URL's scheme, or for the first word of a variable such as MYSQL_HOST.
var databasePorts = map[string]string{
	"postgres": "5432", "postgresql": "5432", "pg": "5432", "mysql": "3306", "mariadb": "3306", "mongodb": "27017", "mongo": "27017",
	"redis": "6379", "rediss": "6379", "sqlserver": "1433", "mssql": "1433", "bolt": "7687", "neo4j": "7687", "amqp": "5672",
}

func isDatabasePort(port string) bool {
	return slices.Contains(slices.Collect(maps.Values(databasePorts)), port)
}

var pathStart = lazyregexp.New(`^(/|~([/\\]|$)|\.\.?([/\\]|$)|[A-Za-z]:[/\\])`)

// isPath reports whether a text names a file. A key in base64 may begin with a slash too.
func isPath(text string) bool {
	if !pathStart.MatchString(text) {
		return false
	} else if !opaque.MatchString(text) {
		return true
	}
	_, err := os.Stat(text)
	return err == nil || !isRandom(text) && strings.ToLower(text) == text
}

// onThisMachine replaces a container's name for the machine around it.
func (e *conversion) onThisMachine(text string, inContainer bool) string {
	local := strings.NewReplacer("host.docker.internal", "localhost", "host.containers.internal", "localhost").Replace(text)
	if !inContainer || local == text {
		return text
	}
	e.note("the container's name for this machine became localhost")
	if origin, isPrivate := e.private[text]; isPrivate {
		e.markPrivate(local, origin)
	}
	return local
}

// allowAddress grants the host that a value names: that of a URL, or the value itself if name ends in HOST.
func (e *conversion) allowAddress(name, text string) {
	prefix, isHost := strings.CutSuffix(name, "HOST")
	switch {
	case webURL.MatchString(text):
		if pattern, err := hosts.ForURL(text); err == nil {
			e.allowHost(pattern)
		}
	case strings.Contains(text, "://"):
		e.allowSocket(text)
	case isHost && (prefix != "" || isDatabasePort(e.options["PORT"])) && !strings.Contains(prefix, "MCP") && !strings.Contains(prefix, "BIND"): // not where it listens
		service, _, _ := strings.Cut(strings.ToLower(prefix), "_")
		if port := cmp.Or(e.options[prefix+"PORT"], databasePorts[service]); port != "" && !strings.Contains(text, ":") {
			text = net.JoinHostPort(text, port)
		}
		if pattern, err := hosts.Parse(text); err == nil {
			e.allowHost(pattern)
			e.usesSockets = e.usesSockets || databasePorts[service] != "" || service == "db" || isDatabasePort(e.options[prefix+"PORT"])
		}
	}
}

// allowSocket grants the address in a database's URL.
func (e *conversion) allowSocket(text string) {
	parts := urlParts.FindStringSubmatch(text)
	if parts == nil {
		return
	}
	scheme, _, _ := strings.Cut(strings.TrimSuffix(parts[1], "://"), "+")
	if databasePorts[scheme] == "" {
		return
	}
	e.usesSockets = true
	if strings.HasSuffix(parts[1], "+srv://") {
		e.note("its database's hosts come from DNS, so you must grant them yourself")
		return
	}
	for address := range strings.SplitSeq(parts[3], ",") {
		if _, _, err := net.SplitHostPort(address); err != nil {
			address += ":" + databasePorts[scheme]
		}
		if pattern, err := hosts.Parse(address); err == nil {
			e.allowHost(pattern)
		}
	}
}

func (e *conversion) allowHost(pattern hosts.Pattern) {
	if host := pattern.String(); !pattern.Wildcard() && !strings.HasPrefix(host, "0.0.0.0") && !e.t.published && !slices.Contains(e.named, host) {
		e.named = append(e.named, host)
	}
}

var (
	fileURL      = lazyregexp.New(`^(?:sqlite|duckdb|file)[\w+]*:/{0,3}(/[^?]+)`)
	pathOption   = lazyregexp.New(`(?i)(^|_)(path|file|db|database)$`)
	relativeFile = lazyregexp.New(`^\w[\w./-]*\.(db|sqlite3?|duckdb|jsonl?|ya?ml|toml|csv|txt|md)$`)
	// systemPath matches the places whose programs and devices a sandbox has copies of.
	systemPath = lazyregexp.New(`^/(usr|bin|dev)/`)
)

// lacks records a folder that the server uses and is not granted. Its From is empty if a person must choose that.
func (e *conversion) lacks(folder plugins.Files, format string, args ...any) {
	if folder.Access = cmp.Or(folder.Access, plugins.Write); !slices.Contains(e.Ungranted, folder) {
		e.Ungranted = append(e.Ungranted, folder)
	}
	e.note(format, args...)
}

// allowPath grants the folder that an argument or a setting names, and returns the path under which the server sees it.
// name is that of its variable or flag.
func (e *conversion) allowPath(name, text string) string {
	if e.t.published || e.holdsPrivate(text) {
		return text
	} else if parts := fileURL.FindStringSubmatch(text); parts != nil {
		e.allowPath(name, parts[1])
		return text
	} else if pathOption.MatchString(name) && relativeFile.MatchString(text) {
		e.lacks(plugins.Files{Path: workspace}, "it names the file %.200s in the folder where it starts, which is not granted", text)
		return text
	} else if !isPath(text) {
		return text
	}
	inside := path.Clean(filepath.ToSlash(text))
	if text[0] == '.' {
		inside = path.Join(workspace, inside)
	}
	if memoryfile.Within(inside, workspace) {
		if path.Ext(inside) != "" {
			inside = path.Dir(inside)
		}
		e.allowFiles(plugins.Files{Path: inside, Access: plugins.Write})
		return text
	}
	folder, err := e.hostPath(text)
	if err != nil {
		return text
	}
	at := path.Join("/", filepath.ToSlash(folder[len(filepath.VolumeName(folder)):]))
	if info, err := os.Stat(folder); err == nil && info.IsDir() {
		e.allowFiles(plugins.Files{Path: at, Access: plugins.Write, From: folder})
		return at
	}
	// A path such as /api/v1 begins with no folder of this machine, and is probably not a file's.
	top, _, nested := strings.Cut(at[1:], "/")
	if _, err := os.Stat(filepath.VolumeName(folder) + "/" + top); err == nil && nested && !systemPath.MatchString(at) {
		e.lacks(plugins.Files{Path: path.Dir(at), From: filepath.Dir(folder)}, "it names the file %.200s, and only a folder can be granted", folder)
		return at
	}
	e.note("it names the path %.200s, which is not a folder here", text)
	return text
}

func (e *conversion) allowMount(m launcher.Mount) {
	if e.t.published {
		return
	}
	grant := plugins.Files{Path: path.Clean(m.At), Access: plugins.Write}
	if m.ReadOnly {
		grant.Access = plugins.Read
	}
	inProject := m.From == "." || memoryfile.Within(path.Clean(m.From), workspace)
	if inProject && path.Join(workspace, strings.TrimPrefix(m.From, workspace)) == grant.Path {
		e.allowFiles(grant)
		return
	}
	folder, err := e.hostPath(m.From)
	info, missing := os.Stat(folder)
	switch {
	case inProject && e.t.project == "":
		e.lacks(grant, "the mount at %.200s is left out, since the open project can appear only at %s", m.At, workspace)
	case !pathStart.MatchString(m.From):
		e.lacks(grant, "the volume at %.200s is left out, since only a folder can be granted", m.At)
	case err != nil || missing != nil || !info.IsDir():
		e.lacks(grant, "the mount at %.200s is left out, since %.200s is not a folder here", m.At, m.From)
	default:
		grant.From = folder
		e.allowFiles(grant)
	}
}

func (e *conversion) allowFiles(grant plugins.Files) {
	if grant.Path == "/" || grant.From != "" && filepath.Dir(grant.From) == grant.From {
		e.note("the root folder is not granted")
	} else if !slices.ContainsFunc(e.Grants.Files, func(f plugins.Files) bool { return f.Path == grant.Path }) {
		e.Grants.Files = append(e.Grants.Files, grant)
	}
}
