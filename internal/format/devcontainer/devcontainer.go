// Package devcontainer reads which image a devcontainer.json asks for, and names all else that the file asks for.
package devcontainer

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/format/jsonc"
	"github.com/halter/halter/internal/message/hint"
)

// A File has either an Image or a Dockerfile.
type File struct {
	Image string
	// Dockerfile and Context are absolute, or relative to the file's folder.
	Dockerfile, Context string
	Target              string
	Args                map[string]string
	// Ignored names the keys that were not read, and the variables that were not filled in, sorted.
	Ignored []string
}

// harmless lists the keys that ask for nothing in the container. forwardPorts is read by [Ports].
var harmless = []string{"$schema", "name", "customizations", "extensions", "settings", "forwardPorts", "portsAttributes"}

var variable = regexp.MustCompile(`\$\{([^{}]*)\}`)

// A reader takes values out of a file's objects, so that what is left over can be named.
type reader struct {
	project string
	ignored []string
	err     error
}

// Parse reads the file of the project in a folder. No variable of the environment is ever filled in.
func Parse(text, project string) (File, error) {
	document, err := jsonc.Decode(text)
	if err != nil {
		return File{}, err
	}
	top, ok := document.(map[string]any)
	if !ok {
		return File{}, errors.New("it is not a JSON object")
	} else if top["dockerComposeFile"] != nil {
		return File{}, hint.With(errors.New("it uses Docker Compose, which halter does not start"), "name the service's Dockerfile instead, or its image with --image")
	}
	r := &reader{project: project}
	build := r.object(top, "build")
	f := File{
		Image:      r.required(top, "image"),
		Dockerfile: cmp.Or(r.required(build, "dockerfile"), r.required(build, "dockerFile"), r.required(top, "dockerFile")),
		Context:    cmp.Or(r.required(build, "context"), r.required(top, "context"), "."),
		Target:     r.required(build, "target"),
		Args:       map[string]string{},
	}
	args := r.object(build, "args")
	for _, name := range slices.Sorted(maps.Keys(args)) {
		if value, complete := r.text(args, name); complete { // Without it, the Dockerfile's own default applies.
			f.Args[name] = value
		}
	}
	for key := range top {
		if !slices.Contains(harmless, key) {
			r.ignored = append(r.ignored, key)
		}
	}
	for key := range build {
		r.ignored = append(r.ignored, "build."+key)
	}
	if f.Ignored = slices.Compact(slices.Sorted(slices.Values(r.ignored))); f.Dockerfile != "" {
		f.Image = ""
	} else if f.Image == "" && r.err == nil {
		return f, errors.New("it has neither image nor build.dockerfile")
	}
	return f, r.err
}

func (r *reader) object(from map[string]any, key string) map[string]any {
	value, ok := from[key].(map[string]any)
	if !ok && from[key] != nil {
		r.err = cmp.Or(r.err, fmt.Errorf("%s is not an object", key))
	}
	delete(from, key)
	return value
}

// text returns a value with its variables filled in. It is incomplete if a variable has no value here.
func (r *reader) text(from map[string]any, key string) (text string, complete bool) {
	switch value := from[key].(type) {
	case nil:
	case string, json.Number, bool:
		text = fmt.Sprint(value)
	default:
		r.err = cmp.Or(r.err, fmt.Errorf("%.60s is not a string", key))
	}
	delete(from, key)
	complete = true
	text = variable.ReplaceAllStringFunc(text, func(whole string) string {
		parts := strings.SplitN(whole[2:len(whole)-1], ":", 3)
		switch parts[0] {
		case "localWorkspaceFolder":
			return r.project
		case "localWorkspaceFolderBasename":
			return filepath.Base(r.project)
		}
		if r.ignored = append(r.ignored, "${"+strings.Join(parts[:min(2, len(parts))], ":")+"}"); len(parts) == 3 {
			return parts[2]
		}
		complete = false
		return whole
	})
	return text, complete
}

func (r *reader) required(from map[string]any, key string) string {
	text, complete := r.text(from, key)
	if !complete {
		r.err = cmp.Or(r.err, hint.With(fmt.Errorf("%s is %.200q, and halter fills in no variable of yours", key, text), "write the value itself in the file"))
	}
	return text
}

// Ports returns the container's own ports that a file forwards. A file that is not well formed has none.
func Ports(text string) (ports []int) {
	document, _ := jsonc.Decode(text)
	top, _ := document.(map[string]any)
	listed, _ := top["forwardPorts"].([]any)
	for _, entry := range listed {
		if port, err := strconv.Atoi(strings.TrimPrefix(fmt.Sprint(entry), "localhost:")); err == nil {
			ports = append(ports, port)
		}
	}
	return ports
}
