package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/internal/format/sbom"
	"github.com/halter/halter/runtime"
)

// A pluginView is a plugin with the tools that the person may call.
type pluginView struct {
	runtime.Plugin
	Tools []runtime.Tool
	// Contents is set only on the plugin's own page, and only if its package has an SBOM.
	Contents *sbom.Document
}

// RunsIn lists where the plugin's tools run.
func (p pluginView) RunsIn() (all []string) {
	for _, t := range p.Tools {
		all = append(all, t.RunsIn)
	}
	return slices.Compact(slices.Sorted(slices.Values(all)))
}

func (r request) plugins() (all []pluginView, builtIn []runtime.Tool) {
	tools := map[string][]runtime.Tool{}
	for _, t := range r.session.Tools() {
		if plugin, _, ok := strings.Cut(t.ID, "/"); ok {
			tools[plugin] = append(tools[plugin], t)
		} else {
			builtIn = append(builtIn, t)
		}
	}
	for _, p := range r.session.Plugins() {
		all = append(all, pluginView{Plugin: p, Tools: tools[p.Name]})
	}
	return all, builtIn
}

func showPlugins(ctx context.Context, r request) error {
	all, builtIn := r.plugins()
	return r.show(ctx, "plugins", "Plugins", struct {
		Plugins []pluginView
		BuiltIn []runtime.Tool
	}{all, builtIn}, nil)
}

func showPlugin(ctx context.Context, r request) error {
	all, _ := r.plugins()
	i := slices.IndexFunc(all, func(p pluginView) bool { return p.Name == r.Param("name") })
	if i < 0 {
		return echo.NewHTTPError(http.StatusNotFound, fmt.Sprintf("there is no plugin %.80q that you may call\nhint: choose one under Plugins", r.Param("name")))
	}
	document, err := r.session.SBOM(all[i].Name)
	if document != nil {
		all[i].Contents, err = sbom.Parse(document)
	}
	return r.show(ctx, "plugin", all[i].Name, all[i], err)
}

func downloadSBOM(_ context.Context, r request) error {
	document, err := r.session.SBOM(r.Param("name"))
	if err != nil {
		return err
	} else if document == nil {
		return echo.NewHTTPError(http.StatusNotFound, fmt.Sprintf("there is no plugin %.80q with an SBOM that you may call\nhint: choose one under Plugins", r.Param("name")))
	}
	r.Response().Header().Set("Content-Disposition", "attachment; filename="+r.Param("name")+".cdx.json")
	return r.Blob(http.StatusOK, "application/vnd.cyclonedx+json", document)
}

func showSandboxes(ctx context.Context, r request) error {
	all, err := r.session.Sandboxes(ctx)
	return r.show(ctx, "sandboxes", "Sandboxes", all, err)
}
