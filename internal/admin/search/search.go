// Package search finds tools that can be added: the standard plugins, the servers of the built-in catalog, and what the
// configured catalogs have.
//
// Whatever a configured catalog returns is untrusted. A result never grants a host or a folder that such a catalog
// named, and its command is quoted for a POSIX shell.
package search

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/halter/halter/internal/admin/catalog"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/home/trust"
	"github.com/halter/halter/internal/message/hint"
)

const (
	// timeout is how long one catalog may take.
	timeout        = 15 * time.Second
	maxDescription = 300 // characters
)

// A Result is one tool that can be added.
type Result struct {
	// Name is free in this home, unless Installed is set.
	Name        string `json:"name"`
	Source      string `json:"source"`
	Description string `json:"description"`
	// Catalog is "(standard)", "(built in)" or the name of a configured catalog.
	Catalog string `json:"catalog"`
	// Command adds it. Needs names the parts of it, each written as <NAME>, that a person must fill in first.
	Command string   `json:"command"`
	Needs   []string `json:"needs,omitempty"`
	// Secrets are those that it uses, which a person sets after adding it.
	Secrets   []string `json:"secrets,omitempty"`
	Installed bool     `json:"installed"`

	// words are those of Command that follow the source and the name.
	words []string
}

// Find returns the results for some words, best first. Without words, it lists what is local. A catalog that fails or is
// cut short does not fail the search, and is named in problems.
func Find(ctx context.Context, home config.Home, c *config.Config, text string) (found []Result, problems []error, err error) {
	q, err := parseQuery(text)
	if err != nil {
		return nil, nil, err
	}
	managed, err := home.LoadManaged()
	if err != nil {
		return nil, nil, err
	}
	found = local()
	switch names := slices.Sorted(maps.Keys(c.Catalogs)); {
	case len(names) == 0 || len(q) == 0:
	case c.Offline || managed.Offline:
		problems = append(problems, fmt.Errorf("halter is set to be offline, so it looked only in what is built in, and not in %s", strings.Join(names, ", ")))
	default:
		results, failures := make([][]Result, len(names)), make([]error, len(names))
		var all sync.WaitGroup
		for i, name := range names {
			all.Go(func() { results[i], failures[i] = ask(ctx, home, c, name, q) })
		}
		all.Wait()
		found, problems = append(found, slices.Concat(results...)...), slices.DeleteFunc(failures, func(err error) bool { return err == nil })
	}
	found = q.rank(withoutRepeats(found))
	for i := range found {
		found[i].complete(c.Plugins)
	}
	return found, problems, ctx.Err()
}

// ask searches one configured catalog. It can return results together with an error.
func ask(ctx context.Context, home config.Home, c *config.Config, name string, q query) ([]Result, error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	search := searchAPI
	if c.Catalogs[name].Registry != "" {
		search = searchRegistry
	}
	found, err := search(ctx, home, c, c.Catalogs[name], q)
	for i := range found {
		found[i].Catalog = name
		found[i].Description = fmt.Sprintf("%.*s", maxDescription, strings.Join(strings.Fields(found[i].Description), " "))
	}
	if errors.Is(err, context.DeadlineExceeded) {
		err = hint.With(fmt.Errorf("it did not answer within %v", timeout), "try again later")
	}
	switch {
	case err == nil:
		return found, nil
	case len(found) > 0:
		return found, fmt.Errorf("the catalog %s was searched only in part: %w", name, err)
	}
	return nil, fmt.Errorf("the catalog %s could not be searched, so the results come from the others: %w", name, err)
}

// identity returns a source without its version.
func identity(source string) string { return trust.Repository(catalog.Identity(source)) }

// withoutRepeats keeps the first result for each package, so the built-in catalog's entry hides another's.
func withoutRepeats(all []Result) []Result {
	seen := map[string]bool{}
	return slices.DeleteFunc(all, func(r Result) bool {
		id := identity(r.Source)
		repeated := seen[id]
		seen[id] = true
		return repeated
	})
}

// complete chooses the result's name in a home that has some plugins, and writes its command.
func (r *Result) complete(installed map[string]config.Plugin) {
	names := slices.Sorted(maps.Keys(installed))
	if i := slices.IndexFunc(names, func(name string) bool { return identity(installed[name].Source) == identity(r.Source) }); i >= 0 {
		r.Name, r.Installed = names[i], true
	}
	taken := func(name string) bool { return strings.EqualFold(name, r.Name) }
	for n, first := 2, r.Name; !r.Installed && slices.ContainsFunc(names, taken); n++ {
		r.Name = fmt.Sprintf("%.34s-%d", first, n)
	}
	words := []string{r.Source}
	if r.Source != "std/"+r.Name {
		words = append(words, "--as", r.Name)
	}
	r.Command, r.Needs = addCommand(append(words, r.words...))
}
