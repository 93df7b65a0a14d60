package importer

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/secrets"
)

// workspace is where a server sees the client's open project.
const workspace = "/workspace"

var (
	// A reference is any client's way to name a variable: ${NAME}, ${env:NAME}, ${input:ID}, ${{ secrets.NAME }},
	// {env:NAME}, {file:PATH}, $(COMMAND), $NAME or %NAME%.
	clientReference = lazyregexp.New(`\$\{\{[^{}]*\}\}|\$\{[^{}]+\}|\{(?:env|file):[^{}]+\}|\$\([^()]*\)|\$[A-Za-z_]\w*|%[A-Z_]{4,}%`)
	capitals        = lazyregexp.New(`^(\w+ )?\$[A-Z][A-Z0-9_]+(/.*)?$`)

	// dummyText matches what a README has where a person must fill something in. A variable without a value is written
	// as <NAME>, so it matches too.
	dummyText = lazyregexp.New(`<[^<>@]+>|^<>$|(?i:(^|[^a-z])your[-_.]|^your |[-_ ]here$|[/\\]path[/\\]to[/\\]|^path/to/)|^\{\{?\w+\}?\}$`)
	dummyKey  = lazyregexp.New(`x{4}|X{4}|\.{3}|…|\*{3}|^\[.*\]$|^[A-Z]+(_[A-Z]+)+$|^(?i:|x+|change_?me|todo|placeholder|token|(api[-_ ]?)?key|(insert|replace|enter|paste)[-_ ].*|your.*)$`)
)

// isDummy reports whether a person has yet to fill in a text. HTML does not count.
func isDummy(text string) bool { return dummyText.MatchString(text) && !strings.Contains(text, "</") }

// expand fills in the variables of a text.
func (e *conversion) expand(text string) string {
	return clientReference.ReplaceAllStringFunc(text, func(reference string) string {
		inner := strings.TrimSpace(strings.Trim(reference, "${}%"))
		kind, rest, _ := strings.Cut(inner, ":")
		switch {
		case reference == "$(pwd)":
			return workspace
		case strings.HasPrefix(reference, "$("):
			e.note("halter runs no command from the file, so a value that one prints is missing")
			return "<command>"
		case strings.HasPrefix(reference, "${{"):
			return e.variable(inner[strings.LastIndex(inner, ".")+1:], "")
		case reference[0] == '%' && e.t.getenv(inner) == "":
			return reference
		case reference[0] == '$' && reference[1] != '{' && !e.t.bareVariables && !capitals.MatchString(text):
			return reference // A password may hold a dollar sign.
		case kind == "input":
			return e.input(rest)
		case kind == "file":
			return e.fileText(rest)
		case kind == "env":
			inner = rest
		case kind == "workspaceFolder" || kind == "workspaceRoot" || kind == "PWD" || kind == "CLAUDE_PROJECT_DIR":
			return workspace
		case kind == "workspaceFolderBasename":
			return filepath.Base(workspace)
		case kind == "pathSeparator" || kind == "/":
			return "/"
		case kind == "userHome":
			home, _ := os.UserHomeDir()
			return cmp.Or(home, "<userHome>")
		}
		name, fallback, hasFallback := strings.Cut(inner, ":-")
		if hasFallback && cmp.Or(fallback, e.env[name], e.t.getenv(name)) == "" {
			return ""
		}
		return e.variable(name, fallback)
	})
}

// variable returns the value that the entry or the environment has for a name.
func (e *conversion) variable(name, fallback string) string {
	text, origin := e.env[name], ""
	if text == "" {
		text, origin = e.t.getenv(name), fmt.Sprintf("the variable %.60s", name)
	}
	if text == "" {
		text, origin = fallback, ""
	}
	if text == "" {
		e.note("the variable %.60s is not set", name)
		text = "<" + asWord(name) + ">"
	}
	if isCredential(name, text) && !isPath(text) && !strings.Contains(text, "://") || origin != "" && holdsCredential(text) {
		e.markPrivate(text, origin)
	}
	return text
}

// input returns the default of a value that VS Code would ask for. VS Code keeps the answers to itself.
func (e *conversion) input(id string) string {
	input := e.t.inputs[id]
	text := input.at("default").literal()
	if text == "" {
		e.note("the client asks you for the input %.60s, so the file does not have it", id)
		text = "<" + asWord(id) + ">"
	}
	if isTrue(input.at("password")) || isCredential(id, text) {
		e.markPrivate(text, "")
	}
	return text
}

// fileText returns the content of a file that holds a credential.
func (e *conversion) fileText(name string) string {
	text, err := e.readFile(name)
	if text = strings.TrimSpace(text); err != nil || text == "" {
		e.note("the file %.200s cannot be read, or is empty", name)
		text = "<file>"
	}
	e.markPrivate(text, fmt.Sprintf("the file %.200s", name))
	return text
}

// hostPath returns where a path from the file is on this machine.
func (e *conversion) hostPath(name string) (string, error) {
	if rest, ok := strings.CutPrefix(name+"/", workspace+"/"); ok && e.t.project != "" {
		name = filepath.Join(e.t.project, rest)
	}
	return config.Absolute(name, cmp.Or(e.t.project, e.t.dir))
}

func (e *conversion) readFile(name string) (string, error) {
	path, err := e.hostPath(name)
	if err != nil {
		return "", err
	} else if info, err := os.Stat(path); err != nil || !info.Mode().IsRegular() || e.t.published {
		return "", fmt.Errorf("there is no file %.200q", path)
	}
	data, err := textfile.ReadAtMost(path, secrets.MaxSize)
	if err != nil {
		return "", err
	}
	text, _, err := textfile.Decode(data)
	return text, err
}

var envLine = lazyregexp.New(`^\s*(?:export\s+)?([A-Za-z_]\w*)\s*=\s*(?:"(.*)"|'(.*)'|(.*?))(?:\s+#.*)?\s*$`)

// readEnvFile adds the variables in a file of NAME=VALUE lines.
func (e *conversion) readEnvFile(name string) error {
	text, err := e.readFile(name)
	if err != nil {
		return fmt.Errorf("cannot read its file of variables: %w", err)
	}
	for n, line := range strings.Split(text, "\n") {
		parts, line := envLine.FindStringSubmatch(line), strings.TrimSpace(line)
		switch {
		case line == "" || line[0] == '#':
		case parts == nil || strings.HasPrefix(parts[4], `"`) || strings.HasPrefix(parts[4], "'"):
			return fmt.Errorf("line %d of %.200q is not NAME=VALUE on one line", n+1, name)
		default:
			e.env[parts[1]] = parts[2] + parts[3] + parts[4]
		}
	}
	return nil
}
