package install

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/halter/halter/internal/build/interpreter"
	"github.com/halter/halter/internal/build/npm"
	"github.com/halter/halter/internal/home/config"
	"github.com/halter/halter/internal/message/beyondwasm"
	"github.com/halter/halter/internal/message/hint"
	"github.com/halter/halter/plugins"
)

// buildServer makes a package of the JavaScript project that prepare sets up. Unless the recipe says where it runs, a
// new plugin gets Wasm if the server starts there, and else the sandbox.
func (i *Installer) buildServer(ctx context.Context, source string, r *recipe, prepare func(site) (*project, error)) (*Candidate, error) {
	if r.RunIn == config.InSandbox {
		return i.buildForNode(ctx, source, r, prepare)
	}
	c, inWasm := i.buildForWasm(ctx, source, r, prepare)
	if inWasm == nil || ctx.Err() != nil || r.RunIn != "" || r.Source != "" {
		return c, inWasm
	}
	needsSandbox := hint.Of(inWasm) == beyondwasm.Advice
	if !needsSandbox && !errors.Is(inWasm, errDidNotStart) && !errors.Is(inWasm, errCannotBundle) {
		return nil, inWasm
	}
	c, err := i.buildForNode(ctx, source, r, prepare)
	switch {
	case err == nil:
		r.RunIn = config.InSandbox
		c.unpackaged = append([]string{"it runs in the sandbox, because it does not work in Wasm: " + lastLine(inWasm)}, c.unpackaged...)
		return c, nil
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case needsSandbox || errors.Is(err, errLacksVariables):
		return nil, hint.With(fmt.Errorf("%w\nso halter tried the sandbox: %w", inWasm, err), "%s", cmp.Or(hint.Of(err), "choose another version"))
	}
	// The cause is probably the same in both places, such as a missing argument.
	return nil, hint.With(fmt.Errorf("%w\nit failed in the sandbox too: %s", inWasm, lastLine(err)), "%s", hint.Of(inWasm))
}

// buildForNode makes a package that runs a project under Node.js, in a sandbox.
func (i *Installer) buildForNode(ctx context.Context, source string, r *recipe, prepare func(site) (*project, error)) (*Candidate, error) {
	build := sandboxBuild{Installer: i, source: source, recipe: r, interpreter: interpreter.Node}
	build.fill = func(ctx context.Context, at site) (*installation, error) {
		p, err := prepare(at)
		if err != nil {
			return nil, err
		}
		in := &installation{manifest: p.pluginManifest(), origin: p.origin, claims: p.manifest.Origin(), released: p.released}
		if !p.installed {
			if in.warnings, err = p.tree.Complete(ctx, at.run, at.dir, p.own); err != nil {
				return nil, err
			}
		}
		command, entry, isJavaScript, err := p.command(r.Bin)
		if hint.Of(err) == beyondwasm.Advice {
			return nil, hint.With(errors.Join(err, warningsAsError(in.warnings)), "choose another version, or tell the server's author")
		} else if err != nil {
			return nil, err
		}
		argv := []string{path.Join(plugins.FilesFolder, entry)}
		if isJavaScript {
			argv = append([]string{interpreter.Node.Program}, argv...)
		}
		if native, err := npm.HasNativeCode(at.dir); err != nil {
			return nil, err
		} else if !native {
			at.platform = ""
		}
		in.server, in.sources = p.server(command, r.Args), p.sources()
		in.server.Process, err = interpreter.Node.Process(at.dir, at.platform, append(argv, r.Args...)...)
		return in, err
	}
	return build.build(ctx)
}

func warningsAsError(warnings []string) (err error) {
	for _, warning := range warnings {
		err = errors.Join(err, errors.New(warning))
	}
	return err
}

// sources returns the paths of the server's own code, below the project's root.
func (p *project) sources() (names []string) {
	own := cmp.Or(p.own, ".")
	_ = fs.WalkDir(os.DirFS(p.root), own, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && name != own && entry.Name() == "node_modules" && entry.IsDir() {
			return fs.SkipDir
		} else if slices.Contains([]string{".js", ".mjs", ".cjs"}, filepath.Ext(name)) {
			names = append(names, name)
		}
		return nil
	})
	return names
}
