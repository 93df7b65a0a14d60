package plugins

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/halter/halter/internal/format/yamlfile"
)

// A Process says how to start a server that runs in a sandbox and speaks MCP on its standard input and output.
type Process struct {
	// Argv is the program, followed by its arguments. No shell interprets them.
	Argv []string `json:"argv"`
	// Dir is the folder that it starts in. The default is the workspace if the server was granted any of it, and else
	// its home folder.
	Dir string `json:"dir,omitempty"`
	// Env holds the variables that the package itself sets.
	Env map[string]string `json:"env,omitempty"`
	// Platform names the interpreter that the package's files were installed for, such as
	// "Python 3.11 (cpython-311-x86_64-linux-gnu)". The files refuse to start on another one.
	Platform string `json:"platform,omitempty"`
}

func (p *Process) check() error {
	if p == nil {
		return nil
	}
	if len(p.Argv) == 0 {
		return yamlfile.At(errors.New("a process needs a program"), "argv")
	} else if p.Dir != "" && !path.IsAbs(p.Dir) {
		return yamlfile.At(fmt.Errorf("%.200q is not an absolute path", p.Dir), "dir")
	}
	return yamlfile.CheckMap("env", p.Env, func(value, name string) error {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.ContainsRune(value, 0) {
			return fmt.Errorf("%.60q cannot be an environment variable", name)
		}
		return nil
	})
}
