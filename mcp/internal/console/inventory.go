package console

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/labstack/echo/v4"

	"github.com/halter/halter/runtime"
)

// A pluginView is a plugin with the tools that the person may call.
type pluginView struct {
	runtime.Plugin
	Tools []runtime.Tool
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
		all = append(all, pluginView{p, tools[p.Name]})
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
	return r.show(ctx, "plugin", all[i].Name, all[i], nil)
}

func showSandboxes(ctx context.Context, r request) error {
	all, err := r.session.Sandboxes(ctx)
	return r.show(ctx, "sandboxes", "Sandboxes", all, err)
}
