package sandboxed

import (
	"context"
	"encoding/json"
	"log/slog"
	"maps"

	"github.com/halter/halter/plugins"
	"github.com/halter/halter/runtime/internal/egress"
	"github.com/halter/halter/runtime/internal/files"
	"github.com/halter/halter/runtime/internal/grants"
	"github.com/halter/halter/runtime/internal/identity"
	"github.com/halter/halter/runtime/internal/pluginvars"
	"github.com/halter/halter/runtime/internal/relay"
	"github.com/halter/halter/runtime/internal/sandbox"
	"github.com/halter/halter/runtime/internal/shells"
	"github.com/halter/halter/runtime/internal/source"
	"github.com/halter/halter/runtime/internal/source/mcpclient"
)

// Describe starts a server in a temporary sandbox, and returns a package with the manifest and the server's listings.
// tree is the folder that the server finds at /package, or "".
func Describe(ctx context.Context, all *shells.Shells, manifest *plugins.Manifest, process *plugins.Process, tree string, trial source.Trial) (listed *plugins.Package, err error) {
	pkg := &plugins.Package{Manifest: *manifest, Server: &plugins.Server{Process: process}}
	p := grants.OnTrial(pkg, plugins.Capabilities{Secrets: trial.Placeholders()}, trial.Settings, trial.Limits.Or(manifest.Limits))
	p.Plugin.Limits = trial.Limits
	maps.Copy(p.Values, trial.Revealed)
	call := &source.Call{
		Plugin: p, Access: nobody{}, Vars: func() *pluginvars.Vars { return new(pluginvars.Vars) },
		Client: &relay.Relay{Plugin: p, Scrubber: new(egress.Scrubber), Logger: slog.New(slog.DiscardHandler), Announce: func(string, json.RawMessage) {}},
	}
	stderr := new(lastLines)
	err = all.TryServer(ctx, p, tree, append([]string{files.Workspace}, trial.Folders...), stderr, func(server *sandbox.Server) (err error) {
		started := func(context.Context, *source.Call) (*mcpclient.Process, error) { return processOf(server, stderr), nil }
		listed, _, err = mcpclient.Describe(ctx, mcpclient.OverPipes(started), call)
		return err
	})
	if err != nil {
		return nil, source.NewRedactor(trial.Revealed).FromError(err)
	}
	listed.Server = nil
	if err := trial.CheckListing(listed); err != nil {
		return nil, err
	}
	return listed, nil
}

// nobody is the access of a listing. A process has no use for its other methods, since it has only its sandbox.
type nobody struct{ source.Access }

func (nobody) Requester() identity.Requester { return identity.Requester{} }
func (nobody) NoteDenial(error)              {}
