package npm

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"deps.dev/util/semver"
	"github.com/tidwall/gjson"

	"github.com/halter/halter/internal/message/hint"
)

// versionLists fetches each package's list of versions once, and chooses from it.
type versionLists struct {
	registry *registry
	before   time.Time // if set, later versions do not count

	mu     sync.Mutex
	byName map[string]func() (*versionList, error)
}

type versionList struct {
	tags     map[string]string
	dates    map[string]string
	versions []string // newest first
	entries  map[string]gjson.Result
}

func newVersionLists(r *registry) (*versionLists, error) {
	before, err := r.settings.before()
	return &versionLists{registry: r, before: before, byName: map[string]func() (*versionList, error){}}, err
}

// before returns the time that the setting before or min-release-age gives, or zero.
func (s settings) before() (time.Time, error) {
	text := s.value("before")
	if days, err := strconv.ParseFloat(s.value("min-release-age"), 64); text == "" && err == nil && days > 0 {
		return time.Now().Add(-time.Duration(days * float64(24*time.Hour))), nil
	} else if text == "" {
		return time.Time{}, nil
	}
	text, _, _ = strings.Cut(text, " (") // JavaScript prints the time zone's name after a date.
	for _, layout := range []string{time.RFC3339, time.DateOnly, time.DateTime, "2006-01-02T15:04:05", "2006-01-02T15:04Z07:00", time.RFC1123, "Mon Jan 02 2006 15:04:05 GMT-0700"} {
		if t, err := time.Parse(layout, text); err == nil {
			return t, nil
		}
	}
	return time.Time{}, hint.With(fmt.Errorf("npm's setting before is %.100q, which is not a date", text), "write it as 2026-01-31 or 2026-01-31T12:00:00Z")
}

// start begins to fetch a package's list, and returns the function that waits for it.
func (l *versionLists) start(ctx context.Context, name string) func() (*versionList, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.byName[name] == nil {
		wait := sync.OnceValues(func() (*versionList, error) { return l.fetch(ctx, name) })
		l.byName[name] = wait
		go func() { _, _ = wait() }()
	}
	return l.byName[name]
}

func (l *versionLists) fetch(ctx context.Context, name string) (*versionList, error) {
	accept := "application/vnd.npm.install-v1+json; q=1.0, application/json; q=0.8"
	if !l.before.IsZero() {
		accept = "application/json" // The short form has no dates.
	}
	var body []byte
	err := l.registry.get(ctx, name, "./"+strings.Replace(name, "/", "%2f", 1), accept, l.registry.limits.metadata, func(r io.Reader) (err error) {
		body, err = io.ReadAll(r)
		return err
	})
	if errors.Is(err, errNotFound) {
		return nil, hint.With(fmt.Errorf("the npm package %s was %w", name, err), "check its name; a private package also needs its registry and token in your .npmrc")
	} else if err != nil {
		return nil, fmt.Errorf("cannot look up %s: %w", name, err)
	}
	document, err := parseObject(body)
	if err != nil {
		return nil, hint.With(fmt.Errorf("the registry's answer for %s: %w", name, err), "check the registry and proxy in your .npmrc")
	}
	fields := document.Map()
	list := &versionList{tags: stringsOf(fields["dist-tags"]), entries: fields["versions"].Map(), dates: stringsOf(fields["time"])}
	var parsed []*semver.Version
	for version := range list.entries {
		published, _ := time.Parse(time.RFC3339, list.dates[version])
		if v, err := semver.NPM.Parse(version); err == nil && validVersion(version) && (l.before.IsZero() || !published.After(l.before)) {
			parsed = append(parsed, v)
		}
	}
	slices.SortFunc(parsed, func(a, b *semver.Version) int { return cmp.Or(b.Compare(a), cmp.Compare(a.String(), b.String())) })
	for _, v := range parsed {
		list.versions = append(list.versions, v.String())
	}
	return list, nil
}

// pick chooses a version as npm does: the one tagged latest if it will do, or else the newest that will, preferring
// versions that are not deprecated. Unlike npm, it ignores which Node a version asks for.
func (l *versionLists) pick(ctx context.Context, r request) (*Manifest, error) {
	list, err := l.start(ctx, r.name)()
	if err != nil {
		return nil, err
	}
	versions := r.versions
	var candidates []string
	if tagged := list.tags[r.text]; versions == nil && slices.Contains(list.versions, tagged) {
		candidates = []string{tagged}
	} else if versions == nil && tagged != "" {
		versions, _ = semver.NPM.ParseConstraint("<=" + tagged) // The tagged version is too new for the setting before.
	}
	if versions != nil {
		if latest := list.tags["latest"]; slices.Contains(list.versions, latest) && (r.text == "*" || versions.Match(latest)) {
			candidates = []string{latest}
		}
		candidates = append(candidates, slices.DeleteFunc(slices.Clone(list.versions), func(v string) bool { return !versions.Match(v) })...)
	}
	if len(candidates) == 0 {
		return nil, l.noVersion(r, list)
	}
	version := candidates[max(0, slices.IndexFunc(candidates, func(v string) bool { return list.entries[v].Get("deprecated").Str == "" }))]
	m := manifestOf(list.entries[version])
	m.Name, m.Version = r.name, version
	return m, nil
}

func (l *versionLists) noVersion(r request, list *versionList) error {
	err := fmt.Errorf("version %s of the npm package %s was %w", r.text, r.name, errNotFound)
	if !l.before.IsZero() {
		err = fmt.Errorf("%w among those published before %s, as npm's settings require", err, l.before.Format(time.DateOnly))
	}
	if len(list.versions) == 0 {
		return hint.With(err, "it has no versions to choose from, so check its name")
	}
	return hint.With(err, "its newest versions are %s", strings.Join(list.versions[:min(5, len(list.versions))], ", "))
}
