package pypi

import (
	_ "embed"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/halter/halter/internal/build/interpreter"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

//go:embed launch.py
var launchScript string

// Command returns the name of the command to run. As with uvx, wanted may be that of any package in the tree, or
// python. The default is the root's command that is named like it, or else its only one.
func (t *Tree) Command(wanted string) (string, error) {
	subject, choices := "the package "+t.Root.Name, printable.Line(strings.Join(t.Commands, ", "))
	_, exists := t.Scripts[wanted]
	named := slices.IndexFunc(t.Commands, func(command string) bool { return normal(command) == t.Root.Name })
	switch {
	case exists || isPython(wanted):
		return wanted, nil
	case len(t.Commands) == 0:
		return "", hint.With(errors.New(subject+" has no command, so it has no server to run"),
			"it may be a library; if its documentation says python -m MODULE, add: --bin python -- -m MODULE")
	case wanted != "":
		return "", hint.With(fmt.Errorf("%s has no command %.100q", subject, wanted), "choose with --bin NAME from: %s", choices)
	case named < 0 && len(t.Commands) > 1:
		return "", hint.With(errors.New(subject+" has several commands"), "choose with --bin NAME from: %s", choices)
	}
	return t.Commands[max(named, 0)], nil
}

func isPython(command string) bool { return command == "python" || command == "python3" }

// Process adds to dir the files that start a command of the tree, and returns the process.
func (t *Tree) Process(dir string, platform interpreter.Platform, command string, args []string) (*plugins.Process, error) {
	const launcher = "launch.py"
	argv := []string{path.Join(plugins.FilesFolder, "bin", command)}
	if isPython(command) {
		argv = []string{interpreter.Python.Program}
	} else if t.Scripts[command] {
		argv = []string{interpreter.Python.Program, "-S", path.Join(plugins.FilesFolder, launcher), argv[0]}
	}
	process, err := interpreter.Python.Process(dir, platform, append(argv, args...)...)
	process.Env = environment()
	return process, errors.Join(err, interpreter.WriteFile(dir, launcher, launchScript))
}
