// Package openapi turns an OpenAPI document into the tools of a plugin.
//
// [Load] reads a document of version 2.0, 3.0 or 3.1. [Build] then makes a tool of each operation, and a table that says
// how the tool's arguments become a request. The program in js/openapi reads that table at each call.
package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/getkin/kin-openapi/openapi3"

	"github.com/halter/halter/internal/format/plainjson"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/internal/message/printable"
	"github.com/halter/halter/plugins"
)

// BaseURL is the setting that holds the API's address.
const BaseURL = "base_url"

// maxOperations is the most tools that a package can have.
const maxOperations = 2000

// A Document is an OpenAPI document with its references resolved.
type Document struct {
	spec       *openapi3.T
	operations []*operation
	// location is where it came from. It is nil for a file, against which no server's address is resolved.
	location *url.URL
}

// An API is what a package is made of.
type API struct {
	// Manifest has no name. Its description and version are the document's.
	Manifest plugins.Manifest
	Title    string
	// Address is the document's first server. It is empty if the document has none, or a relative one.
	Address string
	// Files is the table of operations, with the listing.
	Files    map[string][]byte
	Warnings []string
}

// Build makes the tools of the operations that the options choose. The options' Document is not used.
func Build(d *Document, options plugins.OpenAPI) (*API, error) {
	if len(d.operations) == 0 {
		return nil, hint.With(errors.New("the document has no operations under paths, so there is nothing to call"), "name the document that describes the API's requests")
	}
	chosen, err := choose(d.operations, options)
	if err != nil {
		return nil, err
	} else if len(chosen) > maxOperations {
		return nil, hint.With(fmt.Errorf("it has %d operations, and a package may have up to %d", len(chosen), maxOperations), "choose some with --only TAG")
	}
	b := &builder{Document: d, secrets: map[string]*plugins.Secret{}, schemes: map[string]string{}}
	api := &API{Files: map[string][]byte{}, Address: b.address(chosen)}
	var tools []plugins.Tool
	for _, o := range chosen {
		tool, row, err := b.convert(o)
		if err != nil {
			b.warn("%s (%s) is left out: %v", o.name, strings.TrimSpace(o.method+" "+o.path), err)
			continue
		}
		tools, api.Files["operations/"+o.name+".json"] = append(tools, tool), []byte(plainjson.Of(row))
		if row.isReadOnly() {
			api.Manifest.ReadOnly = append(api.Manifest.ReadOnly, o.name)
		}
	}
	if len(tools) == 0 {
		return nil, errors.New("none of its operations can be a tool. " + b.warnings[0])
	}
	if api.Files["tools.json"], err = json.Marshal(map[string]any{"tools": tools}); err != nil {
		return nil, err
	}
	if info := d.spec.Info; info != nil {
		api.Title, api.Manifest.Description = info.Title, clip(firstLine(cmp.Or(info.Description, info.Title)), 300)
		api.Manifest.Version = strings.Trim(fmt.Sprintf("%.64s", replaceAllBut(info.Version, ".-+_")), "_")
	}
	b.ask(api)
	api.Files["secrets.json"] = []byte(plainjson.Of(append([]string{}, slices.Sorted(maps.Keys(b.secrets))...)))
	api.Warnings = b.warnings
	return api, nil
}

// A builder collects what the operations of one document need.
type builder struct {
	*Document
	// base is the server that the setting base_url stands for.
	base string
	// hosts are those of the operations that have another server.
	hosts []string
	// secrets holds each secret by its name, and schemes the name of each security scheme's secret.
	secrets  map[string]*plugins.Secret
	schemes  map[string]string
	warnings []string
}

func (b *builder) warn(format string, args ...any) {
	const most = 100
	switch text := printable.Line(clip(fmt.Sprintf(format, args...), 800)); {
	case slices.Contains(b.warnings, text), len(b.warnings) > most:
	case len(b.warnings) == most:
		b.warnings = append(b.warnings, "the document has more problems than are listed here")
	default:
		b.warnings = append(b.warnings, text)
	}
}

// ask fills in the settings and capabilities that the tools need.
func (b *builder) ask(api *API) {
	base := plugins.Setting{Type: "url", Description: "The address of the API.", Required: true}
	if _, public := hostOf(api.Address); public {
		base.Default = api.Address
	} else if b.base != "/" {
		base.Description = "The address of the API, which its document gives as " + clip(b.base, 200)
	}
	m := &api.Manifest
	m.Settings, m.Capabilities.Hosts = map[string]plugins.Setting{BaseURL: base}, append([]string{"{" + BaseURL + "}"}, b.hosts...)
	for _, name := range slices.Sorted(maps.Keys(b.secrets)) {
		if secret := b.secrets[name]; len(secret.Hosts) > 0 {
			m.Capabilities.Secrets = append(m.Capabilities.Secrets, *secret)
		}
	}
	if len(b.secrets) == 0 {
		m.Settings[keyHeader] = plugins.Setting{Description: "The header for a secret that you grant. By default it is sent as a Bearer token."}
	}
}

// keyHeader is the setting for an API whose document names no credentials.
const keyHeader = "key_header"

func firstLine(text string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(text), "\n")
	return line
}

// clip shortens a text to most bytes.
func clip(text string, most int) string {
	if text = strings.TrimSpace(text); len(text) <= most {
		return text
	}
	return strings.ToValidUTF8(text[:most-len("…")], "") + "…"
}
