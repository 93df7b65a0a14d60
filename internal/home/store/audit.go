package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/user"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

// Outcome is how a call ended.
type Outcome = string

// The outcomes of a call.
const (
	// Started is recorded before a call that can have side effects. It is a call's latest record only while the call
	// runs, or if halter died during the call.
	Started   Outcome = "started"
	OK        Outcome = "ok"
	Failed    Outcome = "error"
	Invalid   Outcome = "invalid"
	Denied    Outcome = "denied"
	TimedOut  Outcome = "timeout"
	Waiting   Outcome = "waiting" // for approval
	Cancelled Outcome = "cancelled"
)

// AnyFailure is the outcome in a [Filter] that chooses each call which ended without success.
const AnyFailure Outcome = "failed"

// CheckOutcome returns an error unless a [Filter] can have the outcome.
func CheckOutcome(outcome string) error {
	all := []Outcome{Started, OK, Failed, Invalid, Denied, TimedOut, Waiting, Cancelled, AnyFailure}
	if outcome != "" && !slices.Contains(all, outcome) {
		return fmt.Errorf("the outcome %.40q is none of %s", outcome, strings.Join(all, ", "))
	}
	return nil
}

// A Record is one entry of the audit trail. It holds no results or secret values.
// The records of one call have the same Time and Call.
type Record struct {
	// Seq is the record's position in the chain. [DB.Append] sets it.
	Seq  int64     `json:"seq"`
	Time time.Time `json:"time"`
	Call string    `json:"call"`
	// Event is empty for a call. Otherwise it says what a person did, and Detail says what they did it to.
	Event  string `json:"event,omitempty"`
	Detail string `json:"detail,omitempty"`
	// OSUser and OSHost identify the process that recorded an event, or anything in a machine's own trail.
	OSUser string `json:"os_user,omitempty"`
	OSHost string `json:"os_host,omitempty"`
	// Tenant is empty for an event that concerns the whole home.
	Tenant  string `json:"tenant"`
	User    string `json:"user"`
	Session string `json:"session"`
	// Tool is PLUGIN/TOOL, or a built-in's name. For an event it may be a plugin's name.
	Tool   string `json:"tool"`
	Digest string `json:"digest,omitempty"`
	// Decision is the action of the policy's Rule. Approval is the id of the approval that was used or asked for.
	Decision string        `json:"decision,omitempty"`
	Rule     string        `json:"rule,omitempty"`
	Approval string        `json:"approval,omitempty"`
	Outcome  Outcome       `json:"outcome"`
	Duration time.Duration `json:"duration_ns"`
	Hosts    []string      `json:"hosts,omitempty"`
	Paths    []string      `json:"paths,omitempty"`
	Secrets  []string      `json:"secrets,omitempty"`
	Denials  []string      `json:"denials,omitempty"`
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
	Requests     []Request       `json:"requests,omitempty"`
	MoreRequests int             `json:"more_requests,omitempty"`
	// Config is the path of the home's halter.yaml, if managed.yaml sends all homes' records to one trail.
	Config string `json:"config,omitempty"`
}

// A Request is what a call sent to one address, and how often. For a connection that halter cannot read, Method is TCP and
// there is no Path. For git over SSH, Method is SSH and Path is the command.
type Request = struct {
	Method string `json:"method"`
	Host   string `json:"host"`
	Path   string `json:"path,omitempty"`
	Times  int    `json:"times"`
}

// A Filter chooses records. Its zero value chooses all.
type Filter struct {
	// Since and Until limit the records' time. Since is inclusive, and Until is exclusive.
	Since, Until time.Time
	Tenant, User string
	// Tool is a tool's name as PLUGIN/TOOL or PLUGIN-TOOL, or a plugin's name to choose all of its tools.
	Tool    string
	Outcome Outcome
	// Events chooses what people did, and leaves out calls.
	Events bool
	// Before, if set, chooses only records with a lower Seq.
	Before int64
}

// searchStep is how many records one statement looks at. Short statements keep a search from holding up calls.
const searchStep = 5000

// Records returns the last n calls and events that f chooses, newest first. A call is represented by its latest record.
func (d *DB) Records(ctx context.Context, f Filter, n int) ([]Record, error) {
	d, err := d.Trail()
	if err != nil {
		return nil, err
	}
	chain, err := d.chain(ctx)
	if err != nil {
		return nil, err
	}
	upper := chain.head.Seq
	if f.Before > 0 {
		upper = min(upper, f.Before-1)
	}
	where, args := f.conditions()
	var all []Record
	for ; upper > chain.base.Seq && len(all) < n; upper -= searchStep {
		found, err := query(ctx, d, scanRecord, "SELECT record FROM audit a WHERE seq <= ? AND seq > ?"+where+
			" AND NOT EXISTS (SELECT 1 FROM audit later WHERE later.began = a.began AND later.call = a.call AND later.seq + 0 > a.seq) ORDER BY seq DESC LIMIT ?",
			append(append([]any{upper, max(upper-searchStep, chain.base.Seq)}, args...), n-len(all))...)
		if err != nil {
			return nil, err
		}
		all = append(all, found...)
	}
	return all, nil
}

func (f Filter) conditions() (where string, args []any) {
	add := func(set bool, condition string, values ...any) {
		if set {
			where, args = where+" AND "+condition, append(args, values...)
		}
	}
	// Adding 0 stops the planner from using the index on began, which would make it sort at every step.
	add(!f.Since.IsZero(), "began + 0 >= ?", f.Since.UnixMicro())
	add(!f.Until.IsZero(), "began + 0 < ?", f.Until.UnixMicro())
	add(f.Tenant != "", "tenant = ?", asText(f.Tenant))
	add(f.User != "", "user_name = ?", asText(f.User))
	tool := asText(f.Tool)
	add(tool != "", "(? IN (tool, replace(tool, '/', '-')) OR tool >= ? AND tool < ?)", tool, tool+"/", tool+"0") // "0" is the character after "/"
	add(f.Outcome != "" && f.Outcome != AnyFailure, "outcome = ?", asText(f.Outcome))
	add(f.Outcome == AnyFailure, "outcome NOT IN (?, ?, ?)", OK, Started, Waiting)
	add(f.Events, "event <> ''")
	return where, args
}

// asText replaces what PostgreSQL's TEXT cannot hold: NUL, and bytes that are not UTF-8. JSON replaces the latter likewise.
func asText(s string) string {
	return strings.Map(func(r rune) rune {
		if r == 0 {
			return '\uFFFD'
		}
		return r
	}, s)
}

func scanRecord(rows *sql.Rows) (r Record, err error) {
	var data []byte
	if err := rows.Scan(&data); err != nil {
		return r, err
	}
	if err := json.Unmarshal(data, &r); err != nil {
		return r, broken("a record cannot be read: %v", err)
	}
	return r, nil
}

var thisProcess = sync.OnceValues(func() (osUser, host string) {
	osUser = strconv.Itoa(os.Getuid())
	if current, err := user.Current(); err == nil {
		osUser = current.Username
	}
	if caller := os.Getenv("SUDO_USER"); caller != "" && os.Getuid() == 0 {
		osUser += " (sudo by " + caller + ")"
	}
	host, _ = os.Hostname()
	return osUser, host
})

// Event returns a record of something that a person did through this process.
func Event(event, detail string) Record {
	r := Record{Time: time.Now(), Call: rand.Text(), Event: event, Detail: detail, Outcome: OK}
	r.OSUser, r.OSHost = thisProcess()
	return r
}

// Act runs do and appends the record that it returns, in one transaction, so that neither is stored without the
// other. A record without an Event is not appended. do must pass its context to every method of d that it calls.
func (d *DB) Act(ctx context.Context, do func(context.Context) (Record, error)) error {
	return d.transact(ctx, func(ctx context.Context) error {
		r, err := do(ctx)
		if err != nil || r.Event == "" {
			return err
		}
		return d.Append(ctx, r)
	})
}
