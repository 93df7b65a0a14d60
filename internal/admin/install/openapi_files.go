package install

import (
	"context"
	"fmt"
	"io"
	"net/url"
	"os"
	"path"
	"path/filepath"
	"strings"

	"github.com/halter/halter/internal/build/openapi"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/registry"
)

// canonicalPlaces makes the folders among some folders and URLs absolute.
func canonicalPlaces(given []string) (all []string, err error) {
	for _, place := range given {
		if kindOf(place) != urlSource {
			if place, err = config.Absolute(place, ""); err != nil {
				return nil, err
			}
		}
		all = append(all, place)
	}
	return all, nil
}

// loadDocument reads an OpenAPI document at a path or a URL. What a document refers to ends up in its package, so only
// the folders and URLs in allowed are read for that.
func (i *Installer) loadDocument(ctx context.Context, where string, allowed []string) (*openapi.Document, error) {
	location, err := url.Parse(where)
	if kindOf(where) != urlSource {
		if where, err = i.home.Resolve(where); err == nil {
			where, err = filepath.EvalSymlinks(where)
		}
		location = &url.URL{Path: filepath.ToSlash(where)}
	}
	if err != nil {
		return nil, hint.Default(err, "name an OpenAPI document in JSON or YAML")
	}
	itself := *location
	itself.Fragment = ""
	return openapi.Load(ctx, location, func(at *url.URL) ([]byte, error) {
		switch {
		case at.Host == "" && at.Path == location.Path && location.Host == "":
			return readWithin(filepath.Dir(where), filepath.Base(where))
		case at.Host == "":
			return i.readAllowed(filepath.FromSlash(at.Path), allowed)
		case at.String() != itself.String() && !isBelowAny(at, allowed):
			return nil, withoutConsent(at.Redacted(), at.Scheme+"://"+at.Host+path.Dir("/"+strings.TrimPrefix(at.EscapedPath(), "/")))
		}
		return withClient(i, "downloading", func(c *registry.Client) ([]byte, error) { return c.Download(ctx, at.String()) })
	})
}

func withoutConsent(wanted, place string) error {
	return fmt.Errorf("it refers to %.300s, which halter reads only if you add --refs %s", wanted, printable.Word(place))
}

func isBelowAny(at *url.URL, allowed []string) bool {
	for _, place := range allowed {
		if base, err := url.Parse(place); err == nil && base.Scheme == at.Scheme && base.Host == at.Host &&
			strings.HasPrefix(path.Clean("/"+at.Path)+"/", strings.TrimSuffix(path.Clean("/"+base.Path), "/")+"/") {
			return true
		}
	}
	return false
}

func (i *Installer) readAllowed(name string, allowed []string) ([]byte, error) {
	for _, place := range allowed {
		dir, err := i.home.Resolve(place)
		if err == nil {
			dir, err = filepath.EvalSymlinks(dir)
		}
		if below, _ := filepath.Rel(dir, name); err == nil && filepath.IsLocal(below) {
			return readWithin(dir, below)
		}
	}
	return nil, withoutConsent(name, filepath.Dir(name))
}

// readWithin follows no link that leads out of dir.
func readWithin(dir, name string) ([]byte, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	if info, err := root.Stat(name); err == nil && !info.Mode().IsRegular() {
		return nil, hint.With(fmt.Errorf("%s is not a file", printable.Word(name)), "name an OpenAPI document in JSON or YAML")
	}
	file, err := root.Open(name)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, openapi.MaxSize+1))
}
