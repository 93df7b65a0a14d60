package console

import (
	"fmt"
	"slices"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/agent/model"
)

// An entry is one item of a run's timeline. It is an event, or a call with all that became of it.
type entry struct {
	ID string
	agent.Event
	Tool *toolCall
}

// A toolCall gathers the events of one call.
type toolCall struct {
	id              string
	Name, Arguments string
	// State is empty until something happens to the call.
	State string
	// Decisions are the events that ended its waits for approval.
	Decisions []agent.Event
	Result    *model.Part
	begun     bool
}

// The states of a call that was left without a result when its run ended.
const (
	cutOff   = "cut-off"
	noResult = "not-run"
)

// A timeline turns events into entries.
type timeline struct {
	// open are the calls that have no result yet, and waiting is the one among them that waits for approval.
	open    []*entry
	waiting *entry
}

// addAll returns the entries of some events, each once and in order.
func (t *timeline) addAll(events []agent.Event) (all []*entry) {
	known := map[*entry]bool{}
	for _, e := range events {
		for _, changed := range t.add(e) {
			if !known[changed] {
				all, known[changed] = append(all, changed), true
			}
		}
	}
	return all
}

// add returns the entries that an event makes or changes.
func (t *timeline) add(e agent.Event) (changed []*entry) {
	own := &entry{ID: fmt.Sprint("event-", e.Seq), Event: e}
	switch {
	case e.Type == agent.EventTurn:
		return t.addTurn(own)
	case e.Call != "":
		return []*entry{t.update(own)}
	case e.Type == agent.EventResumed && e.Decision != "":
		call := t.waiting
		if t.waiting = nil; call == nil {
			call = own
			call.Tool = &toolCall{}
		}
		call.Tool.State, call.Tool.Decisions = "", append(call.Tool.Decisions, e)
		return []*entry{call}
	case e.Type == agent.EventEnded:
		for _, call := range t.open {
			if call.Tool.State = noResult; call.Tool.begun {
				call.Tool.State = cutOff
			}
		}
		changed, t.open, t.waiting = t.open, nil, nil
	}
	return append(changed, own)
}

func (t *timeline) addTurn(turn *entry) (added []*entry) {
	for _, call := range t.open { // The model had not finished writing these calls.
		call.Tool.State = noResult
	}
	if added, t.open = t.open, nil; agent.TextOf(turn.Parts) != "" || turn.Warning != "" || len(turn.Notes) > 0 {
		added = append(added, turn)
	}
	for i, part := range turn.Parts {
		if part.Type == model.Call {
			call := &toolCall{id: part.ID, Name: part.Name, Arguments: part.Arguments}
			t.open = append(t.open, &entry{ID: fmt.Sprint(turn.ID, "-", i), Event: agent.Event{Time: turn.Time}, Tool: call})
		}
	}
	return append(added, t.open...)
}

// update applies an event to its call. If the call is on an earlier page, the event's own entry stands in for it.
func (t *timeline) update(own *entry) *entry {
	i := slices.IndexFunc(t.open, func(call *entry) bool { return call.Tool.id == own.Call })
	if i < 0 {
		own.Tool = &toolCall{id: own.Call}
		i, t.open = len(t.open), append(t.open, own)
	}
	call := t.open[i]
	if len(own.Parts) > 0 {
		call.Tool.Result = &own.Parts[0]
	}
	switch own.Type {
	case agent.EventCall:
		call.Tool.State, call.Tool.begun = "running", true
	case agent.EventWaiting:
		call.Tool.State, t.waiting = "waiting", call
	default:
		if call.Tool.State = "ok"; call.Tool.Result != nil && call.Tool.Result.IsError {
			call.Tool.State = "error"
		}
		t.open = slices.Delete(t.open, i, i+1)
	}
	return call
}
