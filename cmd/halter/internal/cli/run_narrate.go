package cli

import (
	"cmp"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/halter/halter/internal/agent"
	"github.com/halter/halter/internal/agent/model"
	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

// A narrator shows a run's events to a person.
type narrator struct {
	out io.Writer
	// draft is the text shown so far of the reply that is arriving. last is the previous complete reply.
	draft, last string
	midLine     bool
}

func (n *narrator) write(text string) {
	if text != "" {
		fmt.Fprint(n.out, printable.Text(text))
		n.midLine = !strings.HasSuffix(text, "\n")
	}
}

func (n *narrator) endLine() {
	if n.midLine {
		n.write("\n")
	}
}

func (n *narrator) line(format string, args ...any) {
	n.endLine()
	n.write(printable.Line(fmt.Sprintf(format, args...)) + "\n")
}

// extend prints the new part of a reply. If the reply has restarted, it prints the reply from its beginning.
func (n *narrator) extend(reply string) {
	rest, continues := strings.CutPrefix(reply, n.draft)
	if !continues {
		n.endLine()
	}
	n.write(rest)
	n.draft = reply
}

func (n *narrator) said(answer string) bool { return n.last == answer }

func (n *narrator) tell(e agent.Event) {
	switch e.Type {
	case agent.EventText:
		n.extend(n.draft[:min(max(e.Offset, 0), len(n.draft))] + e.Text)
	case agent.EventTurn:
		n.extend(agent.TextOf(e.Parts))
		n.draft, n.last = "", n.draft
		for _, part := range e.Parts {
			if part.Type == model.Call {
				n.line("> %s %s", part.Name, brief(plainjson.Sorted([]byte(part.Arguments))))
			}
		}
		for _, note := range e.Notes {
			n.line("note: %s", note)
		}
		if e.Warning != "" {
			n.line("warning: %s", e.Warning)
		}
		n.endLine()
	case agent.EventResult:
		for _, part := range e.Parts {
			n.line("  %s%s", map[bool]string{true: "failed: "}[part.IsError], cmp.Or(brief(agent.TextOf(part.Parts)), "(an image)"))
		}
	case agent.EventMessage:
		n.endLine()
		n.write(e.User + ": " + strings.TrimRight(e.Text, "\n") + "\n\n")
	case agent.EventWaiting:
		n.line("  waits for: %s", hint.Complete("halter approvals allow "+e.Approval))
	case agent.EventResumed:
		if e.Decision == agent.Expired {
			n.line("  nobody decided in time")
		} else if e.Decision != "" {
			n.line("  %s by %s", e.Decision, e.User)
		}
	case agent.EventRetry:
		n.draft = ""
		n.line("note: %s", e.Text)
	case agent.EventSummary:
		n.line("note: the conversation was summed up, to make room")
	}
}

// brief returns the beginning of a text.
func brief(text string) string {
	const longest = 120
	first, rest, _ := strings.Cut(strings.TrimSpace(text), "\n")
	if first = strings.ReplaceAll(first, "\t", " "); len([]rune(first)) > longest {
		first = fmt.Sprintf("%.*s...", longest, first)
	}
	if rest != "" {
		first += fmt.Sprintf(" (and %s)", count(strings.Count(rest, "\n")+1, "more line"))
	}
	return first
}

func describeUse(u agent.Use) string {
	cached, money := "", ""
	if u.Cost > 0 {
		money = fmt.Sprint(", at a cost of ", u.Cost)
	}
	if u.Tokens.CacheRead > 0 {
		cached = fmt.Sprintf(" (%d cached)", u.Tokens.CacheRead)
	}
	return fmt.Sprintf("%s, %s, %d tokens read%s and %d written%s, %v", count(int(u.Turns), "turn"), count(int(u.Calls), "call"),
		u.Tokens.Input, cached, u.Tokens.Output, money, time.Duration(u.Time).Round(100*time.Millisecond))
}
