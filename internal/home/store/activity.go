package store

import (
	"fmt"
	"strings"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/message/printable"
)

// Activity describes the record's arguments, commands and requests to a person, one to a line. Invisible characters
// are escaped.
func (r Record) Activity() (lines []string) {
	add := func(words ...string) {
		lines = append(lines, printable.Line(strings.TrimSpace(strings.Join(words, " "))))
	}
	if len(r.Arguments) > 0 {
		add("arguments", plainjson.Sorted(r.Arguments))
	}
	for _, command := range r.Commands {
		add("ran", command)
	}
	for _, request := range r.Requests {
		if add("sent", request.Method, request.Host, request.Path); request.Times > 1 {
			lines[len(lines)-1] += fmt.Sprintf(" (%d times)", request.Times)
		}
	}
	if r.MoreRequests > 0 {
		add("requests that are not listed:", fmt.Sprint(r.MoreRequests))
	}
	return lines
}
