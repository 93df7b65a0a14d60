package importer

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/halter/halter/internal/admin/importer/launcher"
	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/message/hint"
)

// Published translates a server.json that a catalog returned, as decoded JSON. Nobody has vetted it, so it can read no
// variable or file, and the result has no host or folder that the document names. A value that a person must fill in is
// written as <NAME>.
func Published(document any) Server {
	t := &translation{published: true, getenv: func(string) string { return "" }}
	return t.serverJSON(value{t: t, raw: document})
}

// isServerJSON reports whether a document is in the format of the MCP Registry.
func isServerJSON(root value) bool {
	return root.at("name").given() && root.first("packages", "remotes").given()
}

// serverJSON converts the first way to run the server that halter has, preferring a package to a remote.
func (t *translation) serverJSON(root value) (s Server) {
	name, _ := root.at("name").raw.(string)
	if owner, last, _ := strings.Cut(name, "/"); slices.Contains([]string{"mcp", "server", "mcp-server"}, last) {
		name = owner[strings.LastIndex(owner, ".")+1:]
	}
	s = t.server(name, nil, func(*conversion) error { return errors.New("it has neither a package nor a remote") })
	var problem error
	for _, way := range slices.Concat(root.at("packages").list(), root.at("remotes").list()) {
		s = t.server(name, nil, func(e *conversion) error {
			if way.at("identifier").given() {
				return e.registryPackage(way)
			}
			e.readInputs(way.at("headers"), "header", e.headers)
			if text := e.headers["Authorization"]; strings.HasPrefix(text, "<") {
				e.headers["Authorization"] = "Bearer " + text
			}
			return e.convert(&launcher.Command{Source: remotePrefix + e.filledIn(way.at("url").literal(), way)})
		})
		if s.Problem == nil {
			return s
		}
		problem = cmp.Or(problem, s.Problem)
	}
	s.Problem = cmp.Or(problem, s.Problem)
	return s
}

func (e *conversion) registryPackage(p value) error {
	kind, id, version := p.first("registryType", "registry_type").literal(), p.at("identifier").literal(), p.at("version").literal()
	if transport := p.at("transport", "type").literal(); transport != "" && transport != "stdio" {
		return errors.New("its package listens on a port, and halter speaks to a local server on stdio")
	}
	e.readInputs(p.first("environmentVariables", "environment_variables"), "variable", e.env)
	var argv []string
	switch runtime := e.arguments(p.first("runtimeArguments", "runtime_arguments")); kind {
	case "npm", "pypi":
		argv = []string{map[string]string{"npm": "npx", "pypi": "uvx"}[kind], "--", id + "@" + cmp.Or(version, "latest")}
		if slices.ContainsFunc(runtime, func(word string) bool { return word != "-y" && word != id }) {
			e.note("its runtimeArguments are left out")
		}
	case "oci":
		if version != "" && !strings.ContainsAny(id[strings.LastIndex(id, "/")+1:], ":@") {
			id += ":" + version
		}
		argv = append([]string{"docker", "run"}, slices.DeleteFunc(runtime, func(word string) bool { return word == "run" || word == id })...)
		for name := range e.env {
			argv = append(argv, "--env="+name)
		}
		argv = append(argv, "--", id)
	default:
		return hint.With(fmt.Errorf("its package is of the type %.20q", kind), "halter takes npm, pypi and oci packages, and remotes")
	}
	command, err := launcher.Parse(append(argv, e.arguments(p.first("packageArguments", "package_arguments"))...))
	if err != nil {
		return err
	} else if kind == "oci" && command.Source != "image:"+id {
		return errors.New("its runtimeArguments name another image than its identifier")
	}
	if base := p.first("registryBaseUrl", "registry_base_url").literal(); base != "" && !isPublicIndex(base) {
		command.Indexes = append(command.Indexes, "registryBaseUrl="+base)
	}
	return e.convert(command)
}

// readInputs reads a list of variables or headers.
func (e *conversion) readInputs(list value, noun string, into map[string]string) {
	for _, input := range list.list() {
		name := input.at("name").literal()
		if text, ok := e.inputValue(name, input); ok {
			into[name] = text
		} else {
			e.note("the optional %s %.60s is not set", noun, name)
		}
	}
}

func (e *conversion) arguments(list value) (words []string) {
	for _, argument := range list.list() {
		flag := argument.at("name").literal()
		if argument.at("type").literal() != "named" {
			flag = ""
		}
		takesValue := argument.first("value", "default", "valueHint", "placeholder", "choices", "isSecret").given() ||
			argument.at("format").given() && argument.at("format").literal() != "boolean"
		text, ok := e.inputValue(cmp.Or(argument.first("valueHint", "value_hint").literal(), strings.TrimLeft(flag, "-"), "value"), argument)
		switch {
		case flag != "" && !takesValue && (ok || !argument.first("isRequired", "description").given() || slices.Contains([]string{"-i", "--rm"}, flag)):
			words = append(words, flag)
		case ok && flag != "":
			words = append(words, flag, text)
		case ok:
			words = append(words, text)
		}
	}
	return words
}

// inputValue returns the value of an input. ok is false if the input is optional and needs a person to fill it in.
func (e *conversion) inputValue(name string, input value) (text string, ok bool) {
	required := isTrue(input.first("isRequired", "is_required"))
	if text = e.filledIn(input.first("value", "default").literal(), input); text == "" {
		text = fmt.Sprintf("<%.60s>", asWord(name))
	}
	if isTrue(input.first("isSecret", "is_secret")) {
		e.markPrivate(text, "")
	}
	for _, variable := range input.at("variables").entries {
		required = required || isTrue(variable.first("isRequired", "is_required"))
	}
	return text, required || !isDummy(text)
}

var templateVariable = lazyregexp.New(`\{[\w-]{1,60}\}`)

// filledIn replaces each {NAME} in a text with the default in the owner's variables, or else with <NAME>.
func (e *conversion) filledIn(text string, owner value) string {
	return templateVariable.ReplaceAllStringFunc(text, func(reference string) string {
		name := strings.Trim(reference, "{}")
		variable := owner.at("variables", name)
		text := cmp.Or(variable.first("value", "default").literal(), "<"+name+">")
		if isTrue(variable.first("isSecret", "is_secret")) {
			e.markPrivate(text, "")
		}
		return text
	})
}
