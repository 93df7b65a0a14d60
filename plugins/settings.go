package plugins

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/suggest"
	"github.com/halter/halter/internal/network/hosts"
)

// A Setting is a value that a package lets its user choose. The guest reads it as Extism config.
type Setting struct {
	// Type is string (the default), url, integer, number or boolean.
	Type        string   `json:"type,omitempty"`
	Required    bool     `json:"required,omitempty"`
	Default     string   `json:"default,omitempty"`
	Enum        []string `json:"enum,omitempty"`
	Description string   `json:"description,omitempty"`
}

func (s Setting) check(name string) error {
	if !isWord(name, "_-.") {
		return fmt.Errorf("%q is not a name of letters, digits, _ and -", name)
	}
	if !slices.Contains([]string{"", "string", "url", "integer", "number", "boolean"}, s.Type) {
		return yamlfile.At(fmt.Errorf("%q is not string, url, integer, number or boolean", s.Type), "type")
	}
	if s.Default == "" {
		return nil
	}
	_, err := s.read(s.Default)
	return yamlfile.At(err, "default")
}

// read checks a value, and returns it in the form that the guest gets.
func (s Setting) read(value string) (string, error) {
	switch s.Type {
	case "url":
		if _, err := hosts.ForURL(value); err != nil {
			return "", fmt.Errorf("%q is not an http or https URL", value)
		}
	case "integer":
		if _, err := strconv.ParseInt(value, 10, 64); err != nil {
			return "", fmt.Errorf("%q is not a whole number", value)
		}
	case "number":
		if f, err := strconv.ParseFloat(value, 64); err != nil || f-f != 0 {
			return "", fmt.Errorf("%q is not a number", value)
		}
	case "boolean":
		b, err := yamlfile.ParseBool(value)
		return strconv.FormatBool(b), err
	}
	if len(s.Enum) > 0 && !slices.Contains(s.Enum, value) {
		return "", fmt.Errorf("%q is not one of %s", value, strings.Join(s.Enum, ", "))
	}
	return value, nil
}

// Accepts reports whether a user may give a setting. A package that declares no settings accepts any, because existing
// Extism plugins do not declare theirs. So does a server that runs here.
func (m *Manifest) Accepts(setting string) bool {
	_, declared := m.Settings[setting]
	return declared || m.anySetting || len(m.Settings) == 0
}

// Configure checks a user's settings against those that m declares, and returns them with the defaults added.
func (m *Manifest) Configure(settings map[string]string) (map[string]string, error) {
	if len(m.Settings) == 0 {
		return maps.Clone(settings), nil
	}
	declared := slices.Sorted(maps.Keys(m.Settings))
	for _, name := range slices.Sorted(maps.Keys(settings)) {
		if !m.Accepts(name) {
			err := fmt.Errorf("%s has no setting %q", m.Name, name)
			if meant := suggest.Closest(name, declared); meant != "" {
				return nil, hint.With(err, "did you mean %q?", meant)
			}
			return nil, hint.With(err, "its settings are %s", strings.Join(declared, ", "))
		}
	}
	values := map[string]string{}
	maps.Copy(values, settings)
	for _, name := range declared {
		setting := m.Settings[name]
		value, given := settings[name]
		if !given {
			value = setting.Default
		}
		if value == "" && setting.Required {
			err := errors.New(strings.TrimSuffix(fmt.Sprintf("%s needs the setting %s: %s", m.Name, name, setting.Description), ": "))
			return nil, hint.With(err, "add it with --set %s=VALUE", name)
		} else if value == "" && !given {
			continue
		}
		var err error
		if values[name], err = setting.read(value); err != nil {
			return nil, fmt.Errorf("the setting %s of %s: %w", name, m.Name, err)
		}
	}
	return values, nil
}
