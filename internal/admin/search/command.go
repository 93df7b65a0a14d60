package search

import (
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/halter/halter/internal/admin/importer"
	"github.com/halter/halter/internal/message/printable"
)

// maxCommand bounds a command from a catalog, in bytes, so that a person can read all of it.
const maxCommand = 2000

var blank = regexp.MustCompile(`<[\w-]+>`)

// addCommand returns the command that has these words, and the blanks in it.
func addCommand(words []string) (command string, blanks []string) {
	command = "halter add " + printable.Words(words)
	blanks = blank.FindAllString(command, -1)
	slices.Sort(blanks)
	return command, slices.Compact(blanks)
}

// resultFor returns the result for a server.json. ok is false if halter cannot run that server, or cannot show its command.
func resultFor(document any) (r Result, ok bool) {
	s := importer.Published(document)
	if s.Problem != nil {
		return r, false
	}
	r = Result{Name: s.Name, Source: s.Source}
	add := func(flag, value string) {
		if value != "" {
			r.words = append(r.words, flag, value)
		}
	}
	add("--run-in", s.RunIn)
	for _, name := range slices.Sorted(maps.Keys(s.Settings)) {
		add("--set", name+"="+s.Settings[name])
	}
	for _, name := range slices.Sorted(maps.Keys(s.Headers)) {
		add("--header", name+": "+s.Headers[name])
	}
	for _, secret := range s.Secrets {
		stored := importer.StoredName(s.Name, secret.Name)
		r.Secrets = append(r.Secrets, stored)
		add("--secret", strings.TrimSuffix(secret.Name+"="+stored, "="+secret.Name))
	}
	if len(s.Args) > 0 {
		r.words = append(append(r.words, "--"), s.Args...)
	}
	command, _ := addCommand(append([]string{r.Source}, r.words...))
	hidden := func(word string) bool { return printable.Line(word) != word }
	return r, len(command) <= maxCommand && !hidden(r.Source) && !slices.ContainsFunc(r.words, hidden)
}
