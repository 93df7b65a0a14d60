package cli

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/runtime"
)

// say prints a line of the command's result to stdout.
func say(format string, args ...any) {
	fmt.Println(printable.Text(fmt.Sprintf(format, args...)))
}

// saying returns err, and prints a line of the result only if err is nil.
func saying(err error, format string, args ...any) error {
	if err == nil {
		say(format, args...)
	}
	return err
}

// sayFields prints a heading and its labelled values. It skips empty values, and keeps each value on one line.
func sayFields(id, state string, fields [][2]string) {
	say("%s  %s", printable.Line(id), printable.Line(state))
	width := 0
	for _, field := range fields {
		width = max(width, len(field[0]))
	}
	for _, field := range fields {
		if field[1] != "" {
			say("  %-*s  %s", width, field[0], printable.Line(field[1]))
		}
	}
}

// tell prints a message for the person to stderr.
func tell(format string, args ...any) {
	text := hint.Complete(fmt.Sprintf(format, args...))
	if serverLog != nil {
		logTold(text)
		return
	}
	fmt.Fprintln(os.Stderr, printable.Text(text))
}

func complain(err error) { tell("halter: %s", hint.Text(err)) }

func tellNotes(notes []string) {
	for _, note := range notes {
		tell("note: %s", note)
	}
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// printJSON prints a value as JSON. It also escapes characters that are valid in a JSON string, but that a
// terminal would hide or take as a command.
func printJSON(value any) error {
	var plain, shown strings.Builder
	encoder := json.NewEncoder(&plain)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	for _, r := range plain.String() {
		if r <= '~' || printable.Line(string(r)) == string(r) {
			shown.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&shown, `\u%04x`, unit)
		}
	}
	_, err := os.Stdout.WriteString(shown.String())
	return err
}

// A listing prints items as a table or as JSON.
type listing[T any] struct {
	heading string // the columns' names, with tabs between
	row     func(T) []string
	empty   string           // the message to print if there are no rows
	below   func(T) []string // if set, gives lines to print under a row
}

func (l listing[T]) print(items []T, asJSON bool) error {
	if asJSON {
		return printJSON(append([]T{}, items...))
	} else if len(items) == 0 {
		tell("%s", l.empty)
		return nil
	}
	var text strings.Builder
	table := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, l.heading)
	for _, item := range items {
		cells := l.row(item)
		for i := range cells {
			cells[i] = printable.Line(cells[i])
		}
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}
	err := table.Flush()
	for i, line := range slices.Collect(strings.Lines(text.String())) {
		if fmt.Println(strings.TrimRight(line, " \n")); i == 0 || l.below == nil {
			continue
		}
		for _, more := range l.below(items[i-1]) {
			fmt.Println("    " + strings.TrimSpace(printable.Line(more)))
		}
	}
	return err
}

// summary returns the beginning of a description, for a table.
func summary(description string) string {
	const longest = 80
	line, _, _ := strings.Cut(strings.TrimSpace(description), "\n")
	if end := strings.Index(line, ". "); end > 0 {
		line = line[:end+1]
	}
	if runes := []rune(line); len(runes) > longest {
		return string(runes[:longest-3]) + "..."
	}
	return line
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// printResult prints a tool's result. A pipe gets the exact bytes, and a terminal gets no control characters.
func printResult(result *runtime.Result) error {
	piped := !isTerminal(os.Stdout)
	for _, part := range result.Content {
		var embedded struct {
			Text, MIMEType string
			Blob           []byte
		}
		_ = json.Unmarshal(part.Resource, &embedded) // most parts have none
		text, data := cmp.Or(part.Text, embedded.Text, part.URI), slices.Concat(part.Data, embedded.Blob)
		switch {
		case len(data) > 0 && piped && len(result.Content) == 1:
			_, err := os.Stdout.Write(data)
			return err
		case len(data) > 0:
			text = fmt.Sprintf("[%s of %d bytes; --json has it]", printable.Line(cmp.Or(part.MIMEType, embedded.MIMEType, "data")), len(data))
		case !piped:
			text = printable.Text(text)
		}
		if _, err := fmt.Println(strings.TrimSuffix(text, "\n")); err != nil {
			return err
		}
	}
	return nil
}
