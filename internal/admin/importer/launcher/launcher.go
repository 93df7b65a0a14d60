// Package launcher reads the command line with which a client starts an MCP server, such as `npx -y PACKAGE`. It runs
// nothing. Its errors and notes name flags and programs but never a value, which may be a credential.
package launcher

import (
	"errors"
	"fmt"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/message/hint"
)

// maxWrappers bounds the programs, such as cmd and env, that may come before the launcher.
const maxWrappers = 8

// A Command is what a command line starts, in halter's terms.
type Command struct {
	// Source begins with npm:, pypi:, image: or remote:.
	Source string
	Bin    string
	Args   []string
	// Env holds the variables that the command line sets. A name without = passes the client's value into a container.
	Env      []string
	EnvFiles []string
	Mounts   []Mount
	// Headers are for a remote server, each as NAME:VALUE.
	Headers []string
	// Hide holds patterns of the tools that a bridge leaves out.
	Hide []string
	// Indexes holds the launcher's flags that say where packages come from, each as FLAG=VALUE.
	Indexes []string
	// OAuthClient is the JSON that describes the client with which a bridge logs in.
	OAuthClient string
	// Notes say which flags were left out.
	Notes []string
}

// A Mount is a folder that a container sees. From may also be the name of a volume.
type Mount struct {
	From, At string
	ReadOnly bool
}

// ErrHalter is returned for a command line that starts halter.
var ErrHalter = errors.New("it is halter itself")

var assignment = lazyregexp.New(`^[A-Za-z_]\w*=`)

// Parse reads a program and its arguments.
func Parse(argv []string) (*Command, error) {
	c := &Command{}
	for range maxWrappers {
		for len(argv) > 0 && assignment.MatchString(argv[0]) {
			c.Env, argv = append(c.Env, argv[0]), argv[1:]
		}
		if len(argv) == 0 || argv[0] == "" {
			return nil, errors.New("it has no command")
		}
		inner, err := unwrap(argv)
		if err != nil {
			return nil, err
		} else if inner == nil {
			if err := c.launch(programOf(strings.TrimSpace(argv[0])), argv[1:]); err != nil {
				return nil, err
			}
			return c, nil
		}
		argv = inner
	}
	return nil, fmt.Errorf("its command is nested in more than %d others", maxWrappers)
}

// programOf returns the name of a program, without its folder or Windows's extension.
func programOf(command string) string {
	name := strings.ToLower(path.Base(strings.ReplaceAll(command, `\`, "/")))
	if slices.Contains([]string{".exe", ".cmd", ".bat", ".ps1"}, path.Ext(name)) {
		return strings.TrimSuffix(name, path.Ext(name))
	}
	return name
}

// unwrap returns the command line that a wrapper such as `cmd /c` runs, or nil if argv has no wrapper.
func unwrap(argv []string) ([]string, error) {
	program, args := programOf(argv[0]), argv[1:]
	after := func(flag string) []string {
		if i := slices.IndexFunc(args, regexp.MustCompile(flag).MatchString); i >= 0 {
			return args[i+1:]
		}
		return nil
	}
	// Some clients take a whole command line as the command. A path with spaces is one only if its first word is a launcher.
	if first, _, several := strings.Cut(strings.TrimSpace(argv[0]), " "); several && (!strings.ContainsAny(first, `/\`) || launchers[programOf(first)] != nil) {
		words, err := split(argv[0])
		return append(words, args...), err
	}
	switch program {
	case "cmd", "powershell", "pwsh":
		return after(`(?i)^(/[ck]|-c|-command)$`), nil
	case "sh", "bash", "zsh":
		if script := after(`^-[il]*c$`); len(script) == 1 {
			return split(script[0])
		}
	case "wsl":
		if inner := after(`^(-e|--exec|--)$`); inner != nil {
			return inner, nil
		}
		return args, nil
	case "env", "exec":
		return args, nil
	}
	return nil, nil
}

// split cuts a simple command into words, as a shell would. It refuses what only a shell can run.
func split(line string) (words []string, err error) {
	var word strings.Builder
	var quote rune
	started := false
	for _, r := range line + " " {
		switch {
		case quote != 0 && r == quote:
			quote = 0
		case quote == '\'':
			word.WriteRune(r)
		case r == '`' || r == '$' || r == '\\' || quote == 0 && strings.ContainsRune("|&;()\n", r):
			return nil, errors.New("its command is a shell script")
		case quote == 0 && (r == '"' || r == '\''):
			quote, started = r, true
		case quote == 0 && (r == ' ' || r == '\t'):
			if started {
				words = append(words, word.String())
			}
			word.Reset()
			started = false
		default:
			word.WriteRune(r)
			started = true
		}
	}
	if quote != 0 {
		return nil, errors.New("its command has a quote that is not closed")
	}
	return words, nil
}

// A launcher is a program that downloads a server and runs it.
type launcher struct {
	// verbs are the subcommands that do so. It is empty if the program needs none.
	verbs []string
	read  func(*Command, []string) error
}

var launchers = map[string]*launcher{
	"npx":     {read: (*Command).npx},
	"bunx":    {read: (*Command).npx},
	"pnpx":    {read: (*Command).npx},
	"npm":     {[]string{"exec", "x"}, (*Command).npx},
	"pnpm":    {[]string{"dlx"}, (*Command).npx},
	"yarn":    {[]string{"dlx"}, (*Command).npx},
	"bun":     {[]string{"x"}, (*Command).npx},
	"uvx":     {read: (*Command).uvx},
	"uv":      {[]string{"tool run"}, (*Command).uvx},
	"pipx":    {[]string{"run"}, (*Command).uvx},
	"docker":  {[]string{"run", "container run"}, (*Command).dockerRun},
	"podman":  {[]string{"run", "container run"}, (*Command).dockerRun},
	"nerdctl": {[]string{"run", "container run"}, (*Command).dockerRun},
}

var plainName = lazyregexp.New(`^-{0,2}[\w.-]{1,40}$`)

// shown returns a program's or a flag's name if it is safe to print.
func shown(name string) string {
	if !plainName.MatchString(name) {
		return "(unnamed)"
	}
	return name
}

func (c *Command) launch(program string, args []string) error {
	if l := launchers[program]; l != nil {
		if len(l.verbs) == 0 {
			return l.read(c, args)
		}
		for _, verb := range l.verbs {
			if words := strings.Fields(verb); len(args) >= len(words) && slices.Equal(args[:len(words)], words) {
				return l.read(c, args[len(words):])
			}
		}
	}
	switch {
	case bridges[program] != nil:
		return c.bridge(program, args)
	case program == "halter":
		return ErrHalter
	case program == "hyper-mcp":
		return hint.With(errors.New("it starts hyper-mcp"), "import the file that its --config-file names, which by default is hyper-mcp/config.json in your config folder")
	case program == "docker" && slices.Contains(args, "gateway"):
		return hint.With(errors.New("it starts Docker's gateway, which keeps its own list of servers"), "add the image of each of those servers, as docs/migrating.md describes")
	}
	return hint.With(fmt.Errorf("it starts the local program %s, and not a published package", shown(program)),
		"name the server's package or image in the file, or add the folder that holds its package.json")
}

func (c *Command) note(format string, args ...any) {
	if note := fmt.Sprintf(format, args...); !slices.Contains(c.Notes, note) {
		c.Notes = append(c.Notes, note)
	}
}
