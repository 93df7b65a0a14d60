package config

import (
	"cmp"
	"errors"
	"net/url"
	"path/filepath"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

// What the record of a call holds.
const (
	RecordCalls     = "calls"
	RecordArguments = "arguments" // also its arguments, commands and requests
)

// Audit holds the settings of the audit trail.
type Audit struct {
	// Record is [RecordCalls], which is the default, or [RecordArguments].
	Record string `json:"record,omitempty"`
	// Keep is the age past which records are removed. The default keeps them all.
	Keep plugins.Duration `json:"keep,omitempty"`
}

func (a Audit) check() error {
	return cmp.Or(oneOf("record", a.Record, RecordCalls, RecordArguments), checkKeep(a.Keep))
}

// ManagedAudit is what an administrator requires of the audit trail.
type ManagedAudit struct {
	// Record is the least that every home records.
	Record string `json:"record,omitempty"`
	// Database holds the trail of every home. It is PostgreSQL's URL, or the path of a SQLite file.
	Database string `json:"database,omitempty"`
	// Keep is the age past which records are removed from Database. No home can remove younger ones.
	Keep plugins.Duration `json:"keep,omitempty"`
}

// File returns the path of the trail's database if that is SQLite, and else "".
func (a ManagedAudit) File() string {
	if !filepath.IsAbs(a.Database) {
		return ""
	}
	return filepath.Clean(a.Database)
}

func (a ManagedAudit) check() error {
	if a.Keep != 0 && a.Database == "" {
		return yamlfile.At(hint.With(errors.New("it applies only to the machine's own trail"), "set audit.database too"), "keep")
	}
	return cmp.Or(Audit{a.Record, a.Keep}.check(), yamlfile.At(a.checkDatabase(), "database"))
}

func (a ManagedAudit) checkDatabase() error {
	if a.Database == "" || a.File() != "" {
		return nil
	}
	// What a URL leaves out comes from variables such as PGHOST, which any user can set.
	u, err := url.Parse(a.Database)
	if err != nil || DatabaseURL(a.Database).check() != nil ||
		u.Hostname()+u.Query().Get("host") == "" || u.Port()+u.Query().Get("port") == "" || len(u.Path) < 2 {
		return hint.With(errors.New("it is neither an absolute path nor a URL with a host, a port and a database"),
			"write it like /var/lib/halter/audit.db or postgres://USER@HOST:5432/NAME")
	}
	return nil
}

// auditFor returns the settings that are in force for a home that has its own.
func (a ManagedAudit) auditFor(own Audit) Audit {
	if a.Record == RecordArguments {
		own.Record = RecordArguments
	}
	if a.Database != "" {
		own.Keep = a.Keep
	}
	return own
}
