package connect

import (
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/home/config"
)

// A passing is the way in which variables of the user's environment can reach a server that a client starts.
type passing int

const (
	// byValue is for a client that may pass on next to nothing, or that does not start from the user's shell. The entry
	// holds a copy of each value that is no secret.
	byValue passing = iota
	// inherited is for a client that passes on its whole environment.
	inherited
	// byName is for Codex, which passes on the variables that the entry lists in env_vars.
	byName
	// byReference is for a client that may drop what looks like a secret, unless the entry has NAME: $NAME.
	byReference
)

var (
	// homeVariables move halter's home, unless HALTER_HOME is set.
	homeVariables = []string{"XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME"}
	// settingVariables tell `halter serve` where things are.
	settingVariables = []string{
		"HALTER_BWRAP", "HALTER_MASTER_KEY_FILE", "HALTER_DATABASE_FILE", "DOCKER_HOST", "DOCKER_CONTEXT", "DOCKER_CONFIG", "DOCKER_CERT_PATH",
		"DOCKER_TLS_VERIFY", "CONTAINER_HOST", "KUBECONFIG", "HTTPS_PROXY", "HTTP_PROXY", "NO_PROXY", "https_proxy", "http_proxy", "no_proxy",
		"SSL_CERT_FILE", "SSL_CERT_DIR",
	}
	// loginVariables change with each login, so a copy of their values would go stale.
	loginVariables = []string{"XDG_RUNTIME_DIR", "SSH_AUTH_SOCK", "DBUS_SESSION_BUS_ADDRESS"}
	// optionalVariables are passed on only if they are set when the client is connected. Some hold secrets.
	optionalVariables = lazyregexp.New(`^(HALTER_MASTER_KEY|HALTER_LOG_[A-Z]+|OTEL_[A-Z_]+|PG[A-Z]+)$`)

	looksSecret  = lazyregexp.New(`(?i)KEY|TOKEN|SECRET|PASS|AUTH|CRED|CERT|HEADERS`)
	variableName = lazyregexp.New(`^\w+$`)
)

// An environment is what an entry says so that halter gets the variables that it needs.
type environment struct {
	values  fields   // for the entry's table of variables, unless the user has set them there
	names   []string // for env_vars
	omitted []string // variables that the entry leaves out, because they may hold a secret
}

// environmentFor never writes a secret's value. secrets are the variables that the config reads secrets from.
func environmentFor(p passing, secrets []string) (e environment) {
	settings, optional := settingVariables, []string(nil)
	if os.Getenv(homeVariable) == "" {
		settings = slices.Concat(homeVariables, settings)
	}
	for _, pair := range slices.Sorted(slices.Values(os.Environ())) {
		if name, value, _ := strings.Cut(pair, "="); value != "" && optionalVariables.MatchString(name) {
			optional = append(optional, name)
		}
	}
	if p == byName {
		e.names = union(nil, slices.Concat(settings, loginVariables, optional, secrets))
		return e
	}
	for _, name := range union(nil, slices.Concat(secrets, settings, optional)) {
		value, declared := os.Getenv(name), slices.Contains(secrets, name)
		hasPassword := strings.Contains(value, "@") && !strings.HasPrefix(value, "ssh://")
		switch {
		case p == inherited, value == "" && !declared:
		case p == byReference:
			if variableName.MatchString(name) && (declared || hasPassword || looksSecret.MatchString(name)) {
				e.values = append(e.values, field{name, "$" + name})
			}
		case declared, hasPassword, strings.Contains(value, "$"), slices.Contains(optional, name) && looksSecret.MatchString(name):
			e.omitted = append(e.omitted, name)
		case p == byValue:
			if absolute, err := filepath.Abs(value); err == nil && strings.HasSuffix(name, "_FILE") {
				value = absolute // The client starts halter in another folder.
			}
			e.values = append(e.values, field{name, value})
		}
	}
	return e
}

// secretVariables returns the variables that a config reads secrets from. It returns none if the config cannot be read,
// which `halter serve` and `halter doctor` report.
func secretVariables(file string) (names []string) {
	_, state, err := config.Open("", file)
	if err != nil {
		return nil
	}
	for _, name := range slices.Sorted(maps.Keys(state.Config.Secrets)) {
		if variable := state.Config.Secrets[name].Env; variable != "" {
			names = append(names, variable)
		}
	}
	return names
}

// createHome makes halter's folders before a client does. A packaged app on Windows gives its children a private copy
// of each new folder under AppData, so halter would have one home there and another on the command line.
func createHome() error {
	home, err := config.Locate("", "")
	if err != nil {
		return err
	}
	return errors.Join(os.MkdirAll(home.Own, 0o700), os.MkdirAll(home.Data, 0o700), os.MkdirAll(home.Cache, 0o700))
}

// union returns list, followed by those of more that it lacks.
func union(list, more []string) []string {
	for _, item := range more {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}
