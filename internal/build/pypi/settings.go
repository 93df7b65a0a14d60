package pypi

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/git-pkgs/purl"
	"github.com/pelletier/go-toml/v2"

	"github.com/halter/halter/internal/format/textfile"
	"github.com/halter/halter/internal/message/hint"
)

// maxSettingsFile is the limit on a file of settings, and on a file of certificates that it names, in bytes.
const maxSettingsFile = 4 << 20

// settings are what one place says: uv's or pip's variables, or one of their files.
type settings struct {
	place string
	// index replaces the public index, and extra are asked before it.
	index string
	extra []string
	// before is a date or an age. Files that were uploaded later do not count.
	before      string
	cert, proxy string
	// trusted are the hosts whose certificates are not checked.
	trusted []string
	noIndex bool
}

// loadSettings returns the settings of each place, those that take precedence first.
func loadSettings() ([]settings, error) {
	all := []settings{uvVariables(), pipSettings("pip's variables", func(key string) string {
		return os.Getenv("PIP_" + strings.ToUpper(strings.ReplaceAll(key, "-", "_")))
	})}
	uv, pip := settingsFiles()
	for _, file := range slices.Concat(uv, pip) {
		text, err := readSettings(file)
		s := settings{}
		if slices.Contains(uv, file) && err == nil {
			s, err = parseUV(file, text)
		} else if err == nil {
			s = parsePip(file, text)
		}
		if err != nil {
			return nil, hint.With(fmt.Errorf("cannot read the settings in %s: %w", file, err), "mend or remove that file")
		}
		all = append(all, s)
	}
	return all, nil
}

// readSettings returns the text of a file, which is empty if there is no such file.
func readSettings(file string) (string, error) {
	data, err := textfile.ReadAtMost(file, maxSettingsFile)
	if errors.Is(err, fs.ErrNotExist) {
		return "", nil
	}
	return textfile.DecodeLossy(data), err
}

// settingsFiles returns where uv and pip keep the settings of the user and of the machine, on any system.
func settingsFiles() (uv, pip []string) {
	below := func(folder string, names ...string) (files []string) {
		for _, name := range names {
			if folder != "" {
				files = append(files, filepath.Join(folder, name))
			}
		}
		return files
	}
	home, _ := os.UserHomeDir()
	folders := []string{os.Getenv("XDG_CONFIG_HOME"), os.Getenv("APPDATA")}
	if folders[0] == "" && home != "" {
		folders[0] = filepath.Join(home, ".config")
	}
	for _, folder := range folders {
		uv, pip = append(uv, below(folder, "uv/uv.toml")...), append(pip, below(folder, "pip/pip.conf", "pip/pip.ini")...)
	}
	pip = append(pip, below(home, "Library/Application Support/pip/pip.conf", ".pip/pip.conf")...)
	uv, pip = append(uv, "/etc/uv/uv.toml"), append(pip, "/etc/pip.conf", "/etc/xdg/pip/pip.conf")
	uv, pip = append(uv, below(os.Getenv("ProgramData"), "uv/uv.toml")...), append(pip, below(os.Getenv("ProgramData"), "pip/pip.ini")...)
	if file := os.Getenv("UV_CONFIG_FILE"); file != "" {
		uv = []string{file}
	} else if isTrue(os.Getenv("UV_NO_CONFIG")) {
		uv = nil
	}
	if file := os.Getenv("PIP_CONFIG_FILE"); file == os.DevNull {
		pip = nil
	} else if file != "" {
		pip = append([]string{file}, pip...)
	}
	return uv, pip
}

func isTrue(value string) bool {
	return slices.Contains([]string{"1", "true", "yes", "on"}, strings.ToLower(value))
}

func pipSettings(place string, get func(key string) string) settings {
	return settings{
		place: place, index: get("index-url"), extra: strings.Fields(get("extra-index-url")), before: get("uploaded-prior-to"),
		cert: get("cert"), proxy: get("proxy"), trusted: strings.Fields(get("trusted-host")), noIndex: isTrue(get("no-index")),
	}
}

// parsePip reads pip's dialect of INI, in which an indented line continues a value.
func parsePip(place, text string) settings {
	values, section, key, indent := map[string]string{}, "", "", 0
	for line := range strings.Lines(text) {
		depth := len(line) - len(strings.TrimLeft(line, " \t"))
		switch line = strings.TrimSpace(line); {
		case line == "" || line[0] == '#' || line[0] == ';':
		case key != "" && depth > indent:
			values[key] = strings.TrimSpace(values[key] + "\n" + line)
		case line[0] == '[':
			section, _, _ = strings.Cut(line[1:], "]")
			key = ""
		case strings.ContainsAny(line, "=:"):
			at := strings.IndexAny(line, "=:")
			key, indent = section+"."+normal(strings.TrimSpace(line[:at])), depth
			values[key] = strings.TrimSpace(line[at+1:])
		}
	}
	return pipSettings(place, func(key string) string { return cmp.Or(values["install."+key], values["global."+key]) })
}

func uvVariables() settings {
	named := func(entry string) string {
		if name, address, ok := strings.Cut(entry, "="); ok && !strings.Contains(name, ":") {
			return withUVLogin(name, address)
		}
		return entry
	}
	s := settings{
		place: "uv's variables", index: named(cmp.Or(os.Getenv("UV_DEFAULT_INDEX"), os.Getenv("UV_INDEX_URL"))),
		before: os.Getenv("UV_EXCLUDE_NEWER"), trusted: strings.Fields(os.Getenv("UV_INSECURE_HOST")),
	}
	for entry := range strings.FieldsSeq(os.Getenv("UV_INDEX") + " " + os.Getenv("UV_EXTRA_INDEX_URL")) {
		s.extra = append(s.extra, named(entry))
	}
	return s
}

// withUVLogin adds to the address of a named index the login that uv's variables have for that name.
func withUVLogin(name, address string) string {
	prefix := "UV_INDEX_" + strings.ToUpper(strings.ReplaceAll(normal(name), "-", "_"))
	user, password := os.Getenv(prefix+"_USERNAME"), os.Getenv(prefix+"_PASSWORD")
	u, err := url.Parse(address)
	if err != nil || user+password == "" {
		return address
	}
	u.User = url.UserPassword(user, password)
	return u.String()
}

func parseUV(place, text string) (settings, error) {
	var file struct {
		Index []struct {
			Name, URL         string
			Default, Explicit bool
		}
		IndexURL     string   `toml:"index-url"`
		Extra        []string `toml:"extra-index-url"`
		NoIndex      bool     `toml:"no-index"`
		ExcludeNewer any      `toml:"exclude-newer"`
		Insecure     []string `toml:"allow-insecure-host"`
	}
	if err := toml.Unmarshal([]byte(text), &file); err != nil {
		return settings{}, err
	}
	s := settings{place: place, noIndex: file.NoIndex, trusted: file.Insecure}
	if date, ok := file.ExcludeNewer.(time.Time); ok {
		s.before = date.Format(time.RFC3339)
	} else if file.ExcludeNewer != nil {
		s.before = fmt.Sprint(file.ExcludeNewer)
	}
	for _, index := range file.Index {
		if address := withUVLogin(index.Name, index.URL); index.Default {
			s.index = cmp.Or(s.index, address)
		} else if !index.Explicit {
			s.extra = append(s.extra, address)
		}
	}
	s.index, s.extra = cmp.Or(s.index, file.IndexURL), append(s.extra, file.Extra...)
	return s, nil
}

// PublicIndex returns the address that pip uses by default. docs/rationale.md says why it comes from this library.
func PublicIndex() string { return purl.DefaultRegistry("pypi") + "/simple/" }

// Indexes returns the indexes that the settings name, in the order in which they are asked. It stops at the public
// one, since a package of the same name there would hide those of later indexes. An address may hold a login.
func Indexes() ([]*url.URL, error) {
	all, err := loadSettings()
	if err != nil {
		return nil, err
	}
	indexes, err := indexesOf(all)
	if i := slices.IndexFunc(indexes, func(u *url.URL) bool { return u != nil && u.String() == PublicIndex() }); i >= 0 {
		indexes = indexes[:i+1]
	}
	return indexes, err
}

// indexesOf returns the indexes in the order in which they are asked. Each address ends in a slash.
func indexesOf(all []settings) (indexes []*url.URL, err error) {
	add := func(place, address string) {
		u, invalid := url.Parse(strings.TrimRight(address, "/") + "/")
		if invalid != nil || u.Host == "" || u.Scheme != "https" && u.Scheme != "http" {
			err = hint.With(fmt.Errorf("a package index in %s is not an http or https URL", place), "correct it there")
		}
		indexes = append(indexes, u)
	}
	for _, s := range all {
		for _, address := range s.extra {
			add(s.place, address)
		}
	}
	for _, s := range append(slices.Clip(all), settings{index: PublicIndex()}) {
		if s.noIndex {
			return nil, hint.With(fmt.Errorf("no-index is set in %s, and halter installs only from a package index", s.place), "name an index with the variable UV_DEFAULT_INDEX")
		} else if s.index != "" {
			add(s.place, s.index)
			break
		}
	}
	return indexes, err
}

// cutoff returns the time after which uploads do not count, or zero.
func cutoff(all []settings) (time.Time, error) {
	for _, s := range all {
		if s.before == "" {
			continue
		} else if s.before == "false" {
			break
		}
		for _, layout := range []string{time.RFC3339, time.DateOnly, "2006-01-02T15:04:05"} {
			if t, err := time.ParseInLocation(layout, s.before, time.Local); err == nil {
				return t, nil
			}
		}
		if age := regexp.MustCompile(`^(?:pt?)?(\d{1,5}) ?(h|d|w)(?:ours?|ays?|eeks?)?$`).FindStringSubmatch(strings.ToLower(s.before)); age != nil {
			count, _ := strconv.Atoi(age[1])
			return time.Now().Add(-time.Duration(count*map[string]int{"h": 1, "d": 24, "w": 168}[age[2]]) * time.Hour), nil
		}
		return time.Time{}, hint.With(fmt.Errorf("the limit on upload times in %s is %.100q, which is neither a date nor an age", s.place, s.before),
			"write it as 2026-01-31, 2026-01-31T12:00:00Z or 7 days")
	}
	return time.Time{}, nil
}
