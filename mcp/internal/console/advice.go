package console

import (
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
)

// An advice is a hint as a page shows it. If Link is set, the text leads there.
type advice struct {
	Text string `json:"text,omitempty"`
	Link string `json:"link,omitempty"`
}

// inConsole lists the commands whose work the console can do, with what to say in their place. A link may use what its
// pattern has captured.
var inConsole = []struct {
	command *lazyregexp.Regexp
	advice
}{
	{command(`approvals allow ([a-z0-9]+)`), advice{"open the approval", prefix + "/approvals?id=$1"}},
	{command(`approvals list`), advice{"see the calls that wait", prefix + "/approvals"}},
	{command(`token create .*--role approver`), advice{Text: "ask an approver"}},
	{command(`runs resume`), advice{Text: "press Resume to go on"}},
	{command(`runs send`), advice{Text: "send the run a message to go on"}},
	{command(`runs list`), advice{"see the runs", prefix + "/runs"}},
	{command(`tools$`), advice{"see the tools", prefix}},
	{command(`login `), advice{"log in under Accounts", prefix + "/accounts"}},
	{lazyregexp.New(`^halter\b.* secret set .*--user `), advice{"set your own value under Accounts", prefix + "/accounts"}},
}

// command matches a command of halter, which may have flags before its words.
func command(words string) *lazyregexp.Regexp { return lazyregexp.New(`\bhalter\b(?: .*?)? ` + words) }

// adviceFor replaces a hint that names a command, if a page or a button does the same.
func adviceFor(hint string) advice {
	for _, known := range inConsole {
		if at := known.command.FindStringSubmatchIndex(hint); at != nil {
			return advice{known.Text, string(known.command.ExpandString(nil, known.Link, hint, at))}
		}
	}
	return advice{Text: hint}
}

// advised splits off the hint on the last line of a failure's text.
func advised(text string) problem {
	const mark = "\nhint: "
	if i := strings.LastIndex(text, mark); i >= 0 && !strings.Contains(strings.TrimSpace(text[i+1:]), "\n") {
		return problem{text[:i], adviceFor(strings.TrimSpace(text[i+len(mark):]))}
	}
	return problem{Message: text}
}
