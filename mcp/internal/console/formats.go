package console

import (
	"bytes"
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"html/template"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/halter/halter/internal/format/jsonsize"
	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/message/shorten"
)

// formats are the functions that templates can call. Only markdown returns markup, and html/template escapes all other text.
var formats = template.FuncMap{
	"line": printable.Line, "text": readable, "output": output, "markdown": markdown, "arguments": argumentsIn, "advised": advised,
	"pieces": pieces, "clip": clip, "indented": indented, "picture": picture, "ran": ran,
	"ago": ago, "duration": duration, "size": size, "count": count, "join": strings.Join, "split": strings.Split, "base": filepath.Base,
	"place": place, "callArguments": func(text string) []argument { return argumentsIn(json.RawMessage(text)) },
	"moment": func(t time.Time) string { return t.UTC().Format(time.DateTime) },
}

// directionMarks are part of ordinary Hebrew and Arabic text. Unlike the other controls of direction, they cannot reverse letters.
const directionMarks = "\u200e\u200f\u061c"

// readable prepares a text for reading, and not for vetting. It escapes only the characters that could disguise it.
func readable(text string) string {
	var out strings.Builder
	for {
		i := strings.IndexAny(text, directionMarks)
		if i < 0 {
			return out.String() + printable.Text(text)
		}
		_, size := utf8.DecodeRuneInString(text[i:])
		out.WriteString(printable.Text(text[:i]) + text[i:i+size])
		text = text[i+size:]
	}
}

// terminalCodes matches colours, movements of the cursor, choices of a character set, and the marks around a link or title.
var terminalCodes = lazyregexp.New(`\x1b\[[0-?]*[ -/]*[@-~]|\x1b[()][0-9A-Z]|\x1b\][^\x07\x1b\n]*(\x07|\x1b\\)`)

// output prepares what a program printed for a terminal. Each state of a progress bar becomes a line.
func output(text string) string {
	return readable(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(terminalCodes.ReplaceAllString(text, "")))
}

// place says in words where a tool runs.
func place(runsIn string) string {
	words := map[string]string{"wasm": "in Wasm, inside halter", "sandbox": "in a sandbox", "remote": "on a remote server", "harness": "in halter itself"}
	return cmp.Or(words[runsIn], "in "+runsIn)
}

// A piece is a stretch of visible text or, if Hidden is set, of escapes for invisible characters.
type piece struct {
	Text   string
	Hidden bool
}

// maxPieces keeps a text that alternates visible and invisible characters from becoming a million HTML elements.
const maxPieces = 2000

// pieces splits a text so that a page can highlight the escapes of invisible characters. A reader can then tell
// them from escapes that were typed.
func pieces(text string) (all []piece) {
	hidden := func(r rune) bool { return printable.Revealed(string(r)) != string(r) }
	for inHidden := false; text != ""; inHidden = !inHidden {
		end := strings.IndexFunc(text, func(r rune) bool { return hidden(r) != inHidden })
		if end < 0 || len(all) >= maxPieces {
			end = len(text)
		}
		all, text = append(all, piece{printable.Revealed(text[:end]), inHidden}), text[end:]
	}
	return all
}

// clip cuts the middle out of a long text, since output tends to end with what matters. It is never used on what a person approves.
func clip(limit int, text string) string {
	return shorten.Middle(text, limit, func(n int) string { return "\n… " + size(int64(n)) + " left out …\n" })
}

// indented formats JSON for reading. Numbers keep their digits, and "&&" does not become "\u0026\u0026".
func indented(data json.RawMessage) string {
	values := jsonsize.Values(data)
	if values > jsonsize.MaxValues { // Sorting the keys would decode all of the values.
		if plain, err := jsontext.AppendFormat(nil, data, jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)); err == nil {
			data = plain
		}
		return string(data)
	}
	sorted := plainjson.Sorted(data)
	var out bytes.Buffer
	// Large or deeply nested JSON is not indented, because the output grows with the depth times the values.
	brackets := strings.Count(sorted, "[") + strings.Count(sorted, "{")
	if brackets > 1000 || brackets*values > 2<<20 || json.Indent(&out, []byte(sorted), "", "  ") != nil {
		return sorted
	}
	return out.String()
}

// picture returns an image as a data URL. It returns "" for a format such as SVG, which can hold more than pixels.
func picture(kind string, data []byte) template.URL {
	if !slices.Contains([]string{"image/png", "image/jpeg", "image/gif", "image/webp"}, kind) {
		return ""
	}
	return template.URL("data:" + kind + ";base64," + base64.StdEncoding.EncodeToString(data))
}

func ago(t time.Time) string {
	since, form := time.Since(t), "%s ago"
	if since < 0 {
		since, form = -since, "in %s"
	}
	switch {
	case since < time.Minute:
		return fmt.Sprintf(form, "under a minute")
	case since < time.Hour:
		return fmt.Sprintf(form, count(int64(since.Minutes()), "minute"))
	case since < 48*time.Hour:
		return fmt.Sprintf(form, count(int64(since.Hours()), "hour"))
	}
	return fmt.Sprintf(form, count(int64(since.Hours()/24), "day"))
}

func duration(d time.Duration) string {
	switch {
	case d < time.Millisecond:
		return fmt.Sprintf("%d µs", d.Microseconds())
	case d < 999500*time.Microsecond:
		return fmt.Sprintf("%.3g ms", d.Seconds()*1000)
	case d < 999*time.Second:
		return fmt.Sprintf("%.3g s", d.Seconds())
	}
	return fmt.Sprintf("%.0f s", d.Seconds())
}

func size(n int64) string {
	switch {
	case n < 1<<10:
		return count(n, "byte")
	case n < 1<<20:
		return fmt.Sprintf("%.1f KiB", float64(n)/(1<<10))
	}
	return fmt.Sprintf("%.1f MiB", float64(n)/(1<<20))
}

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}
