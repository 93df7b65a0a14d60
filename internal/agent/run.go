// Package agent is the harness's own loop: it asks a model, takes the model's calls through the gate,
// and repeats.
//
// Everything that a run does is stored as an [Event], and its next step follows from those events alone. A process
// must own the run to record a step. So a process that was only paused, and has lost ownership meanwhile, can neither
// record nor begin anything when it wakes.
package agent

import (
	"encoding/json"
	"fmt"
	"time"

	"github.com/halter/halter/internal/agent/cost"
	"github.com/halter/halter/internal/agent/model"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/store"
	"github.com/halter/halter/plugins"
)

// The states of a run. An Interrupted run has no living owner, and a Stopped run has used up its budget.
const (
	Running     = "running"
	Waiting     = "waiting"
	Interrupted = "interrupted"
	Finished    = "finished"
	Stopped     = "stopped"
	Failed      = "failed"
	Cancelled   = "cancelled"
)

// A Run is one conversation of a model with the tools, for one user in one workspace.
type Run struct {
	ID      string    `json:"id"`
	Tenant  string    `json:"tenant"`
	User    string    `json:"user"`
	Starter string    `json:"started_by"`
	Created time.Time `json:"created"`
	Updated time.Time `json:"updated"`
	// Approval is the id of the approval that the run waits for.
	Approval string `json:"approval,omitempty"`
	// LastEvent is the Seq of the run's last event.
	LastEvent int64 `json:"last_event"`
	Summary
}

// A Summary is the part of a run that is stored as JSON.
type Summary struct {
	State string `json:"state"`
	// Task is the beginning of the first message.
	Task string `json:"task"`
	// Workspace names a private workspace. Folder is set instead if the run works in a folder of the host.
	Workspace string `json:"workspace,omitempty"`
	Folder    string `json:"folder,omitempty"`
	// Fresh is set if the workspace was made for this run. Such a workspace is removed some time after the run ends.
	Fresh   bool   `json:"fresh,omitempty"`
	Sandbox string `json:"sandbox,omitempty"`
	// Trigger names the trigger that started the run.
	Trigger string `json:"trigger,omitempty"`
	// The run's calls are made with these Roles and this Credential.
	Roles      []string      `json:"roles,omitempty"`
	Credential string        `json:"credential,omitempty"`
	Budget     config.Budget `json:"budget"`
	// Legs counts how often the run was started, or started again after it ended. Each leg gets the whole Budget, and
	// a DBOS workflow of its own.
	Legs int `json:"legs"`
	Used Use `json:"used"`
	// Answer is the model's final reply in a finished run. Reason says why the run ended in any other state.
	Answer string `json:"answer,omitempty"`
	Reason string `json:"reason,omitempty"`
}

// Use is what a run has used.
type Use struct {
	Turns  int64            `json:"turns"`
	Calls  int64            `json:"calls"`
	Tokens model.Usage      `json:"tokens"`
	Time   plugins.Duration `json:"time,omitempty"`
	// Cost is that of the tokens whose model had a price.
	Cost cost.Money `json:"cost,omitempty"`
}

// plus adds what an event used. last is the time of the owner's previous event.
func (u Use) plus(e Event, last time.Time) Use {
	u.Cost = u.Cost.Plus(e.Cost)
	u.Tokens = model.Usage{
		Input: u.Tokens.Input + e.Usage.Input, Output: u.Tokens.Output + e.Usage.Output,
		CacheRead: u.Tokens.CacheRead + e.Usage.CacheRead, CacheWrite: u.Tokens.CacheWrite + e.Usage.CacheWrite,
		Reasoning: u.Tokens.Reasoning + e.Usage.Reasoning,
	}
	switch e.Type {
	case EventMessage, EventResumed, EventEnded:
		if e.State != Stopped { // the run may have been idle before these events, so that time does not count
			return u
		}
	case EventTurn:
		u.Turns++
	case EventResult:
		u.Calls++
	}
	u.Time += plugins.Duration(max(0, e.Time.Sub(last)))
	return u
}

func beginning(task string) string { return fmt.Sprintf("%.200s", task) }

// Began reports whether the run's task begins like this task. A Run holds only the first 200 characters.
func (r Run) Began(task string) bool { return r.Task == beginning(task) }

// Ended reports whether nothing more will happen without a new message.
func (r Run) Ended() bool { return r.State != Running && r.State != Waiting && r.State != Interrupted }

func runOf(row store.Run) (Run, error) {
	r := Run{
		ID: row.Name[len(row.Tenant)+1:], Tenant: row.Tenant, User: row.User, Starter: row.Starter,
		Created: row.Created, Updated: row.Updated, Approval: row.Approval, LastEvent: row.Seq,
	}
	if err := json.Unmarshal(row.About, &r.Summary); err != nil {
		return r, fmt.Errorf("the run %s cannot be read: %w", r.ID, err)
	}
	if row.Active && !row.Alive {
		r.State = Interrupted
	}
	return r, nil
}

// The types of events.
const (
	// EventMessage has the Text that User sent. EventTurn has the Parts of the model's reply.
	EventMessage = "message"
	EventTurn    = "turn"
	// EventCall is recorded just before a Call with side effects runs. EventResult has the result of any Call as its only part.
	EventCall   = "call"
	EventResult = "result"
	// EventWaiting says that Call waits for Approval. If the call had already begun, the event has its result so far as a part.
	EventWaiting = "waiting"
	// EventSummary has the Text that replaces the conversation so far.
	EventSummary = "summary"
	// EventRetry says in Text why a request to the model is made again.
	EventRetry = "retry"
	// EventResumed is recorded when a run continues after it waited, was interrupted or had ended. After a wait, it has
	// the Approval, the Decision on it, and the User who decided.
	EventResumed = "resumed"
	// EventEnded has the final State. Its Text is the answer, or the reason why there is none.
	EventEnded = "ended"
	// EventText is never stored and has no Seq. Its Text belongs at Offset in the reply that is being written.
	EventText = "text"
)

// Expired is the decision on an approval that nobody decided in time.
const Expired = "expired"

// An Event is one thing that happened in a run.
type Event struct {
	Seq      int64        `json:"seq,omitempty"`
	Time     time.Time    `json:"time,omitzero"`
	Type     string       `json:"type"`
	Text     string       `json:"text,omitempty"`
	Offset   int          `json:"offset,omitempty"`
	User     string       `json:"user,omitempty"`
	Parts    []model.Part `json:"parts,omitempty"`
	Stop     model.Stop   `json:"stop,omitempty"`
	Usage    model.Usage  `json:"usage,omitzero"`
	Call     string       `json:"call,omitempty"`
	Approval string       `json:"approval,omitempty"`
	State    string       `json:"state,omitempty"`
	// Cost is that of Usage, at the prices of that moment.
	Cost cost.Money `json:"cost,omitempty"`
	// Decision is "allowed", "denied" or [Expired].
	Decision string `json:"decision,omitempty"`
	// Saw is the Seq of the last event that the model was shown for this turn. A later message waits for the next turn.
	Saw int64 `json:"saw,omitempty"`
	// Model is the configured name of the model that the Usage is for. Origin is a turn's [model.Message.Origin].
	Model  string `json:"model,omitempty"`
	Origin string `json:"origin,omitempty"`
	// System is the system prompt of this turn and of those that follow, until the next summary.
	System string `json:"system,omitempty"`
	// Forgot is set if the server refused the reasoning of the turns before this one.
	Forgot bool `json:"forgot,omitempty"`
	// Notes say which of the project's instructions System lacks. Warning says that the server seems to drop context.
	Notes   []string `json:"notes,omitempty"`
	Warning string   `json:"warning,omitempty"`
}

func encode(value any) []byte {
	data, _ := json.Marshal(value) // these types have nothing that could fail
	return data
}

// extended returns the row as it will be after the events, and the events' JSON.
func extended(row store.Run, about Summary, now time.Time, events ...Event) (store.Run, [][]byte) {
	var stored [][]byte
	for _, e := range events {
		row.Seq++
		e.Seq, e.Time = row.Seq, now.UTC()
		switch stored = append(stored, encode(e)); e.Type {
		case EventWaiting:
			row.Approval, about.State = e.Approval, Waiting
		case EventResumed:
			row.Approval, about.State, about.Answer, about.Reason = "", Running, "", ""
		case EventEnded:
			row.Approval, row.Active, row.Owner, row.Ownership = "", false, "", row.Ownership+1
			if about.State = e.State; e.State == Finished {
				about.Answer = e.Text
			} else {
				about.Reason = e.Text
			}
		}
	}
	row.Updated, row.About = now, encode(about)
	return row, stored
}
