package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"slices"
	"strings"

	"github.com/halter/halter/internal/build/builtin"
	"github.com/halter/halter/internal/build/openapi"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/internal/network/hosts"
	"github.com/halter/halter/plugins"
)

const openAPIPrefix = "openapi:"

// canonicalDocument makes the path in an openapi: source absolute.
func canonicalDocument(source string) (string, error) {
	where := strings.TrimPrefix(source, openAPIPrefix)
	if kindOf(where) == urlSource {
		if address, err := url.Parse(where); err != nil || address.Host == "" || address.User != nil {
			return "", hint.With(errors.New("the document's address must be a URL without a user or a password"), "download the document, and name the file")
		}
		return source, nil
	} else if where == "" {
		return "", hint.With(errors.New("openapi: needs a document"), "write it as openapi:FILE or openapi:URL")
	}
	name, err := config.Absolute(strings.TrimPrefix(where, "file://"), "")
	return openAPIPrefix + name, err
}

// fromOpenAPI builds the package of a source such as openapi:FILE or openapi:URL.
func (i *Installer) fromOpenAPI(ctx context.Context, source string, r *recipe) (*Candidate, error) {
	where := strings.TrimPrefix(source, openAPIPrefix)
	document, err := i.loadDocument(ctx, where, r.Refs)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", printable.Line(source), err)
	}
	api, module, err := i.buildAPI(ctx, document, plugins.OpenAPI{Only: r.Only})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", printable.Line(source), err)
	}
	api.Manifest.Name = apiName(api.Title, where)
	c, err := i.pack(ctx, source, module, &api.Manifest, nil, nil)
	if err == nil {
		c.address, c.unpackaged, c.contents.Runtime = api.Address, api.Warnings, builtin.JavaScriptLibraries()
	}
	return c, err
}

func (i *Installer) buildAPI(ctx context.Context, document *openapi.Document, options plugins.OpenAPI) (*openapi.API, []byte, error) {
	api, err := openapi.Build(document, options)
	if err != nil {
		return nil, nil, err
	}
	kit, err := i.builtIns().Kit(ctx)
	if err != nil {
		return nil, nil, err
	}
	module, err := kit.OpenAPI(api.Files)
	return api, module, err
}

// openAPIModule builds the module of a folder whose manifest names a document. It adds to the manifest what the
// document needs, and keeps the publisher's own choices.
func (i *Installer) openAPIModule(ctx context.Context, dir string, m *plugins.Manifest) (module []byte, warnings []string, err error) {
	var api *openapi.API
	var document *openapi.Document
	if _, err = readWithin(dir, m.OpenAPI.Document); err == nil { // A link must not bring in a file from elsewhere.
		document, err = i.loadDocument(ctx, filepath.Join(dir, m.OpenAPI.Document), []string{dir})
	}
	if err == nil {
		api, module, err = i.buildAPI(ctx, document, *m.OpenAPI)
	}
	if err != nil {
		return nil, nil, fmt.Errorf("%s: %w", filepath.Join(dir, m.OpenAPI.Document), err)
	}
	made := api.Manifest
	maps.Copy(made.Settings, m.Settings)
	m.Settings, m.Description, m.Version = made.Settings, cmp.Or(m.Description, made.Description), cmp.Or(m.Version, made.Version)
	m.Capabilities, m.ReadOnly = with(made.Capabilities, m.Capabilities), slices.Compact(slices.Sorted(slices.Values(append(made.ReadOnly, m.ReadOnly...))))
	return module, api.Warnings, nil
}

// apiName makes a plugin's name of a document's title, without the words that all such titles have: "GitHub v3 REST API"
// gives github. A title that leaves nothing gives way to the file's name.
func apiName(title, where string) string {
	words := slices.DeleteFunc(strings.FieldsFunc(strings.ToLower(title), func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') }), func(word string) bool {
		return strings.Trim(word, "v0123456789") == "" || slices.Contains([]string{"api", "apis", "rest", "restful", "openapi", "swagger", "the", "s", "web", "http"}, word)
	})
	file := path.Base(filepath.ToSlash(where))
	return nameOf(cmp.Or(strings.Join(words[:min(len(words), 2)], "-"), strings.TrimSuffix(file, path.Ext(file))))
}

// ownAddress returns the setting for a document whose server is not public, and so cannot be its package's default.
func (p *Plan) ownAddress() map[string]string {
	if p.address == "" || p.Package.Manifest.Settings[openapi.BaseURL].Default != "" || p.Entry.Settings[openapi.BaseURL] != "" {
		return nil
	}
	return map[string]string{openapi.BaseURL: p.address}
}

// withholdAddress keeps a plan from granting an address that is not public and that only the document has named.
func (p *Plan) withholdAddress(choices Choices) {
	host, err := hosts.ForURL(p.address)
	if err != nil || host.Public() || choices.Settings[openapi.BaseURL] != "" || !slices.Contains(p.Widened.Hosts, host.String()) {
		return
	}
	only := plugins.Capabilities{Hosts: []string{host.String()}}
	p.Widened, p.Entry.Grants = without(p.Widened, only), without(p.Entry.Grants, only)
	p.Notes = append(p.Notes, fmt.Sprintf("its API is at %s, which is not a public address, so only you can grant it: halter grant %s --host %s", host, p.Name, printable.Word(host.String())))
}
