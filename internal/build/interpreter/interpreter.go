// Package interpreter finds out which Python or Node.js a sandbox has, and makes a server's installed files refuse to
// start on another one.
package interpreter

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"regexp"
	"strings"

	"github.com/halter/halter/plugins"
)

// A Sandbox runs a command in a new sandbox, in which the folder that is being filled is /package. It returns the end
// of what the command printed, also if the command failed.
type Sandbox func(context.Context, Command) (output string, err error)

// A Command is one step of an install.
type Command struct {
	Argv []string
	Env  map[string]string
	// Hosts are all that the command can reach.
	Hosts []string
}

// An Interpreter is a program that runs servers.
type Interpreter struct {
	// Name is what people call it, and begins the description of each of its platforms.
	Name    string
	Program string
	// Image is the container image for a sandbox whose own image does not have a suitable interpreter.
	Image string

	// probe is a shell command that describes the platform. Native code is built for exactly that.
	probe string
	// commands is the folder below /package that holds the commands of the installed packages.
	commands string
}

// The interpreters of servers from PyPI and from npm.
var (
	Python = Interpreter{
		Name: "Python", Program: "python3", Image: "docker.io/library/python:3.13-bookworm", commands: "bin",
		probe: `python3 -I -S -c 'import sys, _imp; print("Python %d.%d (%s)" % (*sys.version_info[:2], _imp.extension_suffixes()[0].split(".")[1]))'`,
	}
	Node = Interpreter{
		Name: "Node.js", Program: "node", Image: "docker.io/library/node:24-bookworm", commands: "node_modules/.bin",
		probe: `NODE_OPTIONS= node -p '"Node.js " + parseInt(process.versions.node) + " (" + [process.platform, process.arch, /ld-musl/.test(fs.readFileSync("/proc/self/maps")) ? "musl" : "glibc"].join("-") + ")"'`,
	}
)

// ErrUnsuitable means that a sandbox lacks the interpreter, or has a version that the server cannot use.
var ErrUnsuitable = errors.New("the sandbox has no suitable interpreter")

// A Platform describes an interpreter, as in "Python 3.11 (cpython-311-x86_64-linux-gnu)" or "Node.js 22 (linux-x64-glibc)".
type Platform string

// Target returns the words in the platform's parentheses.
func (p Platform) Target() []string {
	_, target, _ := strings.Cut(strings.TrimSuffix(string(p), ")"), "(")
	return strings.Split(target, "-")
}

// Find returns the platform of the interpreter in a sandbox.
func (i Interpreter) Find(ctx context.Context, run Sandbox) (Platform, error) {
	output, err := run(ctx, Command{Argv: []string{"sh", "-c", i.probe + " 2>/dev/null || true"}})
	if err != nil {
		return "", err
	}
	// The result becomes part of a shell script, so it may hold only these characters.
	platform := regexp.MustCompile(regexp.QuoteMeta(i.Name) + ` [\d.]{1,9} \([\w-]{1,80}\)`).FindString(output)
	if platform == "" {
		return "", fmt.Errorf("%w: it has no %s", ErrUnsuitable, i.Program)
	}
	return Platform(platform), nil
}

const startScript = `# Starts the server, if the sandbox has the interpreter that its files were installed for.
found=$(%[1]s 2>/dev/null)
case $found in
"%[2]s"*) ;;
*)
  echo "this server was installed for %[2]s, and its sandbox has ${found:-no %[3]s}." >&2
  echo "Give the sandbox an image with that interpreter, or update the plugin to install it again from its source." >&2
  exit 1
  ;;
esac
export PATH="%[4]s/%[5]s:$PATH"
exec "$@"
`

// Process adds a script to the installed files in dir, and returns the process that runs argv through it. The script
// refuses any other platform. If the platform is empty, any version of the interpreter will do.
func (i Interpreter) Process(dir string, platform Platform, argv ...string) (*plugins.Process, error) {
	const name = ".start.sh" // A project may have a start.sh of its own.
	needs := string(platform)
	if needs == "" {
		needs = i.Name
	}
	script := fmt.Sprintf(startScript, i.probe, needs, i.Program, plugins.FilesFolder, i.commands)
	return &plugins.Process{Argv: append([]string{"sh", plugins.FilesFolder + "/" + name}, argv...), Platform: needs}, WriteFile(dir, name, script)
}

// WriteFile puts a file among installed files, in place of whatever an install script has left under that name.
func WriteFile(dir, name, content string) error {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if err := root.RemoveAll(name); err != nil {
		return err
	}
	return root.WriteFile(name, []byte(content), 0o644)
}

// ReadFile reads one of the installed files. It fails unless that is a regular file within dir, of up to limit bytes.
func ReadFile(dir, name string, limit int64) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(name); err != nil {
		return nil, err
	} else if !info.Mode().IsRegular() || info.Size() > limit {
		return nil, fmt.Errorf("%.200q is not a file of up to %d MiB: %w", name, limit>>20, fs.ErrInvalid)
	}
	return root.ReadFile(name)
}
