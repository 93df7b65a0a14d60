package plugins

import (
	"errors"
	"fmt"
	"path/filepath"

	"github.com/halter/halter/internal/format/yamlfile"
	"github.com/halter/halter/internal/message/hint"
)

// OpenAPI says how to build a plugin's tools from an OpenAPI document. It is not part of the package.
type OpenAPI struct {
	// Document is the path of the document within the plugin's folder.
	Document string `json:"document"`
	// Only holds patterns that choose operations by tag, name, method or path. By default all are chosen.
	Only []string `json:"only,omitempty"`
	// Tools holds the publisher's own words for some operations, by the name that each would otherwise get.
	Tools map[string]Wording `json:"tools,omitempty"`
}

// A Wording replaces the name or the description of a tool.
type Wording struct {
	Name        string `json:"name,omitempty"`
	Description string `json:"description,omitempty"`
}

func (m *Manifest) checkOpenAPI() error {
	switch {
	case m.OpenAPI == nil:
		return nil
	case m.Wasm != "":
		return hint.With(errors.New("a plugin is built from a document or has a module, and not both"), "take out either openapi or wasm")
	case !filepath.IsLocal(m.OpenAPI.Document):
		return hint.With(fmt.Errorf("%q is not a file inside the plugin's folder", m.OpenAPI.Document), "name the document, as in `document: openapi.yaml`")
	}
	return yamlfile.CheckMap("tools", m.OpenAPI.Tools, func(w Wording, _ string) error {
		if w.Name == "" {
			return nil
		}
		return checkToolName(w.Name)
	})
}
