package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/halter/halter/internal/format/memoryfile"
)

// Memories are the memories that one user sees: the user's own, and those that the tenant shares.
type Memories struct {
	db           *DB
	tenant, user string
}

// Memories returns a user's view. It checks no permissions: the caller decides who may write what.
func (d *DB) Memories(tenant, user string) Memories { return Memories{d, tenant, user} }

// A Memory is one version of a file.
type Memory struct {
	Path    string    `json:"path"`
	Version int64     `json:"version"`
	Size    int64     `json:"size"`
	Removed bool      `json:"removed,omitempty"`
	Written time.Time `json:"written"`
	Author  string    `json:"author"`
	Tool    string    `json:"tool"`
	// Content holds only as many bytes as the caller asked for.
	Content []byte `json:"content,omitempty"`
}

func (m Memories) owner(path string) string {
	if memoryfile.Within(path, memoryfile.User) {
		return m.user
	}
	return ""
}

// find returns the versions that match a condition, among the files of path's owner, each with its first head bytes.
// The condition's arguments start at ?3.
func (m Memories) find(ctx context.Context, path string, head int, table, condition string, args ...any) ([]Memory, error) {
	if m.db.absent() || asText(path) != path {
		return nil, nil
	}
	content := "NULL"
	if head > 0 {
		content = fmt.Sprintf("substr(content, 1, %d)", head)
	}
	return query(ctx, m.db, func(rows *sql.Rows) (v Memory, err error) {
		var written int64
		err = rows.Scan(&v.Path, &v.Version, &v.Size, &written, &v.Author, &v.Tool, &v.Content)
		v.Removed, v.Size, v.Written = v.Size < 0, max(v.Size, 0), time.UnixMicro(written)
		return v, err
	}, "SELECT path, version, size, written, author, tool, "+content+" FROM "+table+" WHERE tenant = ?1 AND owner = ?2 AND "+condition, append([]any{m.tenant, m.owner(path)}, args...)...)
}

const (
	currentVersions = "memories"
	allVersions     = "memory_versions"
)

// Get returns the file at a path with its content, or nil.
func (m Memories) Get(ctx context.Context, path string) (*Memory, error) {
	return first(m.find(ctx, path, memoryfile.MaxSize, currentVersions, "path = ?3", path))
}

// A Page chooses files in the order of their paths.
type Page struct {
	// Folder lies within one of [memoryfile.Folders]. The page includes files at any depth below it.
	Folder string
	// From and After are lower bounds on the path. From is inclusive, and After is exclusive.
	From, After string
	// Limit is the most files in the page, and Head the most bytes of each file's content.
	Limit, Head int
}

// List returns one page.
func (m Memories) List(ctx context.Context, p Page) ([]Memory, error) {
	// Merge the lower bounds, so that the planner uses the tightest. No path has a control character, and "0" follows "/".
	from := max(p.Folder+"/", asText(p.From), asText(p.After)+"\x01")
	return m.find(ctx, p.Folder, p.Head, currentVersions, "path >= ?3 AND path < ?4 ORDER BY path LIMIT ?5", from, p.Folder+"0", p.Limit)
}

// Walk visits the file at a path, or all files under it. The path may be a parent of [memoryfile.Folders].
func (m Memories) Walk(ctx context.Context, path, after string, head int, visit func(Memory) error) error {
	for _, folder := range memoryfile.Under(path) {
		page := Page{Folder: folder, After: after, Limit: min(2000, 64<<20/max(head, 1)), Head: head}
		found, err := m.find(ctx, folder, head, currentVersions, "path = ?3 AND path > ?4", folder, asText(after))
		for more := true; err == nil && (more || len(found) > 0); {
			for _, file := range found {
				if err := visit(file); err != nil {
					return err
				}
			}
			if found = nil; more {
				found, err = m.List(ctx, page)
			}
			if more = len(found) == page.Limit; more {
				page.After = found[len(found)-1].Path
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Removed returns the first n files under a path that are now removed, and whose paths sort after another. Each is the version
// that marks its removal.
func (m Memories) Removed(ctx context.Context, path, after string, n int) (all []Memory, err error) {
	for _, folder := range memoryfile.Under(path) {
		found, err := m.find(ctx, folder, 0, allVersions+" v", `(path = ?3 OR path > ?4 AND path < ?5) AND path > ?6 AND size < 0 AND version =
			(SELECT max(version) FROM memory_versions WHERE tenant = ?1 AND owner = ?2 AND path = v.path) ORDER BY path LIMIT ?7`,
			folder, folder+"/", folder+"0", asText(after), n-len(all))
		if all = append(all, found...); err != nil {
			return nil, err
		}
	}
	return all, nil
}

// History returns up to n versions of a file, newest first. Unless before is 0, it returns only versions below before.
func (m Memories) History(ctx context.Context, path string, before int64, n int) ([]Memory, error) {
	before = cmp.Or(before, math.MaxInt64)
	return m.find(ctx, path, 0, allVersions, "path = ?3 AND version < ?4 ORDER BY version DESC LIMIT ?5", path, before, n)
}

// Version returns one version with its content, or nil.
func (m Memories) Version(ctx context.Context, path string, version int64) (*Memory, error) {
	return first(m.find(ctx, path, memoryfile.MaxSize, allVersions, "path = ?3 AND version = ?4", path, version))
}

// Skills returns the SKILL.md files of the first n skills, each with the beginning of its content.
func (m Memories) Skills(ctx context.Context, n int) (skills []Memory, err error) {
	found, err := m.find(ctx, memoryfile.Skills, memoryfile.SkillHead, currentVersions,
		"path > '/skills/' AND path < '/skills0' AND path LIKE '/skills/%/SKILL.md' AND path NOT LIKE '/skills/%/%/%' ORDER BY path LIMIT ?3", n)
	for _, file := range found {
		if strings.HasSuffix(file.Path, memoryfile.SkillFile) { // SQLite's LIKE ignores case
			skills = append(skills, file)
		}
	}
	return skills, err
}

// A Clock counts the changes to a user's own memories, and to the tenant's. Changes commit in the order of these counts.
type Clock struct{ Own, Shared int64 }

// Clock returns the current counts.
func (m Memories) Clock(ctx context.Context) (now Clock, err error) {
	if m.db.absent() {
		return now, nil
	}
	err = m.db.each(ctx, func(rows *sql.Rows) error {
		var owner string
		var seq int64
		err := rows.Scan(&owner, &seq)
		if owner == "" {
			now.Shared = seq
		} else {
			now.Own = seq
		}
		return err
	}, "SELECT owner, seq FROM memory_owners WHERE tenant = ? AND owner IN ('', ?)", m.tenant, m.user)
	return now, err
}

// ChangedSince returns the paths that were written or removed since the clock showed then.
func (m Memories) ChangedSince(ctx context.Context, then Clock) ([]string, error) {
	const changed = "SELECT path FROM memory_changes WHERE tenant = ?1 AND "
	return query(ctx, m.db, scanValue[string], changed+"owner = '' AND seq > ?2 UNION "+changed+"owner = ?3 AND seq > ?4", m.tenant, then.Shared, m.user, then.Own)
}
