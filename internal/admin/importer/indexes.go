package importer

import (
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/halter/halter/internal/admin/catalog"
	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/build/pypi"
	"github.com/halter/halter/internal/format/lazyregexp"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
)

var (
	// indexVariables match, for each kind of source, the variables that say where a launcher gets its packages.
	indexVariables = map[string]*lazyregexp.Regexp{
		"npm":  lazyregexp.New(`^(?i:(p?npm|bun)_config_((@[\w.-]+:)?registry|userconfig|globalconfig)|YARN_(NPM_)?REGISTRY(_SERVER)?)$`),
		"pypi": lazyregexp.New(`^(?i:(UV|PIP)_((DEFAULT_|EXTRA_)?INDEX(_URL)?|FIND_LINKS|CONFIG_FILE))$`),
	}
	npmScope  = lazyregexp.New(`@[\w.-]+`)
	indexName = lazyregexp.New(`^[\w.-]+=`) // as in uv's --index NAME=URL
)

// checkIndexes refuses an entry that takes its package from another index than halter would. Anyone could have published
// a package of the same name in halter's. flags are the launcher's, each as FLAG=VALUE.
func (e *conversion) checkIndexes(flags []string) error {
	kind, name, _ := strings.Cut(catalog.Identity(e.Source), ":")
	if indexVariables[kind] == nil {
		return nil
	}
	settings := slices.Clone(flags)
	for _, variable := range slices.Sorted(maps.Keys(e.env)) {
		if indexVariables[kind].MatchString(variable) {
			settings = append(settings, variable+"="+e.env[variable])
			delete(e.env, variable)
		}
	}
	for _, setting := range settings {
		key, addresses, _ := strings.Cut(setting, "=")
		for address := range strings.FieldsSeq(addresses) {
			if err := e.checkIndex(kind, name, key, indexName.ReplaceAllString(address, "")); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkIndex checks the value of one flag or variable. Its error shows only a host, since the rest may hold a key.
func (e *conversion) checkIndex(kind, name, key, address string) error {
	place := "as index-url in pip.conf"
	if kind == "npm" {
		if scope := npmScope.FindString(key); scope != "" {
			name = scope + "/any"
		}
		place = "as " + strings.TrimPrefix(npmScope.FindString(name)+":registry", ":") + " in .npmrc"
	}
	key = printable.Line(fmt.Sprintf("%.60s", key))
	theirs, err := url.Parse(address)
	if err != nil || !webURL.MatchString(address) {
		if strings.Contains(strings.ToLower(key), "config") && !strings.Contains(strings.ToLower(key), "registry") && e.t.getenv(key) == address {
			return nil // halter reads that file of settings too.
		}
		return hint.With(fmt.Errorf("its %s may name a package index that halter would not use", key), "name that index %s, take %s out of the file, and import again", place, key)
	}
	ours, err := ownIndexes(kind, name)
	if err != nil || slices.ContainsFunc(ours, func(u *url.URL) bool {
		return strings.EqualFold(u.Host, theirs.Host) && strings.TrimRight(u.Path, "/") == strings.TrimRight(theirs.Path, "/")
	}) {
		return err
	}
	host := printable.Line(fmt.Sprintf("%.100s", theirs.Host))
	if e.holdsPrivate(host) {
		host = "another host"
	}
	return hint.With(fmt.Errorf("its %s names the package index at %s, and halter would install a package of that name from elsewhere", key, host),
		"put that index's address %s, and import again", place)
}

// isPublicIndex reports whether an address is at npm's or pip's default host. A server.json names that as a matter of
// course, and a user's mirror may stand in for it.
func isPublicIndex(address string) bool {
	address = strings.TrimRight(address, "/") + "/"
	return webURL.MatchString(address) && (strings.HasPrefix(npm.PublicRegistry(), address) || strings.HasPrefix(pypi.PublicIndex(), address))
}

func ownIndexes(kind, name string) ([]*url.URL, error) {
	if kind == "pypi" {
		return pypi.Indexes()
	}
	client, err := npm.NewClient(npm.Options{Dir: "."})
	if err != nil {
		return nil, err
	}
	registry, err := client.RegistryURL(name)
	return []*url.URL{registry}, err
}
