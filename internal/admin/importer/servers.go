package importer

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/admin/importer/launcher"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

// A Server is an MCP server that a file names, in halter's terms. Only its Secrets hold credentials.
type Server struct {
	// Name is valid for a plugin, unless Problem is set.
	Name string
	// File and Path say where its entry is. Path holds the keys that lead to it, and is nil for an item of a list.
	File string
	Path []string
	// Problem says why the server cannot be imported. If it is set, the fields below are empty.
	Problem error

	config.Plugin
	// Only, unless it is nil, names the only tools that the client used.
	Only []string
	// Secrets belong to Grants.Secrets, one to each.
	Secrets []Secret
	// Ungranted are the folders that the server uses, and that a person must grant.
	Ungranted []plugins.Files
	Login     Login
	// Notes say what was left out or changed. They are safe to print, a line each.
	Notes []string
}

// ErrSkipped is wrapped by the Problem of a server that is left out on purpose.
var ErrSkipped = errors.New("it is skipped")

var errDisabled = fmt.Errorf("%w, since it is turned off in the file", ErrSkipped)

// serverKeys are the keys under which clients keep their servers.
var serverKeys = []string{"mcpServers", "servers", "mcp_servers", "context_servers", "amp.mcpServers", "mcp", "extensions"}

// serversPath returns the keys that lead to the servers of a client's config, or nil if the document is not one.
func serversPath(root value) []string {
	if root.at("mcp", "servers").given() && !root.at("mcp", "servers", "type").given() { // VS Code's settings.json
		return []string{"mcp", "servers"}
	}
	for _, key := range serverKeys {
		if root.at(key).given() {
			return []string{key}
		}
	}
	return nil
}

// at returns the value that some keys lead to. It accepts tables of any size, and fails on nothing.
func (v value) at(keys ...string) value {
	for _, key := range keys {
		table, _ := v.raw.(map[string]any)
		v = value{v.t, strings.TrimPrefix(fmt.Sprintf("%s.%.80s", v.key, key), "."), table[key]}
	}
	return v
}

// first returns the first of some keys that a table has.
func (v value) first(keys ...string) value {
	for _, key := range keys {
		if field := v.at(key); field.given() {
			return field
		}
	}
	return value{t: v.t}
}

func (v value) literals() (texts []string) {
	for _, item := range v.list() {
		texts = append(texts, item.literal())
	}
	return texts
}

// clientConfig reads the servers that path leads to.
func (t *translation) clientConfig(root value, path []string) {
	around := root.at(path[:len(path)-1]...)
	t.ServersPath, t.inputs = path, map[string]value{}
	for _, input := range around.at("inputs").list() {
		t.inputs[input.at("id").literal()] = input
	}
	off := slices.Concat(root.at("mcp", "excluded").texts(), around.at("disabledMcpServers").texts())
	read := func(name string, path []string, entry value) {
		if t.err == nil {
			t.Servers = append(t.Servers, t.server(name, path, func(e *conversion) error { return e.clientEntry(entry, slices.Contains(off, name)) }))
		}
	}
	servers := root.at(path...)
	if _, isList := servers.raw.([]any); isList {
		for _, entry := range servers.list() {
			read(entry.at("name").literal(), nil, entry)
		}
	} else {
		for name, entry := range servers.entries {
			if _, isTable := entry.raw.(map[string]any); isTable || path[0] != "mcp" { // Gemini CLI keeps settings under that key.
				read(name, append(slices.Clip(path), name), entry)
			}
		}
	}
	if projects, _ := root.at("projects").raw.(map[string]any); len(path) == 1 {
		for _, folder := range slices.Sorted(maps.Keys(projects)) {
			if own, _ := root.at("projects", folder, "mcpServers").raw.(map[string]any); len(own) > 0 {
				root.at("projects", folder).note("left out: these servers belong to one project; run the import in %s, with --project", printable.Word(folder))
			}
		}
	}
}

// texts returns the strings of a list, and nothing for any other value.
func (v value) texts() (texts []string) {
	items, _ := v.raw.([]any)
	for _, item := range items {
		if text, ok := item.(string); ok {
			texts = append(texts, text)
		}
	}
	return texts
}

// server converts one entry. A fault in it, also a value of the wrong type, becomes that server's problem alone.
func (t *translation) server(name string, path []string, convert func(*conversion) error) Server {
	e := &conversion{t: t, env: map[string]string{}, headers: map[string]string{}, private: map[string]string{}}
	err := convert(e)
	if errors.Is(err, launcher.ErrHalter) || name == "halter" {
		err = fmt.Errorf("%w, since %w", ErrSkipped, launcher.ErrHalter)
	} else if t.err != nil {
		err = t.err
	}
	if t.err = nil; err != nil {
		return Server{Name: printable.Line(fmt.Sprintf("%.80s", name)), File: t.File, Path: path, Problem: err}
	}
	if e.Name = name; plugins.CheckName(name) != nil {
		words := strings.FieldsFunc(name[strings.LastIndex(name, "/")+1:], func(r rune) bool { return asWord(string(r)) == "_" })
		e.Name = cmp.Or(strings.Trim(fmt.Sprintf("%.40s", strings.Join(words, "-")), "-"), "server")
	}
	e.File, e.Path = t.File, path
	return e.Server
}

// entryKeys are the keys of an entry that are either read or mean nothing to halter.
var entryKeys = strings.Fields(`command cmd args env environment envs env_vars env_keys envFile url serverUrl httpUrl uri headers http_headers
	env_http_headers bearer_token_env_var requestOptions transport transportType type disabled enabled name description source
	excludeTools disabledTools disabled_tools includeTools enabled_tools tools available_tools gallery version bundled auth oauth`)

// clientEntry reads an entry in the dialect of any client. Their keys differ, but no key has two meanings.
func (e *conversion) clientEntry(entry value, off bool) error {
	fields := entry.table()
	if off || isTrue(fields["disabled"]) || strings.EqualFold(fields["enabled"].literal(), "false") {
		return errDisabled
	}
	if kind := fields["type"].literal(); kind == "builtin" || kind == "platform" || kind == "sdk" {
		return fmt.Errorf("%w, since it is a part of the client", ErrSkipped)
	}
	var ignored []string
	for key, field := range entry.entries {
		if items, isList := field.raw.([]any); !slices.Contains(entryKeys, key) && field.given() && (!isList || len(items) > 0) {
			ignored = append(ignored, fmt.Sprintf("%.40s", key))
		}
	}
	if len(ignored) > 0 {
		e.note("halter has no use for these keys: %s", strings.Join(ignored, ", "))
	}
	e.Hide = entry.first("excludeTools", "disabledTools", "disabled_tools").literals()
	if only := entry.first("includeTools", "enabled_tools", "tools", "available_tools").texts(); len(only) > 0 && !slices.Contains(only, "*") {
		e.Only = only
	}
	for _, key := range []string{"transport", "command"} { // Cline and Zed nest the rest.
		if _, nested := entry.at(key).raw.(map[string]any); nested {
			entry = entry.at(key)
		}
	}
	if err := e.readVariables(entry); err != nil {
		return err
	}
	if address := entry.first("httpUrl", "serverUrl", "url", "uri"); address.literal() != "" {
		e.readHeaders(entry)
		e.readLogin(fields["oauth"])
		e.readLogin(fields["auth"])
		return e.convert(&launcher.Command{Source: remotePrefix + strings.TrimSpace(e.expand(address.literal()))})
	}
	argv := slices.Concat(entry.first("command", "cmd", "path").literals(), entry.at("args").literals())
	if len(argv) == 0 {
		return errors.New("it has neither a command nor a URL, so an extension of the client may be what starts it")
	}
	for i := range argv {
		argv[i] = e.expand(argv[i])
	}
	command, err := launcher.Parse(argv)
	if err != nil {
		return err
	}
	return e.convert(command)
}

func (e *conversion) readVariables(entry value) error {
	if file := entry.at("envFile"); file.given() {
		if err := e.readEnvFile(e.expand(file.literal())); err != nil {
			return err
		}
	}
	env := map[string]string{}
	for _, name := range entry.first("env_vars", "env_keys").texts() {
		if text := e.variable(name, ""); e.t.getenv(name) != "" || isPrivateName(name) {
			env[name] = text
		}
	}
	for name, v := range entry.first("env", "environment", "envs").entries {
		if v.given() {
			env[name] = e.expand(v.literal())
		}
	}
	maps.Copy(e.env, env)
	return nil
}

func (e *conversion) readHeaders(entry value) {
	for _, headers := range []value{entry.first("headers", "http_headers"), entry.at("requestOptions", "headers")} {
		for name, v := range headers.entries {
			e.headers[name] = e.expand(v.literal())
		}
	}
	for name, v := range entry.at("env_http_headers").entries {
		e.headers[name] = e.variable(v.literal(), "")
	}
	if v := entry.at("bearer_token_env_var"); v.given() {
		e.headers["Authorization"] = "Bearer " + e.variable(v.literal(), "")
	}
}
