package importer

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/halter/halter/internal/admin/catalog"
	"github.com/halter/halter/internal/admin/importer/launcher"
	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/places"
	"github.com/halter/halter/plugins"
)

const remotePrefix = "remote:"

// A conversion makes a [Server] of one entry.
type conversion struct {
	Server
	t *translation
	// env and headers are what the entry gives the server, with its variables filled in.
	env, headers map[string]string
	// options holds env, and the value of each flag under its [optionName].
	options map[string]string
	// private holds texts that are known to be credentials, each with where it came from if that is outside the file.
	private map[string]string
	known   *catalog.Server
	// named are the hosts that the entry names. usesSockets is set if one of them speaks something other than HTTP.
	named       []string
	usesSockets bool
}

func (e *conversion) note(format string, args ...any) {
	if note := printable.Line(fmt.Sprintf(format, args...)); !slices.Contains(e.Notes, note) {
		e.Notes = append(e.Notes, note)
	}
}

func (e *conversion) convert(c *launcher.Command) error {
	e.Notes, e.Hide, e.Bin = append(e.Notes, c.Notes...), append(e.Hide, c.Hide...), c.Bin
	e.Source, e.known = c.Source, catalog.Find(c.Source)
	var err error
	if address, isRemote := strings.CutPrefix(c.Source, remotePrefix); isRemote {
		e.readBridgeClient(c.OAuthClient)
		err = e.remote(address, c.Headers)
	} else {
		err = e.local(c)
	}
	if err != nil {
		return err
	}
	e.settleHosts()
	if e.holdsPrivate(e.Source) || e.holdsPrivate(e.Bin) || slices.ContainsFunc(e.Grants.Lines(), e.holdsPrivate) || slices.ContainsFunc(e.Notes, e.holdsPrivate) ||
		slices.ContainsFunc(e.Login.Flags, e.holdsPrivate) {
		return errors.New("it has a credential in a place where halter cannot keep one secret, such as the name of a host")
	}
	return (&config.Config{Plugins: map[string]config.Plugin{"it": e.Plugin}}).Check()
}

// machineVariable matches the variables that describe the client's machine or its launcher, and not the server.
var machineVariable = lazyregexp.New(`^(?i:PATH|PATHEXT|HOME|USERPROFILE|(LOCAL)?APPDATA|SystemRoot|TE?MP|TMPDIR|SHELL|NODE_(PATH|OPTIONS|EXTRA_CA_CERTS)|PYTHONPATH|` +
	`SSL_CERT_(FILE|DIR)|REQUESTS_CA_BUNDLE|(HTTPS?|ALL|NO)_PROXY|DOCKER_HOST|(npm_config|UV|PIP|NVM)_\w+)$`)

var variableName = lazyregexp.New(`^[A-Za-z_][\w.-]{0,127}$`)

// local converts a server that runs on this machine.
func (e *conversion) local(c *launcher.Command) error {
	outside := e.env
	inContainer := strings.HasPrefix(c.Source, "image:")
	if inContainer { // A container gets only the variables that its flags name.
		e.env = map[string]string{}
	}
	for _, file := range c.EnvFiles {
		if err := e.readEnvFile(file); err != nil {
			return err
		}
	}
	for _, variable := range c.Env {
		name, text, hasValue := strings.Cut(variable, "=")
		if !hasValue {
			text, hasValue = outside[name]
		}
		if !hasValue && (e.t.getenv(name) != "" || isPrivateName(name)) {
			text, hasValue = e.variable(name, ""), true
		}
		if hasValue {
			e.env[name] = text
		}
	}
	if err := e.checkIndexes(c.Indexes); err != nil {
		return err
	}
	e.options = maps.Clone(e.env)
	for i := range c.Args {
		if flag, _, text := splitArgument(c.Args, i); flag != "" {
			e.options[optionName(flag)] = text
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.env)) {
		switch text := e.env[name]; {
		case !variableName.MatchString(name):
			return errors.New("one of its variables has a name that is not made of letters, digits and _")
		case machineVariable.MatchString(name):
			e.note("the variable %s is left out, since halter decides that for a server", name)
		default:
			e.setVariable(name, e.onThisMachine(text, inContainer), inContainer)
		}
	}
	e.Args = []string{}
	for i := range c.Args {
		flag, prefix, arg := splitArgument(c.Args, i)
		arg, err := e.argument(flag, e.onThisMachine(arg, inContainer))
		if err != nil {
			return err
		} else if !inContainer {
			arg = e.allowPath(optionName(flag), arg)
		}
		if e.known == nil || !slices.Contains(e.known.FolderFlags, flag) {
			e.Args = append(e.Args, prefix+arg)
			continue
		} else if prefix == "" {
			e.Args = e.Args[:max(0, len(e.Args)-1)]
		}
		e.note("its flag %s is left out, since it could not be listed with that; it sees only the folders that are granted", flag)
	}
	for _, mount := range c.Mounts {
		e.allowMount(mount)
	}
	e.addCatalogFlags()
	return nil
}

var flagName = lazyregexp.New(`^-[\w.:-]*$`)

// splitArgument returns the value in args[i], the flag that it belongs to, if any, and the text that comes before it.
func splitArgument(args []string, i int) (flag, prefix, text string) {
	if name, value, joined := strings.Cut(args[i], "="); joined && (flagName.MatchString(name) || variableName.MatchString(name)) {
		return name, name + "=", value
	} else if i > 0 && flagName.MatchString(args[i-1]) && !strings.HasPrefix(args[i], "--") {
		return args[i-1], "", args[i]
	}
	return "", "", args[i]
}

// optionName spells a flag like a variable, so --db-host gives DB_HOST.
func optionName(flag string) string { return strings.ToUpper(asWord(strings.TrimLeft(flag, "-"))) }

// addCatalogFlags adds the flags that the catalog says a server needs, unless the entry has them. It also
// passes on the catalog's note.
func (e *conversion) addCatalogFlags() {
	if e.known == nil {
		return
	}
	if e.known.Note != "" {
		e.note("%s", e.known.Note)
	}
	for _, arg := range e.known.Args {
		flag, value, _ := strings.Cut(arg, "=")
		given := func(own string) bool { return strings.HasPrefix(own+"=", flag+"=") || value != "" && own == value }
		if strings.HasPrefix(flag, "--") && !slices.ContainsFunc(e.Args, given) {
			e.Args = append(e.Args, arg)
			e.note("it also gets the argument %s, which halter's catalog says that it needs", arg)
		}
	}
}

func (e *conversion) setVariable(name, text string, inContainer bool) {
	if plugins.CheckSecretName(name) == nil && e.isWholeSecret(name, text) {
		e.allowSocket(text)
		e.addSecret(name, text, "", needsTrueValue(name, text) || e.isSocketPassword(name))
		return
	}
	text, ok := e.withPlaceholders(name, text)
	switch {
	case !ok:
		e.note("the variable %s is left out: it holds a credential in a form that halter cannot take apart", name)
		return
	case isDummy(text) && !e.t.published:
		e.note("the variable %s is left out, since its value is not filled in", name)
		return
	case !inContainer:
		text = e.allowPath(name, text)
	}
	e.allowAddress(name, text)
	e.Settings = with(e.Settings, name, text)
}

// authMethod matches a flag such as --auth with the name of a method, which is no credential.
var authMethod = lazyregexp.New(`^--([a-z]+-)?auth [a-z-]{1,12}2?$`)

// argument returns an argument with placeholders for its credentials. flag is the one that it belongs to, if any.
func (e *conversion) argument(flag, text string) (string, error) {
	what := "an argument"
	if flag != "" && !holdsCredential(flag) {
		what = fmt.Sprintf("the value of %.40s", printable.Line(flag))
	}
	name := strings.TrimLeft(flag, "-")
	if e.known != nil && flag != "" {
		if i := slices.IndexFunc(e.known.Secrets, func(s catalog.Secret) bool { return s.Flag == flag }); i >= 0 {
			name = e.known.Secrets[i].Name
		}
	}
	if authMethod.MatchString(flag + " " + text) {
		name = ""
	}
	text = e.withoutPostgresPassword(text)
	text, ok := e.withPlaceholders(name, text)
	if !ok {
		return "", hint.With(fmt.Errorf("%s holds a credential that the server must read itself, and arguments become part of a package", what),
			"move it to a variable that the server reads, and import again")
	} else if isDummy(text) && !e.t.published {
		return "", hint.With(fmt.Errorf("%s is not filled in", what), "write its value in the file, and import again")
	}
	e.allowAddress(optionName(name), text)
	return text, nil
}

// remote converts a server at a URL. The variables of a bridge have been filled in, and are needed no more.
func (e *conversion) remote(address string, more []string) error {
	for _, header := range more {
		name, text, _ := strings.Cut(header, ":")
		e.headers[strings.TrimSpace(name)] = strings.TrimSpace(text)
	}
	address, err := e.remoteURL(address)
	if err != nil {
		return err
	}
	e.Source = remotePrefix + address
	for _, name := range slices.Sorted(maps.Keys(e.headers)) {
		text := e.headers[name]
		if plugins.CheckHeader(name, "") != nil {
			if variableName.MatchString(name) {
				e.note("the header %s is left out, since halter sets it", name)
				continue
			}
			return errors.New("one of its headers is not written as NAME: VALUE")
		}
		if scheme, key, ok := e.headerKey(name, text); ok {
			place := places.Header + name
			if strings.EqualFold(place, places.Default) {
				place = ""
			}
			text = scheme + "{" + e.addSecret(secretNameFor(name), key, place, false) + "}"
		} else if isDummy(text) && !e.t.published {
			e.note("the header %s is left out, since its value is not filled in", name)
			continue
		} else if looksPrivate.MatchString(name) || strings.Contains(text, "{") {
			// As a setting, the value is neither refused as a key nor searched for variables.
			e.Settings, text = with(e.Settings, secretNameFor(name), text), "{"+secretNameFor(name)+"}"
		}
		e.Headers = with(e.Headers, name, text)
	}
	return nil
}

var looksPrivate = lazyregexp.New(`(?i)auth|key|token|secret|pass|pat|pwd|cred|cookie|jwt`)

func with(table map[string]string, key, text string) map[string]string {
	if table == nil {
		table = map[string]string{}
	}
	table[key] = text
	return table
}

// settleHosts grants the hosts that the entry names and what the catalog knows, and binds each secret to its hosts.
func (e *conversion) settleHosts() {
	var asked plugins.Capabilities
	if e.known != nil {
		var m plugins.Manifest
		m.AskFor(e.known.Request(e.Settings, e.Grants.Secrets))
		asked = m.Request(e.Settings)
		if e.RunIn = e.known.RunIn; len(e.Grants.Files) == 0 {
			e.Grants.Files = asked.Files
		}
		if len(e.Secrets) == 0 {
			for _, secret := range asked.Secrets {
				e.addSecret(secret.Name, "", "", false)
			}
		}
	}
	if e.usesSockets && strings.HasPrefix(e.Source, "npm:") {
		e.RunIn = config.InSandbox
	}
	for _, host := range slices.Concat(asked.Hosts, e.named) {
		if !slices.Contains(e.Grants.Hosts, host) {
			e.Grants.Hosts = append(e.Grants.Hosts, host)
		}
	}
	exact := slices.DeleteFunc(slices.Clone(e.Grants.Hosts), func(host string) bool { return strings.HasPrefix(host, "*") })
	for i := range e.Grants.Secrets {
		grant := &e.Grants.Secrets[i]
		if j := slices.IndexFunc(asked.Secrets, func(s plugins.Secret) bool { return s.Name == grant.Name }); j >= 0 {
			grant.Hosts, grant.In = asked.Secrets[j].Hosts, asked.Secrets[j].In
		} else if len(grant.Hosts) == 0 && !e.Secrets[i].NeedsReveal && (e.known == nil || len(grant.In) > 0) {
			// A key that the catalog does not list for its server belongs to another service, so it gets none of these.
			grant.Hosts = exact
		}
		e.Secrets[i].Hosts = grant.Hosts
	}
}
