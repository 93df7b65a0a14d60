package agent

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/halter/halter/internal/agent/model"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/shorten"
)

// These texts are sent to the model instead of a tool's result or a user's message.
const (
	outcomeUnknown = "outcome unknown: this call was cut off after it had begun. It may have done none, some or all of its work, and it was not run again. " +
		"Check what it did before you repeat it."
	neverRan    = "This call was not run, since the run ended first."
	cutShort    = "This call was not run, since your reply reached its limit of tokens before the call was complete. Do it in smaller steps."
	carryOn     = "Your reply reached its limit of tokens. Go on from where it broke off, without repeating any of it."
	saidNothing = "Your reply was empty. Go on with the task, or give your answer if it is done."
	onlyThought = "Your reply reached its limit of tokens before it said anything or called a tool. Think less, and take the next small step."
	continued   = "This conversation was too long, and has been replaced by your own summary of it. It began with this task:\n\n%s\n\nYour summary:\n\n%s\n\nGo on from there."
)

// A transcript is the state that a run's events add up to: the conversation, and what is left to do.
type transcript struct {
	seq      int64
	task     string
	messages []model.Message
	// system is the system prompt. It must not change while messages has reasoning, which Anthropic binds to all that came before it.
	system string
	// unseen are the messages that the model has not been shown. calls are the last turn's calls, kept until all have results.
	unseen []Event
	calls  []openCall
	// answer is the text of the last turn, preceded by the text of any unfinished turns that it continues.
	answer  string
	stop    model.Stop
	waiting string
	// empty counts the replies in a row that had neither a text nor a call.
	empty int
	// warned is set once a turn of this leg has had a warning. Only the first is recorded, since its cause mostly lasts.
	warned bool

	// tokens is the size of the conversation: the last turn's count, plus an estimate for what came after it.
	tokens int64
	// summarised is set from a summary until the next turn.
	summarised bool
	// used is what the whole run has used, and before is what it had used when this leg began.
	used, before Use
	clock        time.Time
}

type openCall struct {
	model.Part
	begun bool
	// held is the result so far of a call that stopped partway to ask for approval.
	held, result *model.Part
	approval     string
}

func fromUser(text string) model.Message {
	return model.Message{Role: model.User, Parts: []model.Part{{Type: model.Text, Text: text}}}
}

func failure(call, text string) *model.Part {
	return &model.Part{Type: model.Result, ID: call, IsError: true, Parts: []model.Part{{Type: model.Text, Text: text}}}
}

func (t *transcript) apply(e Event) error {
	t.seq, t.used = e.Seq, t.used.plus(e, t.clock)
	if e.Type != EventMessage { // a message's time may come from another machine's clock
		t.clock = e.Time
	}
	call := &openCall{}
	if i := slices.IndexFunc(t.calls, func(c openCall) bool { return c.ID == e.Call }); i >= 0 {
		call = &t.calls[i]
	}
	switch e.Type {
	case EventMessage:
		if e.Seq == 1 {
			t.task, t.clock = e.Text, e.Time
		}
		t.unseen, t.tokens = append(t.unseen, e), t.tokens+estimate(fromUser(e.Text).Parts)
	case EventTurn:
		t.takeTurn(e)
	case EventSummary:
		t.messages = []model.Message{fromUser(fmt.Sprintf(continued, t.task, e.Text))}
		t.tokens, t.summarised, t.system = estimate(t.messages[0].Parts), true, ""
	case EventCall:
		call.begun = true
	case EventWaiting:
		if t.waiting, call.approval = e.Approval, e.Approval; len(e.Parts) > 0 {
			call.held = &e.Parts[0]
		}
	case EventResult:
		if len(e.Parts) > 0 {
			call.result = &e.Parts[0]
		}
	case EventResumed:
		t.waiting = ""
	case EventEnded:
		t.end(e.State)
	case EventRetry:
	default:
		return hint.With(fmt.Errorf("the run has an event of the type %.40q, which this halter does not know", e.Type), "upgrade halter")
	}
	t.closeCalls()
	return nil
}

func (t *transcript) takeTurn(e Event) {
	for len(t.unseen) > 0 && t.unseen[0].Seq <= e.Saw {
		t.messages, t.unseen, t.answer = append(t.messages, fromUser(t.unseen[0].Text)), t.unseen[1:], ""
	}
	if t.stop == model.Finished || t.stop == model.Refused {
		t.answer = ""
	}
	t.stop, t.summarised, t.tokens = e.Stop, false, e.Usage.Input+e.Usage.Output
	t.system, t.warned = cmp.Or(e.System, t.system), t.warned || e.Warning != ""
	if e.Forgot {
		for i := range t.messages {
			t.messages[i].Origin = "forgotten" // no model has this origin
		}
	}
	if e.Stop == model.Refused { // the APIs want a refusal left out of the conversation, and its calls must not run
		t.answer = TextOf(e.Parts)
		return
	}
	t.messages, t.answer = append(t.messages, model.Message{Role: model.Assistant, Parts: e.Parts, Origin: e.Origin}), t.answer+TextOf(e.Parts)
	for _, part := range e.Parts {
		if part.Type == model.Call {
			t.calls, t.answer = append(t.calls, openCall{Part: part}), ""
		}
	}
	cut := e.Stop == model.Truncated || e.Stop == model.Overflowed
	// A model may rightly have nothing to add to an answer that was cut off at its very end.
	endsAnswer := e.Stop == model.Finished && strings.TrimSpace(t.answer) != ""
	if t.empty++; len(t.calls) > 0 || endsAnswer || strings.TrimSpace(TextOf(e.Parts)) != "" {
		t.empty = 0
	}
	switch {
	case t.empty > 0 && cut:
		t.messages = append(t.messages, fromUser(onlyThought))
	case t.empty > 0:
		t.messages = append(t.messages, fromUser(saidNothing))
	case cut && len(t.calls) == 0:
		t.messages = append(t.messages, fromUser(carryOn))
	case cut:
		last := &t.calls[len(t.calls)-1]
		last.result = failure(last.ID, cutShort)
	}
}

func (t *transcript) end(state string) {
	for i := range t.calls {
		switch call := &t.calls[i]; {
		case call.result != nil:
		case call.held != nil:
			call.result = call.held
		case call.begun:
			call.result = failure(call.ID, outcomeUnknown)
		default:
			call.result = failure(call.ID, neverRan)
		}
	}
	t.empty, t.warned = 0, false
	if t.before, t.waiting, t.summarised = t.used, "", false; t.stop == model.Refused && state == Failed {
		t.stop, t.answer = "", ""
	}
}

// closeCalls adds the results to the conversation, once every call has a result.
func (t *transcript) closeCalls() {
	if len(t.calls) == 0 || slices.ContainsFunc(t.calls, func(c openCall) bool { return c.result == nil }) {
		return
	}
	results := model.Message{Role: model.User}
	for _, call := range t.calls {
		results.Parts = append(results.Parts, *call.result)
	}
	t.messages, t.calls, t.tokens = append(t.messages, results), nil, t.tokens+estimate(results.Parts)
}

// answered reports whether the model has given its final reply, and nothing has come after it.
func (t *transcript) answered() bool {
	return len(t.unseen) == 0 && len(t.calls) == 0 && (t.stop == model.Refused ||
		t.stop == model.Finished && t.messages[len(t.messages)-1].Role == model.Assistant)
}

// conversation returns the messages to send to the model.
func (t *transcript) conversation() []model.Message {
	all := slices.Clip(t.messages)
	for _, e := range t.unseen {
		all = append(all, fromUser(e.Text))
	}
	return all
}

// estimate guesses the number of tokens in parts, and errs on the high side.
func estimate(parts []model.Part) (tokens int64) {
	const bytesEach, image = 3, 1600
	for _, part := range parts {
		if tokens += int64(len(part.Text)+len(part.Arguments))/bytesEach + estimate(part.Parts); part.Type == model.Image {
			tokens += image
		}
	}
	return tokens
}

// TextOf joins the text of the parts that are text.
func TextOf(parts []model.Part) string {
	var text strings.Builder
	for _, part := range parts {
		if part.Type == model.Text {
			text.WriteString(part.Text)
		}
	}
	return text.String()
}

// clip cuts the middle out of a text that is longer than most bytes.
func clip(text string, most int) string {
	return shorten.Middle(text, most, func(n int) string { return fmt.Sprintf("\n[%d bytes are left out here]\n", n) })
}
