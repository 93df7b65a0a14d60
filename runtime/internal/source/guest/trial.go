package guest

import (
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/source"
	"github.com/halter/halter/runtime/internal/wasm"
)

// DescribeServer is [Describe] for a module that runs a whole MCP server. An error includes the server's last output.
func DescribeServer(ctx context.Context, engine *wasm.Engine, module []byte, manifest *plugins.Manifest, trial source.Trial, log *slog.Logger) (*Description, error) {
	spec := specOf(module, manifest.State, trial.Limits.Or(manifest.Limits))
	spec.Config = grants.WithPlaceholders(trial.Settings, trial.Placeholders())
	spec.Revealed = slices.Collect(maps.Keys(trial.Revealed))
	log = log.With("plugin", manifest.Name)
	home := &scratch{folders: trial.Folders, log: log}
	defer home.remove()
	hidden := source.NewRedactor(trial.Revealed)
	call := wasm.Call{Host: trialHost{emptyHost{log, home}, hidden}, Secrets: trial.Revealed}
	d, err := describe(ctx, engine, module, manifest, spec, call, log, hidden)
	if failed, ok := errors.AsType[listingError](err); ok {
		err = failed.error
	}
	if err != nil {
		return nil, hidden.FromError(err)
	}
	if err := trial.CheckListing(d.Package); err != nil {
		return nil, err
	}
	return d, nil
}

// A trialHost keeps a server's output out of the usual log. If the server fails, the error has the end of it.
type trialHost struct {
	emptyHost
	hidden *source.Redactor
}

func (h trialHost) Log(_ slog.Level, text string) {
	h.emptyHost.Log(slog.LevelDebug, h.hidden.Text(text))
}
