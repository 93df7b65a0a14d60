package cli

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"unicode/utf16"

	"github.com/spf13/cobra"

	"github.com/halter/halter/internal/hint"
	"github.com/halter/halter/internal/printable"
)

// say prints a line of a result.
func say(format string, args ...any) {
	fmt.Println(printable.Text(fmt.Sprintf(format, args...)))
}

// saying prints a result unless there is an error, which it returns.
func saying(err error, format string, args ...any) error {
	if err == nil {
		say(format, args...)
	}
	return err
}

// tell prints a line that is not a result.
func tell(format string, args ...any) {
	if serverLog != nil {
		logTold(fmt.Sprintf(format, args...))
		return
	}
	fmt.Fprintln(os.Stderr, printable.Text(fmt.Sprintf(format, args...)))
}

func complain(err error) { tell("halter: %s", hint.Text(err)) }

func tellNotes(notes []string) {
	for _, note := range notes {
		tell("note: %s", note)
	}
}

func jsonFlag(cmd *cobra.Command) *bool { return cmd.Flags().Bool("json", false, "print JSON") }

// printJSON also escapes what a terminal would hide or obey, which JSON lets stand in a string.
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

// A listing is items as a table or as JSON.
type listing[T any] struct {
	heading string // the columns' names, with tabs between
	row     func(T) []string
	empty   string // told in place of a table without rows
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
	for line := range strings.Lines(text.String()) {
		fmt.Println(strings.TrimRight(line, " \n"))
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

// logLines writes a log for a person to read, on stderr.
type logLines struct {
	level slog.Leveler
	attrs []slog.Attr
}

func (l *logLines) Enabled(_ context.Context, level slog.Level) bool { return level >= l.level.Level() }
func (l *logLines) WithGroup(string) slog.Handler                    { return l }

func (l *logLines) WithAttrs(attrs []slog.Attr) slog.Handler {
	return &logLines{l.level, slices.Concat(l.attrs, attrs)}
}

func (l *logLines) Handle(_ context.Context, r slog.Record) error {
	var who, details, cause string
	add := func(attr slog.Attr) bool {
		switch value := attr.Value.Resolve().String(); attr.Key {
		case "plugin":
			who = value + ": "
		case "source": // the plugin's name says as much
		case "error":
			cause = ": " + value
		default:
			details += " " + attr.Key + "=" + printable.Word(value)
		}
		return true
	}
	for _, attr := range l.attrs {
		add(attr)
	}
	r.Attrs(add)
	// Further lines are indented, so that a plugin's log cannot pass for halter's own.
	text := strings.ReplaceAll(strings.TrimRight(r.Message+details+cause, "\n"), "\n", "\n  ")
	tell("%s: %s%s", strings.Replace(strings.ToLower(usualLevel(r.Level).String()), "warn", "warning", 1), who, text)
	return nil
}
