package runtime

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/runtime/internal/callerr"
)

// An AuditRecord is one call, or one thing that a person did. It holds no results or secret values.
type AuditRecord struct {
	// Seq is the record's position in the trail.
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Call string    `json:"call"`
	// Event is empty for a call. Otherwise it says what a person did, and Detail says what they did it to.
	Event  string `json:"event,omitempty"`
	Detail string `json:"detail,omitempty"`
	// OSUser and OSHost describe the process that recorded an event. Only an auditor sees them.
	OSUser  string `json:"os_user,omitempty"`
	OSHost  string `json:"os_host,omitempty"`
	Tenant  string `json:"tenant"`
	User    string `json:"user"`
	Session string `json:"session"`
	// Tool is PLUGIN/TOOL or a built-in's name, and Digest names the plugin's package.
	Tool   string `json:"tool"`
	Digest string `json:"digest,omitempty"`
	// Decision is the action of the policy's Rule, and Approval is the id of the approval that was used or asked for.
	Decision string `json:"decision,omitempty"`
	Rule     string `json:"rule,omitempty"`
	Approval string `json:"approval,omitempty"`
	// Outcome is ok, error, invalid, denied, timeout, waiting or cancelled. It is started while a call
	// with side effects runs, and stays so if halter died during it.
	Outcome  string        `json:"outcome"`
	Duration time.Duration `json:"duration_ns"`
	// Hosts, Paths and the names of Secrets are what the call used, and Denials what it was denied.
	Hosts   []string `json:"hosts,omitempty"`
	Paths   []string `json:"paths,omitempty"`
	Secrets []string `json:"secrets,omitempty"`
	Denials []string `json:"denials,omitempty"`
	// Revealed names those of Secrets whose true values the plugin was given.
	Revealed []string `json:"revealed,omitempty"`
	// Parent is the Call of the script that made this call, if one did.
	Parent string `json:"parent,omitempty"`
	// Workspace is the path of a host folder, or the name of a private workspace.
	Workspace string `json:"workspace,omitempty"`
	// Error says why the call failed. ExitCode is that of its last command, if one ran to its end.
	Error    string `json:"error,omitempty"`
	ExitCode *int   `json:"exit_code,omitempty"`
	// Arguments, the Commands of a plugin and Requests are set only under `audit: {record: arguments}`.
	// MoreRequests counts the requests that did not fit.
	Arguments    json.RawMessage `json:"arguments,omitempty"`
	Commands     []string        `json:"commands,omitempty"`
	Requests     []AuditRequest  `json:"requests,omitempty"`
	MoreRequests int             `json:"more_requests,omitempty"`
	// Config is the path of the home's halter.yaml, if managed.yaml sends all homes' records to one trail. Only an auditor sees it.
	Config string `json:"config,omitempty"`
}

// An AuditRequest is what a call sent to one address, and how often. For a connection that halter cannot read, Method is TCP and
// there is no Path. For git over SSH, Method is SSH and Path is the command.
type AuditRequest = struct {
	Method string `json:"method"`
	Host   string `json:"host"`
	Path   string `json:"path,omitempty"`
	Times  int    `json:"times"`
}

// An AuditFilter chooses records. Its zero value chooses the last 100.
type AuditFilter struct {
	// Since is inclusive, and Until is exclusive.
	Since, Until time.Time
	// Tool is a tool's name or id, or a plugin's name to choose all of its tools. The Outcome "failed" chooses any failure.
	User, Tool, Outcome string
	// Before gives the next page: it is the lowest Seq of the page before.
	Before int64
	// Limit is at most 1000.
	Limit int
}

const maxAuditPage = 1000

// Audit returns records of the session's tenant, newest first. Unless one of the session's roles has
// "audit", they are only the user's own. The error may be [ErrInvalid].
func (s *Session) Audit(ctx context.Context, filter AuditFilter) ([]AuditRecord, error) {
	v, err := s.view()
	if err != nil {
		return nil, err
	}
	defer v.release()
	if filter.Limit < 0 || filter.Limit > maxAuditPage {
		return nil, callerr.Invalid(fmt.Errorf("the limit must be from 1 to %d", maxAuditPage))
	} else if err := store.CheckOutcome(filter.Outcome); err != nil {
		return nil, callerr.Invalid(err)
	}
	all := []AuditRecord{}
	auditor := v.Role.Audit
	if !auditor {
		if filter.User = cmp.Or(filter.User, s.caller.Name); filter.User != s.caller.Name {
			return all, nil
		}
	}
	if t := s.changed.listing(v.catalog).byName[filter.Tool]; t != nil && v.Plugin(filter.Tool) == nil {
		filter.Tool = t.id
	}
	_ = s.harness.audit.Flush(ctx) // If that fails, as on a full disk, the stored records can still be read.
	records, err := s.harness.db.Records(ctx, store.Filter{
		Tenant: s.caller.Tenant, User: filter.User, Since: filter.Since, Until: filter.Until, Tool: filter.Tool, Outcome: filter.Outcome, Before: filter.Before,
	}, cmp.Or(filter.Limit, 100))
	for _, r := range records {
		if !auditor {
			r.OSUser, r.OSHost, r.Config = "", "", ""
		}
		all = append(all, AuditRecord(r))
	}
	return all, err
}
