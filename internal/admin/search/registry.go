package search

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
	"github.com/halter/halter/registry"
)

const maxRepositories, parallelReads = 200, 8

// searchRegistry describes the newest package in each repository of an OCI registry, which has no search of its own.
func searchRegistry(ctx context.Context, home config.Home, c *config.Config, entry config.Catalog, q query) (found []Result, err error) {
	authorities, err := home.Authorities(c)
	if err != nil {
		return nil, err
	}
	client := &registry.Client{Mirrors: c.Mirrors, RootCAs: authorities}
	var repositories []string
	for _, name := range entry.Repositories {
		repositories = append(repositories, strings.TrimSuffix(entry.Registry, "/")+"/"+name)
	}
	if repositories == nil {
		if repositories, err = client.Repositories(ctx, entry.Registry); err != nil {
			return nil, err
		}
	}
	if len(repositories) > maxRepositories {
		err = hint.With(fmt.Errorf("it has more than %d repositories, so only their names were searched", maxRepositories), "name a path in the registry, as in registry.example.com/tools")
		repositories = slices.DeleteFunc(repositories, func(repository string) bool {
			_, name, _ := strings.Cut(repository, "/")
			matched, _ := q.score(Result{Source: name})
			return matched == 0
		})
		repositories = repositories[:min(len(repositories), maxRepositories)]
	}
	summaries := make([]*registry.Summary, len(repositories))
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for i, repository := range repositories {
		reads.Go(func() (err error) {
			summaries[i], err = client.Newest(ctx, repository)
			return err
		})
	}
	err = cmp.Or(reads.Wait(), err)
	for _, s := range summaries {
		if s == nil {
			continue
		}
		names := []string{s.Title, path.Base(s.Reference.Path), "plugin"}
		name := names[slices.IndexFunc(names, func(name string) bool { return plugins.CheckName(name) == nil })]
		found = append(found, Result{Name: name, Source: s.Reference.String(), Description: s.Description})
	}
	return found, err
}
