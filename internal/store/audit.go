package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"slices"
	"strings"
	"time"
)

// Outcome is how a call ended.
type Outcome string

// The outcomes of a call.
const (
	// Started is recorded before a call that can have side effects. It is the last word only
	// while the call runs, or if halter died during it.
	Started   Outcome = "started"
	OK        Outcome = "ok"
	Failed    Outcome = "error"
	Invalid   Outcome = "invalid"
	Denied    Outcome = "denied"
	TimedOut  Outcome = "timeout"
	Waiting   Outcome = "waiting" // for approval
	Cancelled Outcome = "cancelled"
)

// A Record is one entry of the audit trail. It holds no arguments, results or secret values.
type Record struct {
	Time time.Time `json:"time"`
	Call string    `json:"call"`
	// Event is empty for a call. Else it says what a person did, and Detail to what.
	Event   string `json:"event,omitempty"`
	Detail  string `json:"detail,omitempty"`
	Tenant  string `json:"tenant"`
	User    string `json:"user"`
	Session string `json:"session"`
	// Tool is PLUGIN/TOOL, or a built-in's name.
	Tool   string `json:"tool"`
	Digest string `json:"digest,omitempty"`
	// Decision is the action of the policy's Rule, and Approval the id of the one that was used or asked for.
	Decision string        `json:"decision,omitempty"`
	Rule     string        `json:"rule,omitempty"`
	Approval string        `json:"approval,omitempty"`
	Outcome  Outcome       `json:"outcome"`
	Duration time.Duration `json:"duration_ns"`
	Hosts    []string      `json:"hosts,omitempty"`
	Paths    []string      `json:"paths,omitempty"`
	Secrets  []string      `json:"secrets,omitempty"`
	Denials  []string      `json:"denials,omitempty"`
}

// Append adds records to the audit trail, all or none. Nothing changes a record afterwards.
func (d *DB) Append(ctx context.Context, records ...Record) error {
	args := make([]any, 0, 2*len(records))
	for _, r := range records {
		data, err := json.Marshal(r)
		if err != nil {
			return err
		}
		args = append(args, r.Call, string(data))
	}
	_, err := d.exec(ctx, "INSERT INTO audit (call, record) VALUES (?, ?)"+strings.Repeat(", (?, ?)", len(records)-1), args...)
	return err
}

// Calls returns the latest record of each of the last n calls, oldest first.
func (d *DB) Calls(ctx context.Context, n int) ([]Record, error) {
	// A call has at most two records, so the newest 2n rows hold the last n calls.
	records, err := query(ctx, d, func(rows *sql.Rows) (r Record, err error) {
		var data []byte
		if err := rows.Scan(&data); err != nil {
			return r, err
		}
		err = json.Unmarshal(data, &r)
		return r, err
	}, `SELECT record FROM audit WHERE id IN (
		SELECT max(id) FROM (SELECT id, call FROM audit ORDER BY id DESC LIMIT 2 * ?1) GROUP BY call
	) ORDER BY id DESC LIMIT ?1`, n)
	slices.Reverse(records)
	return records, err
}
