package notify

import (
	"encoding/json"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/printable"
)

// format is the version of a stored event, and of the message that is sent.
const format = 1

// An Event is an approval that waits, or a run that has ended. It holds no arguments, task or answer, since a chat has
// more readers than the console.
type Event struct {
	// Type is [config.NotifyApproval] or [config.NotifyRun], and ID is the id of that approval or run.
	Type   string `json:"event"`
	ID     string `json:"id"`
	Tenant string `json:"tenant"`
	User   string `json:"user"`
	// State is "pending" for an approval, and says how a run ended.
	State string `json:"state"`
	// Kind, Tool and Host describe an approval. Host is set if the approval is for reaching it.
	Kind string `json:"kind,omitempty"`
	Tool string `json:"tool,omitempty"`
	Host string `json:"host,omitempty"`
	// Occasion tells apart events with the same ID, such as the ends of a run that was started again.
	Occasion string `json:"-"`
}

// A message is the body of a webhook. It is stored without URL and Text, which follow the config at the time of sending.
type message struct {
	Format int `json:"format"`
	Event
	Time     time.Time `json:"time"`
	Delivery string    `json:"delivery"`
	URL      string    `json:"url,omitempty"`
	Text     string    `json:"text,omitempty"`
}

// render completes a stored message.
func render(stored, publicURL string) (m message, body []byte, err error) {
	err = json.Unmarshal([]byte(stored), &m)
	if newer := yamlfile.CheckFormat("the notification", m.Format, format); newer != nil {
		return m, nil, newer
	}
	who := quoted(m.User)
	if m.Tenant != "default" {
		who += " of " + quoted(m.Tenant)
	}
	m.URL, m.Text = "/console/runs/"+url.PathEscape(m.ID), fmt.Sprintf("The run %s for %s has ended: %s.", quoted(m.ID), who, m.State)
	if m.Type == config.NotifyApproval {
		what := "call " + quoted(m.Tool)
		if m.Host != "" {
			what = fmt.Sprintf("let %s reach %s", quoted(m.Tool), quoted(m.Host))
		}
		m.URL, m.Text = "/console/approvals?id="+url.QueryEscape(m.ID), fmt.Sprintf("The approval %s is waiting: %s wants to %s.", quoted(m.ID), who, what)
	}
	m.URL = strings.TrimSuffix(publicURL, "/") + m.URL
	m.Text += "\n" + m.URL
	return m, []byte(plainjson.Of(m)), err
}

// joiner is invisible. It keeps a chat from seeing a link or a mention, which some find even in code.
const joiner = "\u2060"

var inert = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", "`", "'", "@", "@"+joiner, "#", "#"+joiner, ":", ":"+joiner, ".", "."+joiner)

// quoted returns a name that a user, a model or a package chose, as a chat's code.
func quoted(name string) string {
	return "`" + inert.Replace(printable.Line(fmt.Sprintf("%.200s", name))) + "`"
}
